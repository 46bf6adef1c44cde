// Shapes the threadgroups of metal/conv/thin.metal. Lanes go along the frames (sliding) where a
// line has enough of them, and otherwise across the columns (depthwise). A sliding line stages
//
//   (256 - 1) * stride + (stage_taps - 1) * dilation + 1 frames
#include <bit>

#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

constexpr Entries kSliding = {"conv_sliding_float32", "conv_sliding_float16",
                              "conv_sliding_bfloat16"};
constexpr Entries kDepthwise = {"conv_depthwise_float32", "conv_depthwise_float16",
                                "conv_depthwise_bfloat16"};

// conv_sliding: the frames that a SIMD-group makes, and the most that it stages for them.
constexpr int64_t kLineFrames = kSimdWidth * kRunFrames;
constexpr int64_t kLongestLine = 2304;
// Short lines are staged several at a time, up to this many frames, so that their reads overlap.
constexpr int64_t kStagedFrames = 1280;

int64_t power_of_two_for(int64_t count, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min(count, most))));
}

// A plain depthwise layer fits in few, which leaves room for more groups.
uint32_t thin_registers(const Job& job, const Pass& pass) {
  const planish::conv::Filter& filter = job.filter;
  if (filter.shape.inputs > 1 || is_long_sum(job, pass)) return 80;
  const bool is_plain =
      filter.pre.code + filter.post.code == 0 && filter.padding_mode == PaddingMode::zeros;
  return is_plain && pass.stride == 1 && pass.dilation == 1 && pass.taps <= kMostStageTaps ? 32
                                                                                           : 64;
}

// With the constants that both kernels have.
KernelSpec thin_spec(const Job& job, const Pass& pass, const Entries& entries, int64_t threads,
                     std::initializer_list<NamedConstant> own) {
  KernelSpec spec =
      make_spec(job, pass, "conv/thin", entries, threads, thin_registers(job, pass), own);
  spec.set({{"kTaps", pass.taps},
            {"kDilation", pass.dilation},
            {"kInputs", job.filter.shape.inputs},
            {"kColumns", columns_of(job, pass)}});
  return spec;
}

Plan plan_sliding(const ConvProfile& profile, const Job& job, const Pass& pass,
                  uint32_t max_threads) {
  const Shape& shape = job.filter.shape;
  const int64_t bare_line = (kLineFrames - 1) * pass.stride + 1;
  int64_t stage_taps =
      std::min<int64_t>(kMostStageTaps, 1 + (kLongestLine - bare_line) / pass.dilation);
  if (stage_taps < pass.taps) stage_taps = std::max<int64_t>(stage_taps / 4 * 4, 1);
  stage_taps = std::clamp<int64_t>(pass.taps, 1, stage_taps);

  const int64_t line = round_up(bare_line + (stage_taps - 1) * pass.dilation, kSimdWidth);
  const int64_t room = profile.staged_bytes_in_simdgroup / int{sizeof(float)};
  const int64_t staged_frames = std::min(kStagedFrames, room * kRunFrames / (kRunFrames + 1));
  int64_t stage_inputs = std::max<int64_t>(staged_frames / line, 1);
  while (shape.inputs % stage_inputs != 0) --stage_inputs;
  const int64_t line_bytes = stage_inputs * (line + line / kRunFrames) * sizeof(float);
  const int64_t most_workers = std::min<int64_t>(
      {max_threads / kSimdWidth, kMaxThreadgroupBytes / line_bytes, kLeastTileColumns});
  const int64_t workers = std::min(profile.thin_threads / kSimdWidth, most_workers);
  const int64_t lines = ceil_div(pass.frames, kLineFrames);
  const int64_t columns = shape.groups * columns_of(job, pass);
  // Columns of one group read the same input, which they then share in the first-level cache.
  const bool has_few_lines = lines % workers != 0 && lines < 4 * workers && columns >= workers;
  const int64_t sharing = std::min(columns_of(job, pass), most_workers);
  const int64_t column_workers = has_few_lines ? workers : sharing;
  const int64_t frame_workers = std::max<int64_t>(workers / column_workers, 1);
  return {.algorithm = "sliding",
          .spec = thin_spec(job, pass, kSliding, std::max(workers, sharing) * kSimdWidth,
                            {{"kStageTaps", stage_taps}, {"kStageInputs", stage_inputs}}),
          .threads = static_cast<uint32_t>(frame_workers * column_workers * kSimdWidth),
          .group = {divisor(frame_workers), divisor(column_workers)},
          .threadgroup_bytes = static_cast<uint32_t>(frame_workers * column_workers * line_bytes),
          .frame_blocks = ceil_div(lines, frame_workers),
          .column_blocks = ceil_div(columns, column_workers),
          .item_blocks = job.y.batch,
          .form = kLineForm,
          .packed_values = columns * shape.inputs * round_up(pass.taps, 4)};
}

Plan plan_depthwise(const ConvProfile& profile, const Job& job, const Pass& pass,
                    uint32_t max_threads) {
  const Shape& shape = job.filter.shape;
  const int64_t threads = std::bit_floor(std::min<uint32_t>(profile.thin_threads, max_threads));
  const int64_t columns = shape.groups * columns_of(job, pass);
  // Runs of the same columns share their overlap in the first-level cache.
  const bool has_overlap = pass.span() > kRunFrames && pass.frames > kRunFrames;
  const int64_t column_workers = power_of_two_for(columns, has_overlap ? kSimdWidth : threads);
  const int64_t frame_workers =
      power_of_two_for(ceil_div(pass.frames, kRunFrames), threads / column_workers);
  const int64_t item_workers = threads / column_workers / frame_workers;
  const int64_t stage_taps = std::clamp<int64_t>(pass.taps, 1, kMostStageTaps);
  return {.algorithm = "depthwise",
          .spec = thin_spec(
              job, pass, kDepthwise, threads,
              {{"kStageTaps", stage_taps}, {"kStageInputs", 1}, {"kAllColumns", columns}}),
          .threads = static_cast<uint32_t>(threads),
          .group = {divisor(frame_workers), divisor(column_workers),
                    static_cast<uint32_t>(std::countr_zero<uint64_t>(item_workers))},
          .frame_blocks = ceil_div(pass.frames, frame_workers * kRunFrames),
          .column_blocks = ceil_div(columns, column_workers),
          .item_blocks = ceil_div(job.y.batch, item_workers),
          .form = kColumnForm,
          .packed_values = columns * shape.inputs * pass.taps};
}

}  // namespace

Plan plan_thin(const GpuProfile& profile, const Job& job, const Pass& pass, uint32_t max_threads) {
  const int64_t all_columns = job.filter.shape.groups * columns_of(job, pass);
  const bool has_channels_last = is_channels_last(job, job.x) || is_channels_last(job, job.y);
  const bool fills_lanes_across = has_channels_last && 2 * all_columns >= kSimdWidth;
  const bool fills_lanes_along = 8 * pass.frames > kLineFrames;
  const bool fits_line = kLineFrames * pass.stride <= kLongestLine;
  return fills_lanes_along && fits_line && !fills_lanes_across
             ? plan_sliding(profile.conv, job, pass, max_threads)
             : plan_depthwise(profile.conv, job, pass, max_threads);
}

}  // namespace planish::gpu::conv
