// Estimates are in microseconds on an H100; only their order matters. Each is the longer of the
// time for all of the work, and the time that one threadgroup spends waiting on memory in turn.
#include <cmath>

#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

using planish::conv::Segments;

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
constexpr double kSummedTerms = 600;

// For each stage of a thin kernel; a tile, and each step of its sum; each transform; and each run
// of segments that conv_sum_spectra adds.
constexpr double kStageWait = 0.4;
constexpr double kTileWait = 2;
constexpr double kStepWait = 0.03;
constexpr double kTransformWait = 2.5;
constexpr double kSumWait = 0.7;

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
  // Few inputs take as long to stage as float32 does to multiply.
  const bool is_quick =
      job.y.array->dtype() != DType::float32 && job.filter.shape.inputs >= kTileDepth;
  return kTileWait +
         std::max(products / kTileProducts[is_quick], depth / int{kTileDepth} * kStepWait);
}

double thin_time(const Job& job, const Pass& pass) {
  const int64_t inputs = job.filter.shape.inputs;
  const double lines = frames_of(job, pass) * columns_of(job, pass) * inputs;
  const double staging = inputs > 1 ? scattering(job, lines * pass.stride) : 0;
  return std::max(lines * (pass.taps + 4 * pass.stride) / kThinProducts + staging,
                  inputs * ceil_div(pass.taps, kMostStageTaps) * kStageWait);
}

// How overlap-save cuts a pass into blocks, and how long they take.
struct Blocks {
  int64_t count;  // of pairs, in each line
  ConvSegments segments;
  double time;
  int64_t summed_items = 0;
};

ConvSegments describe(const Segments& segments, int64_t hop, int64_t partner) {
  return {static_cast<uint32_t>(segments.count), static_cast<uint32_t>(segments.length),
          static_cast<uint32_t>(hop), static_cast<uint32_t>(partner)};
}

double transform_time(const Job& job, double each_item) {
  const double transforms = each_item * job.y.batch;
  return transforms / kTransforms + scattering(job, transforms * 2 * int{kSpectrumBins});
}

// Each transforms all that it needs.
Blocks lone_blocks(const Job& job, const Pass& pass, const Segments& segments, double columns) {
  const int64_t count = ceil_div(pass.frames, 2 * segments.hop());
  const double transforms = job.filter.shape.inputs * segments.count + 1;
  return {count, describe(segments, segments.hop(), segments.hop()),
          std::max(transform_time(job, columns * count * transforms), transforms * kTransformWait)};
}

// These share the spectra of their input, and so lie a segment apart.
Blocks summed_blocks(const Job& job, const Pass& pass, const Segments& segments, double columns) {
  const int64_t hop = segments.count > 1 ? segments.length : segments.hop();
  const int64_t count = ceil_div(pass.frames, 2 * hop);
  const double stored =
      static_cast<double>(job.x.channels) * (count + segments.count - 1) + columns * count;
  const double inputs = job.filter.shape.inputs;
  const double terms =
      columns * job.y.batch * round_up(count, kRunFrames) * inputs * (segments.count + 1);
  const double summing =
      std::max(terms / kSummedTerms, inputs * ceil_div(segments.count, kRunFrames) * kSumWait);
  const double time = transform_time(job, stored) + summing + 4 * kTransformWait;
  return {count, describe(segments, hop, count * hop),
          stored > kMostStoredSpectra ? INFINITY : time,
          static_cast<int64_t>(std::ceil(kUsualStoredSpectra / stored))};
}

// Empty unless it is asked for, or is quicker than `direct_time`.
std::optional<Plan> plan_overlap_save(const Job& job, const Pass& pass, uint32_t max_threads,
                                      double direct_time) {
  const ConvAlgorithm asked = job.filter.algorithm;
  const bool is_allowed = asked == ConvAlgorithm::automatic || asked == ConvAlgorithm::fft;
  if (!is_allowed || pass.stride > 1 || pass.taps < 2 || max_threads < kSpectrumThreads) return {};

  const Segments segments = planish::conv::segments_of(pass, kSpectrumBins);
  const int64_t columns = job.filter.shape.groups * columns_of(job, pass);
  const double spectra = static_cast<double>(columns) * job.filter.shape.inputs * segments.count;
  if (spectra * kSpectrumBytes > kMostSpectraBytes) return {};

  const Blocks blocks =
      std::ranges::min(lone_blocks(job, pass, segments, columns),
                       summed_blocks(job, pass, segments, columns), {}, &Blocks::time);
  const double packing = job.filter.is_reused ? 0 : spectra / kTransforms + kTransformWait;
  if (asked != ConvAlgorithm::fft && blocks.time + packing > direct_time) return {};

  return Plan{.algorithm = "overlap_save",
              .spec = make_spec(job, pass, "conv/overlap_save", kOverlapSave, kSpectrumThreads, 128,
                                {spectra == columns, blocks.summed_items > 0}),
              .threadgroup_bytes = kSpectrumBytes,
              .frame_blocks = blocks.count,
              .column_blocks = columns,
              .item_blocks = job.y.batch,
              .form = kSpectrumForm,
              .packed_values = static_cast<int64_t>(spectra) * kSpectrumBins,
              .segments = blocks.segments,
              .summed_items = blocks.summed_items};
}

}  // namespace

Plan choose_plan(const Job& job, const Pass& pass, uint32_t max_threads) {
  if (pass.taps == 0) return plan_thin(job, pass, max_threads);
  const double tiled = tile_time(job, pass);
  const double thin = thin_time(job, pass);
  const int64_t least_columns =
      job.filter.shape.inputs == 1 ? kLeastTileColumnsOfOneInput : kLeastTileColumns;
  const bool has_tiles = columns_of(job, pass) >= least_columns || tiled < thin;
  if (std::optional<Plan> plan =
          plan_overlap_save(job, pass, max_threads, has_tiles ? tiled : thin)) {
    return std::move(*plan);
  }
  return has_tiles ? plan_per_tap(job, pass, max_threads) : plan_thin(job, pass, max_threads);
}

}  // namespace planish::gpu::conv
