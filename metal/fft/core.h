// Stockham's FFT, on points that stay in the registers of a threadgroup. Each stage is
//
//   x = dft(x.reshape(radix, -1, span) * twiddles[:, None, :], axis=0).swapaxes(0, 1).ravel()
//
// where span is the product of the radices before it. A thread holds the points of a few of a
// stage's butterflies, and threadgroup memory only exchanges them between stages.
//
// `Plan::shape()` gives the transform's Shape, from literals or from function constants.
#pragma once

#include "common/butterflies.h"
#include "fft/shape.h"

namespace planish {
namespace fft_pass {

typedef Complex<float> Point;

PLANISH_INLINE Point to_point(float2 value) { return {value.x, value.y}; }

// Point k of a thread's butterfly b is in slot b * radix + k. Function constants cannot size an
// array, but once loops are specialised and unrolled, the slots that are not in use are gone.
struct Registers {
  Point at[kRegisters];
};

// Which point each slot is exchanged as.
enum Order : uint {
  kInOrder,
  kUpperHalf,  // in order, but only slots that may hold the mirror image of a lower one
  kMirrored,   // as those images, and only slots that may hold the lower half
  kPermuted,   // Rader's: powers[point] - 1
  kRestored,   // and back: powers[-point] - 1
};

// What threads hold before an exchange, or after it.
struct Side {
  Distribution held;
  Order order;
};

// One use of threadgroup memory. Unless the shape has no rounds, it moves one part of some points.
struct Round {
  SharedLayout layout;
  uint number;
  bool imaginary;
};

struct SharedIndex {
  int value;
  bool is_in_round;
};

// Shorter rows of twiddles cost next to nothing to read, since threads share them.
constant constexpr uint kShortestFactoredRow = 16;

PLANISH_INLINE void group_barrier() {
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
}

// Whether any thread exchanges point k of its butterfly b.
PLANISH_INLINE bool is_exchanged(Shape shape, Side side, uint b, uint k) {
  const uint lowest = shape.lowest_point(side.held, b, k);
  if (side.order == kMirrored) return 2 * lowest <= shape.points;
  if (side.order != kUpperHalf || has(shape.options, kFilter)) return true;
  return 2 * (lowest + shape.threads_per_line) >= shape.points;
}

// One thread's part in a transform. All threads of the group make each call together.
template <class Plan>
struct Core {
  threadgroup float2* shared;
  device const float2* twiddles;  // of each stage from span - 1 on, as [k - 1][bin]
  uint thread_index;
  device const uint* powers;  // for Rader's orders
  uint half_length;           // for kMirrored, where the points are a padded convolution's

  // Reading is dearer than multiplying, so most rows of twiddles are made as products of others.
  PLANISH_INLINE void apply_twiddles(thread Registers& points, uint step) const thread {
    const Shape shape = Plan::shape();
    if (!shape.has_twiddles(step)) return;
    const Distribution held = shape.after(step);
    device const float2* table = twiddles + step / shape.stages * shape.points + held.span - 1;
    PLANISH_UNROLL
    for (uint b = 0; b < shape.butterflies(held); ++b) {
      device const float2* column = table + shape.place(held, thread_index, b).bin;
      PLANISH_UNROLL
      for (uint k = 1; k < held.radix; ++k) {
        const uint low = held.span >= kShortestFactoredRow && k > 4 ? k % 4 : 0;
        Point twiddle = to_point(column[(k - low - 1) * held.span]);
        if (low != 0) twiddle = twiddle * to_point(column[(low - 1) * held.span]);
        points.at[b * held.radix + k] = points.at[b * held.radix + k] * twiddle;
      }
    }
  }

  PLANISH_INLINE_ON_GPU Registers exchange(thread const Registers& points, Side from, Side to,
                                           SharedLayout layout) const thread {
    const uint rounds = Plan::shape().rounds;
    Registers moved = {};
    PLANISH_UNROLL
    for (uint index = 0; index < (rounds == 0 ? 1 : 2 * rounds); ++index) {
      const bool imaginary = index >= rounds;
      const Round round = {layout, imaginary ? index - rounds : index, imaginary};
      group_barrier();
      write_round(points, from, round);
      group_barrier();
      read_round(moved, to, round);
    }
    return moved;
  }

