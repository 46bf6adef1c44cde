// A transform in every lane at once, by Cooley and Tukey's decimation in time:
//   work = x[digit_reversal]
//   for radix in radices:  # each pass joins `radix` transforms of `span` points, in place
//       twiddles = exp(-2j * pi * outer(range(radix), range(span)) / (radix * span))
//       work = dft(work.reshape(-1, radix, span) * twiddles, axis=1); span *= radix
// A complex vector is whole cache lines or near it, so the digit reversal is only a table.
//
// On real data of odd length, each of those transforms has its bins in conjugate pairs. A pass then
// runs only the butterflies of one bin from each pair, which is half of the work.
#pragma once

#include <memory>
#include <vector>

#include "core/memory.h"
#include "cpu/fft/kernels.h"
#include "cpu/fft/lane_planner.h"

namespace planish::cpu::fft {

// Memory that will be wanted soon, and that a pass prefetches as it goes: a complex vector at each
// of length() places, `step` apart. The hardware foresees neither a transform's strides nor its
// bursts.
template <class T>
struct Lookahead {
  const T* base = nullptr;
  int64_t step = 0;
  int64_t block_step = 0;
  bool in_order = true;  // or else in the order that the pass takes its own points
};

// Where a first pass reads, or a last one writes: point p of block b is at
// base + p * step + b * block_step. With no base, the points are in the work space.
template <class T>
struct Endpoint {
  T* base = nullptr;
  int64_t step = 0;
  Form form = Form::split;
  int64_t to_imaginary = 0;  // of split points
  T scale = 1;               // of interleaved points that are written
  int64_t block_step = 0;
  Lookahead<T> ahead;

  static Endpoint interleaved(const Signal<T>& signal, int64_t first, int64_t step) {
    return {signal.parts() + 2 * first, step, Form::interleaved, 0, signal.scale};
  }
};

template <class T>
class LaneTransform {
 public:
  // A transform of real data is a forward one, and runs only in work space.
  LaneTransform(const LanePlan& plan, bool inverse, bool is_real = false);

  int length() const { return length_; }
  int lanes() const { return kernels_->lanes; }
  int64_t vec_parts() const { return 2 * lanes(); }
  int work_points() const { return input_positions_.back() + 1; }
  size_t work_bytes() const { return work_points() * vec_parts() * sizeof(T); }
  size_t bytes() const;

  // The position of each point before and after, and one more, for a real spectrum's last bin.
  const int32_t* input_positions() const { return input_positions_.data(); }
  const int32_t* output_positions() const { return output_positions_.data(); }

  // Whether a transform of real data makes this bin, or else its mirror image.
  bool makes(int bin) const;

  bool has_one_pass() const { return passes_.size() == 1; }
  bool can_read_interleaved() const { return has_kernel(passes_.front().radix); }
  bool can_write_interleaved() const { return has_kernel(passes_.back().radix); }

  // Each block is a transform of its own, with work_bytes() of `work`.
  static constexpr int kMostBlocks = 256;
  void run(const Endpoint<T>& source, T* work, const Endpoint<T>& target, int blocks = 1) const;

 private:
  struct Pass {
    int radix;
    int butterflies;
    int step;                     // positions between a butterfly's points
    std::vector<int32_t> starts;  // the position of each butterfly's first point
    std::vector<Complex<T>> twiddles;

    // For a prime radix with no kernel of its own: the roots of a direct sum, or else the filter,
    // the generator's powers and the transform of Rader's algorithm.
    std::vector<Complex<T>> factors;
    std::vector<int32_t> powers;
    std::shared_ptr<const LaneTransform> convolution;
  };

  Pass make_pass(int radix, int span) const;
  static void prepare_prime(Pass& pass);
  static void run_prime(const Pass& pass, const PassArguments<T>& arguments);

  const PassKernels<T>* kernels_;
  int length_;
  bool inverse_;
  bool is_real_;
  std::vector<int32_t> input_positions_;
  std::vector<int32_t> output_positions_;
  std::vector<int32_t> counting_;  // 0, 1, 2, ...
  std::vector<Pass> passes_;
};

}  // namespace planish::cpu::fft
