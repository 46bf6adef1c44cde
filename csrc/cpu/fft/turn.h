#pragma once

#include <algorithm>

#include "core/arithmetic.h"
#include "cpu/fft/lane_transform.h"

namespace planish::cpu::fft {

// One side of a grid, in blocks of a vector's width. Where that does not divide it, the last block
// overlaps the one before.
struct GridSide {
  int length;
  int lanes;
  int64_t blocks = ceil_div(length, lanes);

  int block_width() const { return std::min(length, lanes); }
  int start_of(int64_t block) const {
    return std::min(static_cast<int>(block) * lanes, length - block_width());
  }
};

// Where the slots between a grid's two steps lie: that of row block b and column c is at
// base + b * block_step + c * column_step.
template <class T>
struct Middle {
  T* base;
  int64_t block_step;
  int64_t column_step;
};

// What comes between a grid's two steps: the twiddles, and a transposition into the middle.
template <class T>
class Turn {
 public:
  Turn(GridSide rows, GridSide columns, bool inverse);

  // For one block of columns, which `down` has left in `work`.
  void run(const LaneTransform<T>& down, const T* work, int64_t block,
           const Middle<T>& middle) const;

  const T* twiddles() const { return twiddles_.data(); }
  size_t bytes() const {
    return twiddles_.bytes() + square_slots_.bytes() + square_scalars_.bytes();
  }

 private:
  const PassKernels<T>* kernels_;
  GridSide rows_;
  GridSide columns_;

  // See TurnArguments.
  int64_t twiddles_in_block_;
  Table<T> twiddles_;
  Table<T> square_slots_;
  Table<Complex<T>> square_scalars_;
};

}  // namespace planish::cpu::fft
