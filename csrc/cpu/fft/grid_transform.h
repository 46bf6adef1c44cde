#pragma once

#include "cpu/fft/kernels.h"
#include "cpu/fft/line_planner.h"
#include "cpu/fft/turn.h"

namespace planish::cpu::fft {

// One line, seen as a row-major matrix, so that it fills the lanes by itself. Step one transforms
// down a block of neighbouring columns, applies twiddles and transposes the block into a middle
// buffer. Step two transforms along a block of rows from there, which gives neighbouring outputs.
// Each block stays in cache, so a line of any length crosses memory twice, and blocks are shared
// among threads.
template <class T>
class GridTransform {
 public:
  GridTransform(const GridPlan& plan, bool inverse);

  int64_t length() const { return int64_t{rows()} * columns(); }
  size_t middle_bytes() const { return rows_.blocks * padded_columns() * slot_bytes(); }
  size_t bytes() const;

  // The output may be the input. `following` more lines come after these, and may be prefetched.
  void run(const Lines<T>& input, const Lines<T>& output, int count, int64_t following) const;

  Middle<T> middle_in(T* buffer) const {
    return {buffer, padded_columns() * down_.slot_size(), down_.slot_size()};
  }

  // `upcoming`, if it is given, is a line worth prefetching.
  void first_step(const Signal<T>& input, const Middle<T>& middle, const T* upcoming) const;
  void second_step(const Middle<T>& middle, const Signal<T>& output, const T* upcoming) const;

  // This grid's second step, a product with `filter`, and the first step of `next`, whose matrix
  // is the transpose of this one's, all on a block at a time. Returns bin 0 before the product.
  Complex<T> filter_into(const Middle<T>& middle, const T* filter, const GridTransform& next,
                         const Middle<T>& next_middle) const;

  // The spectrum of `taps`, in the order that filter_into() reads it.
  Table<T> make_filter(const Signal<T>& taps) const;

  // The middle that filter_into() can write over that of the transposed grid: each block goes where
  // it came from.
  Middle<T> middle_over(T* buffer) const {
    return {buffer, down_.slot_size(), rows_.blocks * down_.slot_size()};
  }

 private:
  int rows() const { return down_.length(); }
  int columns() const { return along_.length(); }
  int lanes() const { return down_.lanes(); }
  bool is_short() const;
  size_t line_bytes() const { return length() * sizeof(Complex<T>); }
  size_t slot_bytes() const { return down_.slot_size() * sizeof(T); }
  int64_t padded_columns() const { return columns_.blocks * lanes(); }

  template <class Body>
  void for_each_block(const GridSide& side, size_t work_bytes, const Body& body) const;

  void run_line(const Signal<T>& input, const Signal<T>& output, const T* next_input,
                const T* next_output) const;
  void run_turned(const Lines<T>& input, const Lines<T>& output, int count, int lead) const;

  const StagingKernels<T>* staging_;
  const PassKernels<T>* passes_;
  LaneTransform<T> down_;
  LaneTransform<T> along_;
  GridSide rows_;
  GridSide columns_;
  Turn<T> turn_;
  double step_nanoseconds_;
  bool inverse_;
  bool is_turned_;  // see line_planner.h
};

}  // namespace planish::cpu::fft
