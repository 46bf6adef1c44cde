// Cuts a pass into the blocks of metal/conv/overlap_save.metal.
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
constexpr double kTransforms = 60;
constexpr double kSummedTerms = 600;

// For each transform, and for each run of segments that conv_sum_spectra adds.
constexpr double kTransformWait = 2.5;
constexpr double kSumWait = 0.7;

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

}  // namespace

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

}  // namespace planish::gpu::conv
