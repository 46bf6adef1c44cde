// Estimates are in microseconds on an H100; only their order matters. Each is the longer of the
// time for all of the work, and the time that one threadgroup spends waiting on memory in turn.
#include <cmath>

#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

constexpr Entries kOverlapSave = {"conv_overlap_save_float32", "conv_overlap_save_float16",
                                  "conv_overlap_save_bfloat16"};

constexpr uint32_t kSpectrumBytes = kSpectrumBins * 2 * sizeof(float);
constexpr int64_t kMostSpectraBytes = 64 << 20;

// Of input and sums, in scratch: 64 MiB for several items, and up to 512 MiB for one.
constexpr double kUsualStoredSpectra = 2048;
constexpr double kMostStoredSpectra = 16384;

// In each microsecond.
constexpr double kThinProducts = 18e6;
constexpr double kTileProducts[] = {26e6, 90e6};  // float32; half types
constexpr double kScatteredReads = 0.4e6;         // whose neighbours in a SIMD-group are far away
constexpr double kTransforms = 60;
constexpr double kSummedTerms = 400;

// For each stage of a thin kernel, each step of a tile's sum, and each transform.
constexpr double kStageWait = 0.4;
constexpr double kStepWait = 0.03;
constexpr double kTransformWait = 2.5;

double frames_of(const Job& job, const Pass& pass) {
  return static_cast<double>(job.y.batch) * job.filter.shape.groups * pass.frames;
}

// What a kernel whose lanes run along frames loses on channels-last data.
double scattering(const Job& job, double reads) {
  return job.x.has_channels_fastest() ? reads / kScatteredReads : 0;
}

double tile_time(const Job& job, const Pass& pass) {
  const double depth = pass.taps * job.filter.shape.inputs;
  const double products =
      frames_of(job, pass) * depth * round_up(columns_of(job, pass), kTileColumns);
  return std::max(products / kTileProducts[job.y.array->dtype() != DType::float32],
                  ceil_div(job.filter.shape.inputs, kTileDepth) * pass.taps * kStepWait);
}

double thin_time(const Job& job, const Pass& pass) {
  const int64_t inputs = job.filter.shape.inputs;
  const double lines = frames_of(job, pass) * columns_of(job, pass) * inputs;
  const double staging = inputs > 1 ? scattering(job, lines * pass.stride) : 0;
  return std::max(lines * (pass.taps + 4 * pass.stride) / kThinProducts + staging,
                  inputs * ceil_div(pass.taps, kMostStageTaps) * kStageWait);
}

// Empty unless it is asked for, or is quicker than `direct_time`.
std::optional<Plan> plan_overlap_save(const Job& job, const Pass& pass, uint32_t max_threads,
                                      double direct_time) {
  const ConvAlgorithm asked = job.filter.algorithm;
  const bool is_allowed = asked == ConvAlgorithm::automatic || asked == ConvAlgorithm::fft;
  if (!is_allowed || pass.stride > 1 || pass.taps < 2 || max_threads < kSpectrumThreads) return {};

  const planish::conv::Segments segments = planish::conv::segments_of(pass, kSpectrumBins);
  const int64_t count = segments.count;
  const int64_t inputs = job.filter.shape.inputs;
  const int64_t columns = job.filter.shape.groups * columns_of(job, pass);
  const double spectra = static_cast<double>(columns) * inputs * count;
  if (spectra * kSpectrumBytes > kMostSpectraBytes) return {};

  const double batch = static_cast<double>(job.y.batch);
  const double terms = inputs * count;
  const auto transforms = [&](double each_item) {
    return batch * each_item / kTransforms +
           scattering(job, batch * each_item * 2 * int{kSpectrumBins});
  };
  const int64_t own_blocks = ceil_div(pass.frames, 2 * segments.hop());
  const double own_time =
      std::max(transforms(columns * own_blocks * (terms + 1)), (terms + 1) * kTransformWait);

  // Blocks that share their input lie a segment apart.
  const int64_t hop = count > 1 ? segments.length : segments.hop();
  const int64_t blocks = ceil_div(pass.frames, 2 * hop);
  const double stored =
      static_cast<double>(job.x.channels) * (blocks + count - 1) + columns * blocks;
  const double summed_time = transforms(stored) +
                             batch * columns * blocks * (terms + 4) / kSummedTerms +
                             4 * kTransformWait;
  const bool is_summed = summed_time < own_time && stored <= kMostStoredSpectra;

  const double packing = job.filter.is_reused ? 0 : spectra / kTransforms + kTransformWait;
  const double time = (is_summed ? summed_time : own_time) + packing;
  if (asked != ConvAlgorithm::fft && time > direct_time) return {};

  const auto narrow = [](int64_t value) { return static_cast<uint32_t>(value); };
  const int64_t step = is_summed ? hop : segments.hop();
  return Plan{.algorithm = "overlap_save",
              .spec = make_spec(job, pass, "conv/overlap_save", kOverlapSave, kSpectrumThreads, 128,
                                {terms == 1, is_summed}),
              .threadgroup_bytes = kSpectrumBytes,
              .frame_blocks = is_summed ? blocks : own_blocks,
              .column_blocks = columns,
              .item_blocks = job.y.batch,
              .form = kSpectrumForm,
              .packed_values = static_cast<int64_t>(spectra) * kSpectrumBins,
              .segments = {narrow(count), narrow(segments.length), narrow(step),
                           narrow(is_summed ? blocks * step : step)},
              .summed_items =
                  is_summed ? static_cast<int64_t>(std::ceil(kUsualStoredSpectra / stored)) : 0};
}

}  // namespace

Plan choose_plan(const Job& job, const Pass& pass, uint32_t max_threads) {
  if (pass.taps == 0) return plan_thin(job, pass, max_threads);
  const double tiled = tile_time(job, pass);
  const double thin = thin_time(job, pass);
  const bool has_tiles = columns_of(job, pass) >= kLeastTileColumns ||
                         (job.filter.shape.inputs >= kTileDepth && tiled < thin);
  if (std::optional<Plan> plan =
          plan_overlap_save(job, pass, max_threads, has_tiles ? tiled : thin)) {
    return std::move(*plan);
  }
  return has_tiles ? plan_per_tap(job, pass, max_threads) : plan_thin(job, pass, max_threads);
}

}  // namespace planish::gpu::conv
