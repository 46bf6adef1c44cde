// What the GPU planners choose for a named machine. No device is needed.
#include <doctest.h>

#include <random>
#include <set>

#include "core/arithmetic.h"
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

struct Layer {
  conv::Shape shape;
  int64_t frames;  // of the result
  int64_t batch = 1;
  DType dtype = DType::float32;
  ConvLayout layout = ConvLayout::ncl;
};

// For the first part of a layer with no padding. Planning reads no values.
template <class Planner>
auto plan_with(const Planner& planner, const gpu::GpuProfile& profile, const Layer& layer) {
  const conv::Shape& shape = layer.shape;
  const Array one = Array::empty({1}, layer.dtype);
  const auto signal = [&](int64_t channels, int64_t frames) {
    const bool is_ncl = layer.layout == ConvLayout::ncl;
    return one.with_layout(Layout::dense(is_ncl ? Dims{layer.batch, channels, frames}
                                                : Dims{layer.batch, frames, channels}));
  };
  const Array x = signal(
      shape.groups * shape.inputs,
      shape.transposed ? layer.frames / shape.stride : layer.frames * shape.stride + shape.span());
  const Array y = signal(shape.groups * shape.outputs, layer.frames);
  const conv::Filter filter{
      .shape = shape, .parts = parts_of(shape), .is_reused = true, .weight = one};
  const conv::Job job{filter, {x, layer.layout}, std::nullopt, {y, layer.layout}, 0};
  return planner(profile, job, job.pass(0), gpu::kMaxThreadsPerGroup);
}

gpu::conv::Plan plan_conv(const gpu::GpuProfile& profile, const Layer& layer) {
  return plan_with(gpu::conv::choose_plan, profile, layer);
}

// Equal for plans that have the same pipelines.
auto pipelines_of(const gpu::conv::Plan& plan) {
  return std::tuple(plan.spec.entry, plan.spec.constants, plan.spec.threads, plan.spec.registers,
                    plan.blocks.length);
}

gpu::conv::Plan plan_conv(const gpu::GpuProfile& profile, int64_t groups, int64_t channels,
                          int64_t frames, int64_t taps) {
  return plan_conv(profile, {{false, groups, channels, channels, taps, 1, 1}, frames});
}

