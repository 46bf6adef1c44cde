// Finds the tiles whose frames differ so much in level that the rounding errors of the loud ones
// would show in the outputs of the quiet ones. The direct sum makes those tiles again. Each tile
// is judged by its own frames alone, so the way that a pass is cut into tasks changes no bit.
#pragma once

#include <vector>

#include "core/arithmetic.h"
#include "cpu/conv/blocking.h"

namespace planish::cpu::conv {

template <class T>
class TileGuard {
 public:
  TileGuard(const Job& job, const Pass& pass, const Tile& tile, const Task& largest)
      : pass_(pass),
        tile_(tile),
        input_frames_(job.x.frames),
        frame_values_(pass.stride * job.filter.shape.inputs),
        run_(std::min(ceil_div(kRunValues, frame_values_), ceil_div(pass.taps, 2 * pass.stride))),
        allowed_((tile.is_toom_cook() ? kToomCookOctaves : kFftOctaves) * kOctave),
        levels_(largest.items * frames_of(largest)) {}

  // Each frame of a task's windows is measured once, in order.
  void measure(const T* values, int64_t frames) {
    const LevelRange found = kernels<Kernels<T>>().find_levels(values, frames, frame_values_,
                                                               levels_.data() + measured_);
    range_.include(found.least);
    range_.include(found.greatest);
    measured_ += frames;
  }

  // Ends a task whose windows have been measured. Returns whether any tile is uneven.
  bool judge(const Task& task) {
    const LevelRange range = std::exchange(range_, {});
    measured_ = 0;
    uneven_rows_.clear();
    if (range.greatest - range.least <= allowed_) return false;

    const int64_t frames = frames_of(task);
    const auto [first, width, steps] = task.frames;
    for (int64_t item = 0; item < task.items; ++item) {
      for (int64_t step = 0; step < steps; step += tile_.outputs) {
        for (int64_t across = 0; across < width; ++across) {
          const Level* levels = levels_.data() + item * frames + step * width + across;
          const int64_t frame = first + step * pass_.dilation + across;
          if (is_even(levels, width, pass_.input_start + frame * pass_.stride)) continue;
          uneven_rows_.resize(task.items * steps * width);
          for (int64_t output = step; output < step + tile_.outputs; ++output) {
            uneven_rows_[(item * steps + output) * width + across] = true;
          }
        }
      }
    }
    return !uneven_rows_.empty();
  }

  bool is_uneven(int64_t row) const { return !uneven_rows_.empty() && uneven_rows_[row]; }

 private:
  // A tile's error is about 1.5e-6 of its level by Toom-Cook, and 3e-7 by FFT.
  static constexpr int kToomCookOctaves = 3;
  static constexpr int kFftOctaves = 5;

  // Fewer values than this may all be small by chance, so the quietest level is that of a run of
  // frames. A run is at most half of the kernel, so that each output reads a whole one.
  static constexpr int64_t kRunValues = 32;

  int64_t frames_of(const Task& task) const {
    return Window(pass_, &tile_, task.frames.width, task.frames.steps).frames() / pass_.stride;
  }

  // The tile begins at `start` in x. Padding does not count as quiet.
  bool is_even(const Level* levels, int64_t pitch, int64_t start) const {
    const int64_t frames = (tile_.segments - 1) * tile_.outputs + tile_.length;
    LevelRange range;
    for (int64_t frame = 0; frame < frames; ++frame) range.include(levels[frame * pitch]);
    if (range.greatest - range.least <= allowed_) return true;

    const int64_t distance = pass_.dilation * pass_.stride;
    range.least = range.greatest;
    for (int64_t first = 0; first + run_ <= frames; first += run_) {
      const int64_t end = first + run_;
      if (start + first * distance < 0 || start + (end - 1) * distance >= input_frames_) continue;
      Level level = 0;
      for (int64_t frame = first; frame < end; ++frame)
        level = std::max(level, levels[frame * pitch]);
      range.include(level);
    }
    return range.greatest - range.least <= allowed_;
  }

  const Pass& pass_;
  const Tile& tile_;
  int64_t input_frames_;
  int64_t frame_values_;
  int64_t run_;
  Level allowed_;
  int64_t measured_ = 0;  // frames
  LevelRange range_;
  Buffer<Level> levels_;           // [item][frame of the window]
  std::vector<bool> uneven_rows_;  // as the task's rows of sums, or empty for none
};

}  // namespace planish::cpu::conv
