// The four-step FFT (Bailey, 1990), by which one line fills the lanes by itself:
//   matrix = fft(x.reshape(rows, columns), axis=0)
//   matrix *= exp(-2j * pi * outer(range(rows), range(columns)) / x.size)
//   y = fft(matrix.T, axis=0).ravel()
// The first step does all that up to the transposition on a block of neighbouring columns, and the
// second the rest on a block of rows. Each block stays in cache, so a line of any length crosses
// memory twice, and blocks are shared among threads.
#pragma once

#include "core/arithmetic.h"
#include "cpu/fft/lane_transform.h"
#include "cpu/fft/line_planner.h"

namespace planish::cpu::fft {

// The rows or the columns, in blocks of a vector's width. Where that does not divide them, the last
// block overlaps the one before.
struct MatrixSide {
  int length;
  int lanes;
  int64_t blocks = ceil_div(length, lanes);

  int block_width() const { return std::min(length, lanes); }
  int start_of(int64_t block) const {
    return std::min(static_cast<int>(block) * lanes, length - block_width());
  }
};

template <class T>
class FourStep {
 public:
  FourStep(const FourStepPlan& plan, bool inverse);

  size_t bytes() const;

  // The output may be the input. `following` more lines come after these, and may be prefetched.
  void run(const Lines<T>& input, const Lines<T>& output, int count, int64_t following) const;

  // The spectrum of `taps`, in the order that convolve() reads it.
  Table<T> make_filter(const Table<Complex<T>>& taps) const;

  // A circular convolution, whose spectrum exists only a block at a time. The matrix of `inverse`
  // is the transpose of this one's. Returns the sum of the input.
  Complex<T> convolve(const Signal<T>& input, const T* filter, const FourStep& inverse,
                      const Signal<T>& output) const;

 private:
  // The matrix between the steps: the complex vector of row block b and column c is at
  // base + b * block_step + c * column_step.
  struct Transposed {
    T* base;
    int64_t block_step;
    int64_t column_step;
  };

  int rows() const { return down_.length(); }
  int columns() const { return along_.length(); }
  int lanes() const { return down_.lanes(); }
  int64_t vec_parts() const { return down_.vec_parts(); }
  int64_t length() const { return int64_t{rows()} * columns(); }
  size_t line_bytes() const { return length() * sizeof(Complex<T>); }
  int64_t transposed_parts() const {
    return rows_.blocks * columns_.blocks * lanes() * vec_parts();
  }
  bool is_short() const;

  Transposed transposed_in(T* buffer) const {
    return {buffer, columns_.blocks * lanes() * vec_parts(), vec_parts()};
  }

  Endpoint<T> block_of_rows(const Transposed& matrix, int64_t block) const {
    return {matrix.base + block * matrix.block_step, matrix.column_step, Form::split, lanes()};
  }

  void make_twiddles();
  template <class Body>
  void for_each_block(const MatrixSide& side, size_t work_bytes, const Body& body) const;
  int blocks_in_strip(const Signal<T>& line, const MatrixSide& side,
                      const LaneTransform<T>& transform) const;
  template <class Body>
  void for_each_strip(const MatrixSide& side, int blocks, const LaneTransform<T>& transform,
                      const Body& body) const;
  Endpoint<T> endpoint_in(const Signal<T>& line, const MatrixSide& side, int64_t block,
                          bool can_interleave) const;
  void transpose(const T* work, int64_t block, const Transposed& matrix) const;

  // `upcoming`, if it is given, is a line worth prefetching.
  void first_step(const Signal<T>& input, const Transposed& matrix, const T* upcoming) const;
  void second_step(const Transposed& matrix, const Signal<T>& output, const T* upcoming) const;
  void first_step_in_strips(const Signal<T>& input, const Transposed& matrix, int blocks) const;
  void second_step_in_strips(const Transposed& matrix, const Signal<T>& output, int blocks) const;
  void run_fused(const Lines<T>& input, const Lines<T>& output, int count, int lead) const;

  const StagingKernels<T>* staging_;
  const PassKernels<T>* passes_;
  LaneTransform<T> down_;
  LaneTransform<T> along_;
  MatrixSide rows_;
  MatrixSide columns_;
  double step_nanoseconds_;
  bool inverse_;
  bool is_fused_;  // see line_planner.h

  // See TransposeArguments.
  int64_t twiddles_in_block_ = 0;
  Table<T> twiddles_;
  Table<T> tile_vectors_;
  Table<Complex<T>> tile_scalars_;
};

}  // namespace planish::cpu::fft
