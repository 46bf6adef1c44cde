// What the GPU planners choose for a named machine. No device is needed.
#include <doctest.h>

#include "gpu/conv/plan.h"
#include "gpu/fft/planner.h"
#include "planish/planish.h"

using namespace planish;

namespace {

const gpu::GpuProfile& h100() { return gpu::known_profile("h100"); }

gpu::fft::Plan plan_fft(const gpu::GpuProfile& profile, int64_t length) {
  return gpu::fft::plan_transform(profile, {length, fourier::Kind::complex},
                                  gpu::kMaxThreadsPerGroup);
}

// For a float32 layer with no padding. Planning reads no values.
gpu::conv::Plan plan_conv(const gpu::GpuProfile& profile, int64_t groups, int64_t channels,
                          int64_t frames, int64_t taps) {
  const Array one = Array::empty({1}, DType::float32);
  const Array x = one.broadcast_to({groups * channels, frames + taps - 1});
  const Array y = one.broadcast_to({groups * channels, frames});
  const conv::Shape shape{false, groups, channels, channels, taps, 1, 1};
  const conv::Filter filter{
      .shape = shape, .parts = parts_of(shape), .is_reused = true, .weight = one};
  const conv::Job job{filter, {x, ConvLayout::ncl}, std::nullopt, {y, ConvLayout::ncl}, 0};
  return gpu::conv::choose_plan(profile, job, job.pass(0), gpu::kMaxThreadsPerGroup);
}

}  // namespace

TEST_CASE("an H100 takes the expected passes for an FFT") {
  CHECK(plan_fft(h100(), 16384).passes.size() == 1);
  CHECK(plan_fft(h100(), 48000).passes.size() == 2);
  CHECK(plan_fft(h100(), 1 << 20).algorithm() == "stockham");
  CHECK(plan_fft(h100(), 1009).algorithm() == "rader");
  CHECK(plan_fft(h100(), 2039).algorithm() == "bluestein");
}

TEST_CASE("an H100 takes the expected method for a convolution") {
  CHECK(plan_conv(h100(), 1, 96, 16384, 5).algorithm == "per_tap");
  CHECK(plan_conv(h100(), 512, 1, 1000, 31).algorithm == "sliding");
  const gpu::conv::Plan plan = plan_conv(h100(), 16, 1, 480'000, 1025);
  CHECK(plan.algorithm == "overlap_save");
  CHECK(!plan.has_large_blocks);
}

TEST_CASE("a long filter takes blocks that grow with it, at any length of signal") {
  for (int64_t taps = 40'000; taps < 30'000'000; taps *= 2) {
    for (int64_t frames = 5000; frames < 30'000'000; frames *= 2) {
      const gpu::conv::Plan plan = plan_conv(h100(), 1, 1, frames, taps);
      REQUIRE(plan.has_large_blocks);
      CHECK(plan.blocks.in_line * plan.blocks.length <= 8 * (frames + taps));
    }
  }
}

TEST_CASE("plans follow what the hardware says of itself") {
  const gpu::GpuProfile few_cores = gpu::profile_for({.cores = 8});
  CHECK(plan_conv(h100(), 1, 96, 4096, 5).spec.entry == "conv_per_tap_32_float32");
  CHECK(plan_conv(few_cores, 1, 96, 4096, 5).spec.entry == "conv_per_tap_64_float32");

  const gpu::GpuProfile few_registers = gpu::profile_for({.registers_in_core = 16384});
  CHECK(plan_fft(few_registers, 16384).passes.size() == 2);
  CHECK_THROWS_AS(gpu::known_profile("unheard of"), ValueError);
}

TEST_CASE("function constants go to the index that the shader gives their name") {
  gpu::KernelSpec spec{"conv/pack", "conv_pack_float32"};
  spec.set({{"kPhases", 7}, {"kFlags", 3}});
  CHECK(gpu::with_constants_by_index(spec).constants == std::vector<uint32_t>{3, 0, 0, 0, 0, 7});
  spec.set({{"kMisspelled", 1}});
  CHECK_THROWS_AS(gpu::with_constants_by_index(spec), KernelError);
}
