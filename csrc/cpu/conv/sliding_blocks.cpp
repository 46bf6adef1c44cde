#include "cpu/conv/sliding_blocks.h"

#include "core/arithmetic.h"

namespace planish::cpu::conv {
namespace {

// What is read in place gains from long runs, and only its ends are ever staged.
constexpr int64_t kInPlaceInputBytes = 4 << 20;

constexpr int64_t kMostFrames = 4096;
constexpr int64_t kMostPhaseValues = 16 << 10;

// Whole blocks of every kernel, on every instruction set.
constexpr int64_t kWideFrameMultiple = 48;
constexpr int64_t kNarrowFrameMultiple = 128;

}  // namespace

SlidingBlocks::SlidingBlocks(const Work& work, bool may_read_in_place)
    : shape_(work.job.filter.shape), items_(work.job.y.batch), all_frames_(work.pass.frames) {
  const Job& job = work.job;
  const Pass& pass = work.pass;
  // Input that many outputs read may fill part of the second cache. Other input stays in the first.
  const int64_t shared_bytes = work.profile.l2_bytes / 4;
  const int64_t own_bytes = work.profile.l1_bytes / 3;
  const bool is_channels_last = job.x.has_channels_fastest() || job.y.has_channels_fastest();
  const int64_t least_groups = is_channels_last ? std::min(kLineChannels, shape_.groups) : 1;
  const int64_t lines = shape_.inputs * std::min(pass.stride, std::max<int64_t>(pass.taps, 1));
  const int64_t frame_bytes = lines * bits_of(job.filter.weight.dtype()) / 8;
  const bool is_wide = shape_.outputs >= kLeastStagedOutputs;
  const int64_t budget = may_read_in_place && !is_wide && pass.stride == 1 ? kInPlaceInputBytes
                         : is_wide || is_channels_last                     ? shared_bytes
                                                                           : own_bytes;
  const int64_t wanted = ceil_div(tasks_wanted(work.plan), items_ * shape_.groups);

  int64_t frames = std::min(budget / (least_groups * frame_bytes), kMostFrames);
  if (slides_by_phases(shape_, pass, job.y.has_channels_fastest()))
    frames = std::min(frames, kMostPhaseValues / pass.phases);
  // A few frames do not cut evenly, so threads then share the outputs, if there are enough.
  const int64_t most_splits = ceil_div(shape_.outputs, kLineChannels);
  const bool splits_outputs =
      most_splits >= wanted && pass.frames < 8 * kWideFrameMultiple * wanted;
  if (!splits_outputs) frames = std::min(frames, ceil_div(pass.frames, wanted));
  frames_ = even_cut(pass.frames, frames, is_wide ? kWideFrameMultiple : kNarrowFrameMultiple);
  frame_blocks_ = ceil_div(pass.frames, frames_);

  const int64_t group_bytes = frame_bytes * (frames_ + pass.span() / pass.stride);
  groups_ = even_cut(shape_.groups, std::max(own_bytes / group_bytes, least_groups));
  group_blocks_ = ceil_div(shape_.groups, groups_);
  splits_ = splits_outputs ? wanted : std::min(ceil_div(wanted, frame_blocks_), most_splits);
}

Region SlidingBlocks::task(int64_t index) const {
  const int64_t split = take_axis(index, splits_);
  const int64_t frame = take_axis(index, frame_blocks_) * frames_;
  const int64_t group = take_axis(index, group_blocks_) * groups_;
  const int64_t channels = std::min(groups_, shape_.groups - group) * shape_.outputs;
  const int64_t share = round_up(ceil_div(channels, splits_), kLineChannels / 2);
  return {index, group * shape_.outputs + split * share,
          std::clamp<int64_t>(channels - split * share, 0, share), frame,
          std::min(frame + frames_, all_frames_)};
}

}  // namespace planish::cpu::conv
