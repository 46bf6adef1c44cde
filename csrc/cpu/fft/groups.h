// Walks through the lines of a batch that has a line in each lane, a few blocks at a time, and says
// where each lane's line is on both sides. A block is a vector's width of lines.
#pragma once

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "cpu/fft/kernels.h"

namespace planish::cpu::fft {

inline constexpr int kMostLinesInGroup = 512;

// Lines that are evenly spaced only within runs of `length`. Each run lies a jump further on than
// even spacing would put it. With no length, there is one run.
struct RunBreaks {
  int64_t length = 0;
  int64_t first = 0;  // how far into its run the first line is
  int64_t input_jump = 0;
  int64_t output_jump = 0;
};

template <class T>
class Groups {
 public:
  class Side {
   public:
    Lines<T> lines;  // from the group's first
    LaneOffsets lanes;

   private:
    friend Groups;
    Side(const Lines<T>& all, int64_t jump) : lines(all), jump_(jump) {}

    int64_t jump_;
    int64_t offsets_[kMostLinesInGroup];
  };

  // `can_join` says that each line ends where the next begins, on both sides.
  Groups(const Lines<T>& from, const Lines<T>& to, int64_t count, const RunBreaks& breaks,
         int width, int most_blocks, bool can_join)
      : input(from, breaks.input_jump),
        output(to, breaks.output_jump),
        left_(count),
        run_length_(breaks.length),
        in_run_(breaks.first),
        width_(width),
        most_blocks_(most_blocks),
        can_join_(can_join && breaks.length == 0) {
    // Groups of whole runs all have the same offsets.
    const int64_t period = run_length_ / std::gcd<int64_t>(run_length_, width);
    if (period > 0 && period <= most_blocks) most_blocks_ -= static_cast<int>(most_blocks % period);
  }
  Groups(const Groups&) = delete;
  Groups& operator=(const Groups&) = delete;
  ~Groups() = default;

  // Moves on to the first group, or the next. Returns whether there is one.
  bool next() {
    left_ -= lines_;
    if (left_ == 0) return false;
    const int previous = lines_;
    lines_ = static_cast<int>(std::min<int64_t>(left_, int64_t{most_blocks_} * width_));
    const int64_t was_in_run = in_run_;
    int64_t runs_passed = 0;
    if (run_length_ > 0) {
      runs_passed = (in_run_ + previous) / run_length_;
      in_run_ += previous - runs_passed * run_length_;
    } else if (lines_ > width_) {
      lines_ &= -width_;
    }
    if (lines_ != previous) blocks = (lines_ + width_ - 1) / width_;
    lanes = std::min(lines_, width_);
    for (Side* side : {&input, &output}) {
      Lines<T>& lines = side->lines;
      lines.signal.move(previous * lines.line_step + runs_passed * side->jump_);
      if (lines_ != previous || in_run_ != was_in_run) find_lanes(*side);
    }
    return true;
  }

  // Whether each lane takes consecutive lines, one for each block, to be moved as one long line.
  bool is_joined() const { return can_join_ && blocks > 1; }

  // Whether all lanes are in use, and the lines evenly spaced.
  bool is_regular() const { return lanes == width_ && run_length_ == 0 && !is_joined(); }

  int width() const { return width_; }

  Side input;
  Side output;
  int blocks = 0;
  int lanes = 0;

 private:
  void find_lanes(Side& side) const {
    const Signal<T>& signal = side.lines.signal;
    int together = 1;
    if (!is_joined() && signal.is_side_by_side(side.lines.line_step)) {
      together = static_cast<int>(std::gcd<int64_t>(run_length_, width_));
      if (together < width_ && signal.part != Signal<T>::kNativePart) together = 1;
    }
    const int joined = is_joined() ? blocks : 1;
    const int64_t step = side.lines.line_step * signal.part_bytes() * together * joined;
    const int64_t jump = side.jump_ * signal.part_bytes();

    const int pieces = (lines_ / joined + together - 1) / together;
    const int64_t pieces_in_run = run_length_ / together;
    int64_t offset = 0;
    for (int64_t piece = 0, in_run = in_run_ / together; piece < pieces; ++piece) {
      side.offsets_[piece] = offset;
      offset += step;
      if (++in_run == pieces_in_run) {
        offset += jump;
        in_run = 0;
      }
    }
    std::fill(side.offsets_ + pieces, side.offsets_ + blocks / joined * width_ / together,
              side.offsets_[pieces - 1]);
    side.lanes = {side.offsets_, together, offset};
  }

  int64_t left_;  // with those of this group
  int64_t run_length_;
  int64_t in_run_;
  int width_;
  int most_blocks_;
  bool can_join_;
  int lines_ = 0;
};

}  // namespace planish::cpu::fft