  PLANISH_INLINE void exchange_before(thread Registers& points, uint step) const thread {
    const Shape shape = Plan::shape();
    points = exchange(points, {shape.after(step - 1), kInOrder}, {shape.before(step), kInOrder},
                      shape.layout_before(step));
  }

  // A point with no image to take gets some other point of the upper half.
  PLANISH_INLINE uint reordered(Order order, uint point) const thread {
    const Shape shape = Plan::shape();
    if (order == kPermuted) return powers[point] - 1;
    if (order == kRestored) return powers[shape.points - point] - 1;
    const int length = int(has(shape.options, kFilter) ? half_length : shape.points);
    const int mirror = length - int(point) - (has(shape.options, kPaired) ? 1 : 0);
    return uint(metal::clamp(mirror, (length - 1) / 2, length - 1));
  }

  // In order, an index is a part that a thread works out once for the butterfly, and a constant.
  PLANISH_INLINE SharedIndex index_of(Side side, Round round, Place place, uint k) const thread {
    const Shape shape = Plan::shape();
    const SharedLayout layout = round.layout;
    const uint start = round.number * layout.in_round;
    const uint offset = k * side.held.span;
    if (side.order > kUpperHalf) {
      const bool is_in_twin = side.order == kMirrored && has(shape.options, kPaired);
      const uint point = reordered(side.order, place.point + offset) - start;
      return {int(shape.shared_index(layout, is_in_twin ? place.line ^ 1 : place.line, point)),
              shape.rounds <= 1 || point < layout.in_round};
    }

    const bool is_by_slot = shape.spans_line(side.held);
    const uint point =
        is_by_slot || shape.rounds <= 1 ? place.point : place.point % layout.in_round;
    const uint first = shape.shared_index(layout, place.line, point);
    const uint added = shape.shared_index(layout, 0, offset % layout.in_round);
    // The two set different bits before their XOR.
    const uint mixed = layout.swizzle == 0 ? 0 : added % 32;
    return {int(first ^ mixed) + int(added - mixed),
            !is_by_slot || offset - start < layout.in_round};
  }

  PLANISH_INLINE void write_round(thread const Registers& points, Side side,
                                  Round round) const thread {
    const Shape shape = Plan::shape();
    PLANISH_UNROLL
    for (uint b = 0; b < shape.butterflies(side.held); ++b) {
      const Place place = shape.place(side.held, thread_index, b);
      if (!place.exists || shape.skips(side.held, place, round.layout, round.number)) continue;
      PLANISH_UNROLL
      for (uint k = 0; k < side.held.radix; ++k) {
        const SharedIndex index = index_of(side, round, place, k);
        const Point value = points.at[b * side.held.radix + k];
        if (!index.is_in_round || !is_exchanged(shape, side, b, k)) continue;
        if (shape.rounds == 0) {
          shared[index.value] = float2(value.re, value.im);
        } else {
          ((threadgroup float*)shared)[index.value] = round.imaginary ? value.im : value.re;
        }
      }
    }
  }

  PLANISH_INLINE void read_round(thread Registers& points, Side side, Round round) const thread {
    const Shape shape = Plan::shape();
    PLANISH_UNROLL
    for (uint b = 0; b < shape.butterflies(side.held); ++b) {
      const Place place = shape.place(side.held, thread_index, b);
      if (shape.skips(side.held, place, round.layout, round.number)) continue;
      PLANISH_UNROLL
      for (uint k = 0; k < side.held.radix; ++k) {
        if (!is_exchanged(shape, side, b, k)) continue;
        const SharedIndex index = index_of(side, round, place, k);
        thread Point& value = points.at[b * side.held.radix + k];
        if (!index.is_in_round) continue;
        if (shape.rounds == 0) {
          value = to_point(shared[index.value]);
        } else {
          (round.imaginary ? value.im : value.re) = ((threadgroup float*)shared)[index.value];
        }
      }
    }
  }
};

}  // namespace fft_pass
}  // namespace planish
