#pragma once

#include <optional>
#include <vector>

#include "core/memory.h"
#include "cpu/fft/kernels.h"
#include "cpu/fft/lane_planner.h"
#include "cpu/fft/prime_pass.h"

namespace planish::cpu::fft {

// Memory that will be wanted soon, and that a pass prefetches as it goes: a slot's worth at each of
// length() places, `step` apart. The hardware foresees neither a transform's strides nor its
// bursts.
template <class T>
struct Lookahead {
  const T* base = nullptr;
  int64_t step = 0;
  int64_t block_step = 0;
  bool in_order = true;  // or else in the order that the pass takes its own points
};

// Where a transform's first pass reads: point p of block b is at
// base + p * step + b * block_step.
template <class T>
struct LaneSource {
  enum class Form : uint8_t { in_work, slots, interleaved };

  Form form = Form::in_work;  // which needs no address: the points are in input_slots()
  const T* base = nullptr;
  int64_t step = 0;
  int64_t to_imaginary = 0;  // for slots
  int64_t block_step = 0;
  Lookahead<T> ahead;
};

// Where its last pass writes. With no base, they stay in output_slots().
template <class T>
struct LaneTarget {
  T* base = nullptr;
  int64_t step = 0;
  T scale = 1;
  int64_t to_imaginary = 0;  // for planes, which cannot be scaled; 0 for interleaved values
  int64_t block_step = 0;
  Lookahead<T> ahead;
};

// A transform in every lane at once: decimation in time, in place in a block of slots. A slot is
// whole cache lines or near it, so the digit reversal is only a table of places.
template <class T>
class LaneTransform {
 public:
  LaneTransform(const LanePlan& plan, bool inverse);

  int length() const { return length_; }
  int lanes() const { return kernels_->lanes; }
  int64_t slot_size() const { return 2 * lanes(); }
  int work_slots() const { return input_slots_.back() + 1; }
  size_t work_bytes() const { return work_slots() * slot_size() * sizeof(T); }
  size_t bytes() const;

  // The slot of each point before and after, and one more, for a real spectrum's last bin.
  const int32_t* input_slots() const { return input_slots_.data(); }
  const int32_t* output_slots() const { return output_slots_.data(); }

  bool has_one_pass() const { return passes_.size() == 1; }
  bool can_read_interleaved() const { return !passes_.front().prime; }
  bool can_write_interleaved() const { return !passes_.back().prime; }

  // Each block is a transform of its own, with work_bytes() of `work`.
  void run(const LaneSource<T>& source, T* work, const LaneTarget<T>& target, int blocks = 1) const;

 private:
  struct Pass {
    int radix;
    int butterflies;
    int step;                     // slots between a butterfly's points
    std::vector<int32_t> starts;  // the slot of each butterfly's first point
    std::vector<Complex<T>> twiddles;
    std::optional<PrimePass<T>> prime;  // for a radix with no kernel of its own
  };

  Pass make_pass(int radix, int span) const;

  const PassKernels<T>* kernels_;
  int length_;
  bool inverse_;
  std::vector<int32_t> input_slots_;
  std::vector<int32_t> output_slots_;
  std::vector<int32_t> counting_;  // 0, 1, 2, ...
  std::vector<Pass> passes_;
};

}  // namespace planish::cpu::fft
