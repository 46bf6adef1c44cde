// The way into scratch and out of it, which every method shares.
#pragma once

#include "core/conv.h"
#include "core/memory.h"
#include "cpu/conv/long_sums.h"
#include "cpu/isa.h"

namespace planish::cpu::conv {

using planish::conv::Filter;
using planish::conv::Job;
using planish::conv::Pass;
using planish::conv::Segments;
using planish::conv::Shape;
using planish::conv::Signal;

template <class T>
inline constexpr DType kDTypeOf = sizeof(T) == 4 ? DType::float32 : DType::float64;

// The bytes of some frames of one item, if they are one run.
Lookahead::Run frames_in_memory(const Signal& signal, int64_t item, int64_t first, int64_t count);

// Where a block lies in a signal: its frame i is the signal's frame `start + i * step`.
struct Place {
  int64_t item;
  int64_t channel;
  int64_t start;
  int64_t step = 1;
  bool is_across_items = false;  // the block's channels are one channel of successive items
};

template <class T>
class Stages {
 public:
  explicit Stages(const Job& job) : job_(job), kernels_(cpu::kernels<Kernels<T>>()) {}

  const Kernels<T>& kernels() const { return kernels_; }

  // The filter's bias from `channel` on, or null.
  const T* bias(int64_t channel) const {
    return job_.filter.bias ? job_.filter.bias->template data<T>() + channel : nullptr;
  }

  // Fills `block` with pre(x), padded.
  void load(const Place& place, const Block<T>& block) const;

  // Writes post(block) + residual to y, leaving out frames beyond its ends. Changes `block`.
  void store(const Place& place, const Block<T>& block) const;

  // The same for a channel-fast block that has each phase of each frame of a pass in turn.
  void store_phases(Place place, const Pass& pass, const Block<T>& block) const;

  // The part of x at `place`, if it is what load() would give, in this order.
  std::optional<Block<T>> input_in_place(const Place& place, int64_t channels, int64_t frames,
                                         bool channels_fastest = false) const;

  // The part of y at `place`, if a kernel can write its sums there in place of a block with this
  // order. store() then has nothing to move.
  std::optional<Block<T>> result_in_place(const Place& place, int64_t channels, int64_t frames,
                                          bool channels_fastest) const;

  // The residual at `place`, if `sums` lies in y, the two have the same strides, and store()
  // would begin by adding it. Else null.
  const T* residual_in_place(const Place& place, const Block<T>& sums) const;

 private:
  // Any signal of x's or y's shape, padded as x is. The zeros of the padding are `zero`.
  void fetch(const Signal& signal, const Place& place, const Block<T>& block, T zero = 0) const;
  void apply(const planish::conv::Pointwise& step, const Place& place, const Block<T>& block) const;
  void activate(const planish::conv::FusedActivation& activation, const Place& place,
                const Block<T>& block, const T* source = nullptr) const;

  const Job& job_;
  const Kernels<T>& kernels_;
};

// Rows a multiple of 1 KiB apart would share a few sets of the first-level cache.
template <class T>
int64_t spread_pitch(int64_t values) {
  return values * sizeof(T) % 1024 == 0 ? values + 64 / sizeof(T) : values;
}

// Scratch that kernels may read past the end of.
template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count) : scratch_(count * sizeof(T) + kOverreadBytes) {
    std::fill_n(data() + count, kOverreadBytes / sizeof(T), T{});
  }

  T* data() const { return scratch_.as<T>(); }

 private:
  Scratch scratch_;
};

}  // namespace planish::cpu::conv