// Those of benchmarks/cases/conv.py.
const Layer kBenchmarkLayers[] = {
    {{false, 1, 96, 96, 5, 1, 1}, 16384},        {{false, 1, 96, 96, 5, 1, 1}, 16384, 16},
    {{false, 1, 384, 384, 3, 2, 1}, 1500, 16},   {{false, 1, 128, 128, 11, 1, 5}, 32768, 8},
    {{false, 2048, 1, 1, 4, 1, 1}, 2048, 8},     {{false, 512, 1, 1, 31, 1, 1}, 1000, 32},
    {{false, 1, 1, 1, 1025, 1, 1}, 480'000, 16}, {{true, 1, 256, 128, 16, 8, 1}, 8192},
    {{false, 1, 1, 512, 10, 5, 1}, 16000},       {{false, 16, 48, 48, 128, 1, 1}, 500},
    {{false, 1, 96, 96, 7, 1, 9}, 16384},        {{false, 1, 512, 1024, 7, 1, 1}, 8}};

// How many SIMD-groups a core of an M1 holds at once, by its published limits.
int64_t simdgroups_in_flight(int64_t threads, int64_t registers, int64_t threadgroup_bytes) {
  const int64_t simdgroups = ceil_div(threads, 32);
  return simdgroups * std::min(1024 * 52 / (32 * simdgroups * registers),
                               60 * 1024 / std::max<int64_t>(threadgroup_bytes, 1));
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
  CHECK(plan_conv(h100(), 1, 96, 2048, 5).algorithm == "per_tap");
  CHECK(plan_conv(h100(), 1, 96, 262144, 5).algorithm == "toom_cook");
  CHECK(plan_conv(h100(), 1, 96, 262144, 1).algorithm == "per_tap");
  CHECK(plan_conv(h100(), 512, 1, 1000, 31).algorithm == "sliding");
  const gpu::conv::Plan plan = plan_conv(h100(), 16, 1, 480'000, 1025);
  CHECK(plan.algorithm == "overlap_save");
  CHECK(!plan.has_large_blocks);
}

TEST_CASE("a long filter takes blocks that grow with it, at any length of signal") {
  for (int64_t taps = 40'000; taps < 30'000'000; taps *= 2) {
    for (int64_t frames = 5000; frames < 30'000'000; frames *= 2) {
      const gpu::conv::Plan plan = plan_conv(h100(), 1, 1, frames, taps);
      CAPTURE(taps);
      CAPTURE(frames);
      REQUIRE(plan.has_large_blocks);
      CHECK(plan.blocks.in_line * plan.blocks.length <= 8 * (frames + taps));
    }
  }
}

TEST_CASE("plans follow what the hardware says of itself") {
  const gpu::GpuProfile few_cores = gpu::profile_for({.cores = 8});
  CHECK(plan_conv(h100(), 1, 96, 16384, 1).spec.entry == "conv_per_tap_32_float32");
  CHECK(plan_conv(few_cores, 1, 96, 16384, 1).spec.entry == "conv_per_tap_64_float32");

  const gpu::GpuProfile few_registers = gpu::profile_for({.registers_in_core = 16384});
  CHECK(plan_fft(few_registers, 16384).passes.size() == 2);
  CHECK_THROWS_AS(gpu::known_profile("unheard of"), ValueError);
}

TEST_CASE("on Apple's GPUs, an FFT's passes fit in 128 registers and keep 8 SIMD-groups busy") {
  for (const std::string_view machine : {"m1", "m3"}) {
    for (const int64_t length : {64, 256, 400, 480, 1000, 1009, 1024, 2039, 4093, 4096, 8192, 16384,
                                 48000, 65536, 1 << 20}) {
      for (const auto kind :
           {fourier::Kind::complex, fourier::Kind::from_real, fourier::Kind::to_real}) {
        const gpu::fft::Plan plan = gpu::fft::plan_transform(
            gpu::known_profile(machine), {length, kind}, gpu::kMaxThreadsPerGroup);
        CAPTURE(length);
        REQUIRE(!plan.passes.empty());
        for (const gpu::fft::Pass& pass : plan.passes) {
          const uint32_t registers = gpu::fft::thread_registers(pass.shape);
          CHECK(registers <= 128);
          CHECK(simdgroups_in_flight(pass.shape.threads(), registers,
                                     gpu::fft::threadgroup_bytes(pass.shape)) >= 8);
        }
      }
    }
  }
}

TEST_CASE("on Apple's GPUs, a layer fits in 128 registers and keeps 8 SIMD-groups busy") {
  for (const std::string_view machine : {"m1", "m3"}) {
    for (Layer layer : kBenchmarkLayers) {
      for (const DType dtype : {DType::float32, DType::float16}) {
        for (const ConvLayout layout : {ConvLayout::ncl, ConvLayout::nlc}) {
          layer.dtype = dtype;
          layer.layout = layout;
          const gpu::conv::Plan plan = plan_conv(gpu::known_profile(machine), layer);
          CAPTURE(layer.shape.inputs);
          CAPTURE(layer.shape.taps);
          CHECK(plan.spec.registers <= 128);
          CHECK(plan.spec.entry.find("_64") == std::string_view::npos);
          CHECK(simdgroups_in_flight(plan.threads, plan.spec.registers, plan.threadgroup_bytes) >=
                8);
        }
      }
    }
  }
}

TEST_CASE("a layer has a few pipelines, which it knows at any first size, and no size needs more") {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): every run draws the same
  const auto pick = [&](std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto up_to = [&](int bits) {
    return 1 + static_cast<int64_t>(random() >> (32 - bits + random() % bits));
  };
  std::set<std::string_view> entries;
  for (const std::string_view machine : {"h100", "m1", "m3"}) {
    const gpu::GpuProfile& profile = gpu::known_profile(machine);
    for (int drawn = 0; drawn < 300; ++drawn) {
      const int64_t stride = pick({1, 1, 1, 2, 5, 8, 16});
      Layer layer{
          {pick({0, 0, 1}) == 1, pick({1, 1, 3, 64}), pick({1, 1, 2, 4, 30, 96, 512}),
           pick({1, 1, 3, 5, 20, 96, 512}), stride * pick({1, 2, 3, 11, 31, 300, 1025, 48000}),
           stride, stride == 1 ? pick({1, 1, 3, 128}) : 1},
          stride * up_to(16),
          up_to(6),
          pick({0, 1}) == 0 ? DType::float32 : DType::float16,
          pick({0, 1}) == 0 ? ConvLayout::ncl : ConvLayout::nlc};
      std::set<decltype(pipelines_of({}))> built;
      for (const auto& plan : plan_with(gpu::conv::plans_of_layer, profile, layer))
        built.insert(pipelines_of(plan));
      CAPTURE(machine);
      CAPTURE(drawn);
      CHECK(built.size() <= 11);
      for (int call = 0; call < 60; ++call) {
        layer.frames = (layer.shape.transposed ? stride : 1) * up_to(22);
        layer.batch = up_to(11);
        const gpu::conv::Plan plan = plan_conv(profile, layer);
        REQUIRE(built.contains(pipelines_of(plan)));
        REQUIRE(plan.threads <= plan.spec.threads);
        entries.insert(plan.spec.entry);
      }
    }
  }
  CHECK(entries.size() == 14);  // each kernel in both dtypes, and Toom-Cook's two sizes
}

TEST_CASE("dense layers of any width, taps and dilation share their pipelines") {
  std::set<decltype(pipelines_of({}))> built;
  for (const int64_t channels : {32, 64, 256}) {
    for (const auto& [taps, dilation] : {std::pair(3, 1), {7, 3}, {11, 5}}) {
      const Layer layer{{false, 1, channels, channels, taps, 1, dilation},
                        100,
                        1,
                        DType::float32,
                        ConvLayout::nlc};
      for (const auto& plan : plan_with(gpu::conv::plans_of_layer, h100(), layer))
        built.insert(pipelines_of(plan));
    }
  }
  CHECK(built.size() == 5);  // three for the direct sum, and tiles of 5 and of 6 outputs
}

TEST_CASE("no dispatch of a layer has more products than an M1 makes in 50 ms") {
  constexpr double kMostProducts = 0.8e12 * 0.05;
  const gpu::GpuProfile& m1 = gpu::known_profile("m1");
  for (const int64_t batch : {1, 64, 4096}) {
    for (const int64_t frames : {100, 10'000, 1'000'000}) {
      const Layer layer{{false, 1, 1024, 1024, 7, 1, 1}, frames, batch};
      const gpu::conv::Plan plan = plan_conv(m1, layer);
      const gpu::conv::Grid most = blocks_in_dispatch(m1, plan);
      const auto part = [](int64_t piece, int64_t all) { return std::min(1.0 * piece / all, 1.0); };
      const double products = 1024.0 * 1024 * 7 * frames * batch;
      const double in_dispatch = products * part(most.frames, plan.frame_blocks) *
                                 part(most.columns, plan.column_blocks) *
                                 part(most.items, plan.item_blocks);
      CHECK(in_dispatch <= kMostProducts);
      CHECK(in_dispatch >= std::min(products, kMostProducts / 4));
      CHECK(blocks_in_dispatch(h100(), plan_conv(h100(), layer)).frames == 1 << 22);
    }
  }
}

TEST_CASE("function constants go to the index that the shader gives their name") {
  gpu::KernelSpec spec{"conv/pack", "conv_pack_float32"};
  spec.set({{"kPhases", 7}, {"kFlags", 3}});
  CHECK(gpu::with_constants_by_index(spec).constants == std::vector<uint32_t>{3, 0, 0, 0, 0, 7});
  spec.set({{"kMisspelled", 1}});
  CHECK_THROWS_AS(gpu::with_constants_by_index(spec), KernelError);
}
