// The table of known GPUs.
#include "gpu/profile.h"

#include "core/fail.h"

namespace planish::gpu {
namespace {

// The FFT's costs were fitted to 500 timings of passes, which they give to about 8%. Chunks small
// enough to stay in cache were slower, for the gaps between dispatches. Convolution's are read off
// benchmark cases, and only rank its methods.
constexpr GpuProfile kH100 = {
    .cores = 132,
    .registers_in_core = 65536,
    .groups_in_core = 16,
    .threads_to_fill_core = 256,
    .simdgroups_to_fill_core = 12,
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
            .points_in_sector = 4,
            .fewest_threads = 96,
            .large_job_points = 1 << 21,
            .worth_copying = 1 << 18,
            .chunk_bytes = 256 << 20},
    .conv = {.thin_products = 18e6,
             .float_tile_products = 26e6,
             .half_tile_products = 90e6,
             .scattered_reads = 0.4e6,
             .block_transforms = 70,
             .moved_values = 330e3,
             .spectrum_products = 1e6,
             .thin_stage_wait = 0.4,
             .tile_wait = 2,
             .tile_step_wait = 0.03,
             .transform_wait = 2.5,
             .dispatch_wait = 4,
             .thin_threads = 128,
             .tile_simdgroups = 4},
};

}  // namespace

const GpuProfile& known_profile(std::string_view machine) {
  if (machine != "h100") fail<ValueError>("known_profile", "no GPU is named '", machine, "'");
  return kH100;
}

GpuProfile profile_for(const Hardware& hardware) {
  GpuProfile profile = kH100;
  if (hardware.cores != 0) profile.cores = hardware.cores;
  if (hardware.registers_in_core != 0) profile.registers_in_core = hardware.registers_in_core;
  return profile;
}

}  // namespace planish::gpu
