// The table of known GPUs.
#include "gpu/profile.h"

#include <algorithm>

#include "core/fail.h"
#include "core/profile_file.h"

namespace planish::gpu {
namespace {

// The bounds of any figure.
constexpr double kLeast = 1e-12;
constexpr double kMost = 1e12;

// As many as the longest dispatch copies, if they are complex. Indices allow 2^30, and a group may
// need 2^15.
constexpr int64_t values_in_dispatch(const ConvProfile& rates) {
  return static_cast<int64_t>(
      std::clamp(rates.longest_dispatch * rates.moved_values / 2, 0x1p15, 0x1p30));
}

// The FFT's costs were fitted to 500 timings of passes, which they give to about 8%. Chunks small
// enough to stay in cache were slower, for the gaps between dispatches. Convolution's are read off
// benchmark cases, and only rank its methods.
constexpr GpuProfile kH100 = {
    .cores = 132,
    .registers_in_core = 65536,
    .registers_in_thread = 255,
    .threadgroup_bytes_in_core = UINT32_MAX,  // the costs were fitted without a limit
    .groups_in_core = 16,
    .threads_in_core = 2048,
    .threads_to_fill_core = 256,
    .simdgroups_to_fill_core = 12,
    .elements = {.threads = 256,
                 .vectors_in_flight = 2,
                 .values_in_thread = 16,
                 .least_load_bytes = 64,
                 .worth_second_pass = 1 << 18,
                 .values_in_dispatch = 1 << 30},
    .fft = {.work_in_copy = 163,
            .butterfly_work = 22,
            .exchange_work = 9.3,
            .round_work = 4.8,
            .root_work = 15,
            .rader_work = 73,
            .table_work = 16,
            .flat_work = 25,
            .real_processing_work = 48,
            .run_waste = 0.2,
            .read_across_waste = 1.1,
            .ragged_waste = 0.3,
            .ragged_across_waste = 6,
            .latency = 1400,
            .lone_slowness = 1.7,
            .dispatch = 850'000,
            .spill_slowness = 1,
            .points_in_sector = 4,
            .fewest_threads = 96,
            .large_job_points = 1 << 21,
            .chunk_bytes = 256 << 20},
    .conv = {.thin_products = 18e6,
             .float_tile_products = 26e6,
             .half_tile_products = 90e6,
             .toom_cook_products = 20e6,
             .scattered_reads = 0.4e6,
             .block_transforms = 70,
             .moved_values = 330e3,
             .spectrum_products = 1e6,
             .thin_stage_wait = 0.4,
             .tile_wait = 2,
             .tile_step_wait = 0.03,
             .toom_cook_step_wait = 2.2,
             .transform_wait = 2.5,
             .dispatch_wait = 4,
             .longest_dispatch = kMost,
             .thin_threads = 128,
             .tile_simdgroups = 4,
             .most_tile_simdgroups = 8,
             .has_large_tiles = true,
             .staged_bytes_in_simdgroup = kMaxThreadgroupBytes},
};

// The smallest M1. Nothing here is measured. Its limits are those published by Mesa's Asahi
// compiler and by metal-benchmarks: 1024 threads of 52 registers, and 60 KB, in each core. Rates
// are the H100's, scaled to 1.14e6 multiply-adds and 60 KB of memory traffic in a microsecond. Half
// types multiply no faster than float32. Dispatches are held to about 40 ms, since the screen
// shares the GPU and a watchdog kills long work.
constexpr GpuProfile kM1 = [] {
  GpuProfile m1 = kH100;
  m1.cores = 7;
  m1.registers_in_core = 1024 * 52;
  m1.registers_in_thread = 128;
  m1.threadgroup_bytes_in_core = 60 << 10;
  m1.threads_in_core = 1024;
  m1.simdgroups_to_fill_core = 24;

  m1.elements.worth_second_pass = 1 << 14;

  m1.fft.work_in_copy = 280;
  m1.fft.latency = 500;
  m1.fft.dispatch = 40'000;
  m1.fft.spill_slowness = 100;  // so that a plan spills only if all do
  m1.fft.large_job_points = 1 << 17;
  m1.fft.chunk_bytes = 64 << 20;

  m1.conv.thin_products = 0.6e6;
  m1.conv.float_tile_products = 0.8e6;
  m1.conv.half_tile_products = 0.8e6;
  m1.conv.toom_cook_products = 0.6e6;
  m1.conv.scattered_reads = 8e3;
  m1.conv.block_transforms = 2.4;
  m1.conv.moved_values = 6.6e3;
  m1.conv.spectrum_products = 20e3;
  m1.conv.dispatch_wait = 10;
  m1.conv.longest_dispatch = 40e3;
  m1.conv.most_tile_simdgroups = 4;
  m1.conv.has_large_tiles = false;           // their sums alone take 64 registers
  m1.conv.staged_bytes_in_simdgroup = 3840;  // which leaves room for 16 in a core
  m1.elements.values_in_dispatch = values_in_dispatch(m1.conv);
  return m1;
}();

// The smallest M3: a quarter more arithmetic, and half as much traffic again. It gives out
// registers and threadgroup memory as they are needed, within limits that are not published, so
// plans keep to the M1's.
constexpr GpuProfile kM3 = [] {
  GpuProfile m3 = kM1;
  m3.cores = 8;
  m3.fft.work_in_copy = 230;
  m3.fft.dispatch = 60'000;
  for (double* rate :
       {&m3.conv.thin_products, &m3.conv.float_tile_products, &m3.conv.half_tile_products,
        &m3.conv.toom_cook_products, &m3.conv.block_transforms}) {
    *rate *= 1.25;
  }
  for (double* rate :
       {&m3.conv.scattered_reads, &m3.conv.moved_values, &m3.conv.spectrum_products}) {
    *rate *= 1.5;
  }
  m3.elements.values_in_dispatch = values_in_dispatch(m3.conv);
  return m3;
}();

std::vector<std::pair<const char*, double*>> figures_in(GpuProfile& profile) {
  ConvProfile& conv = profile.conv;
  return {{"thin_products", &conv.thin_products},
          {"float_tile_products", &conv.float_tile_products},
          {"half_tile_products", &conv.half_tile_products},
          {"toom_cook_products", &conv.toom_cook_products},
          {"scattered_reads", &conv.scattered_reads},
          {"block_transforms", &conv.block_transforms},
          {"moved_values", &conv.moved_values},
          {"spectrum_products", &conv.spectrum_products},
          {"thin_stage_wait", &conv.thin_stage_wait},
          {"tile_wait", &conv.tile_wait},
          {"tile_step_wait", &conv.tile_step_wait},
          {"toom_cook_step_wait", &conv.toom_cook_step_wait},
          {"transform_wait", &conv.transform_wait},
          {"dispatch_wait", &conv.dispatch_wait},
          {"longest_dispatch", &conv.longest_dispatch},
          {"round_trip", &profile.crossover.round_trip},
          {"mapped_bytes", &profile.crossover.mapped_bytes},
          {"times_all_cores", &profile.crossover.times_all_cores}};
}

}  // namespace

const GpuProfile& known_profile(std::string_view machine) {
  if (machine == "h100") return kH100;
  if (machine == "m1") return kM1;
  if (machine == "m3") return kM3;
  fail<ValueError>("planish", "a GPU's profile must be 'h100', 'm1' or 'm3', got '", machine, "'");
}

GpuProfile profile_for(const Hardware& hardware) {
  GpuProfile profile = known_profile(hardware.machine);
  if (hardware.cores != 0) profile.cores = hardware.cores;
  if (hardware.registers_in_core != 0) profile.registers_in_core = hardware.registers_in_core;
  return profile;
}

NamedValues figures_of(GpuProfile profile) {
  NamedValues figures;
  for (const auto& [name, figure] : figures_in(profile)) figures[name] = *figure;
  return figures;
}

GpuProfile with_figures(GpuProfile profile, NamedValues figures) {
  for (const auto& [name, figure] : figures_in(profile))
    *figure = take_value(figures, name, kLeast, kMost);
  check_all_taken(figures);
  profile.elements.values_in_dispatch = values_in_dispatch(profile.conv);
  return profile;
}

}  // namespace planish::gpu
