// How a pass of the sliding method is cut into tasks.
#pragma once

#include "cpu/conv/plan.h"

namespace planish::cpu::conv {

class SlidingBlocks {
 public:
  // `may_read_in_place` is whether x is as the kernel reads it, apart from its padding.
  SlidingBlocks(const Work& work, bool may_read_in_place);

  int64_t tasks() const { return items_ * group_blocks_ * frame_blocks_ * splits_; }

  // May have no channels.
  Region task(int64_t index) const;

  // The most that a task has.
  int64_t frames() const { return frames_; }
  int64_t groups() const { return groups_; }

 private:
  const Shape& shape_;
  int64_t items_;
  int64_t all_frames_;
  int64_t frames_;
  int64_t frame_blocks_;
  int64_t groups_;
  int64_t group_blocks_;
  int64_t splits_;  // of the output channels, when there are too few blocks for the threads
};

}  // namespace planish::cpu::conv
