// Rearranges a group's points among its threads, through threadgroup memory.
#pragma once

#include "fft/constants.h"

namespace planish {
namespace fft_pass {

// Which point each slot is exchanged as.
enum Order : uint {
  kInOrder,
  kUpperHalf,  // in order, but only slots that may hold the mirror image of a lower one
  kMirrored,   // as those images, and only slots that may hold the lower half
  kPermuted,   // Rader's: powers[point] - 1
  kRestored,   // and back: powers[-point] - 1
};

// One side of an exchange.
struct Side {
  Arrangement arrangement;
  Order order;
};

struct Exchange {
  threadgroup float2* shared;
  device const uint* powers;
  uint half_length;
  uint thread_index;
};

// One use of threadgroup memory. Unless kRounds is 0, it moves one part of some of the points.
struct Round {
  Cells cells;
  uint number;
  bool imaginary;
};

PLANISH_INLINE void group_barrier() {
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
}

// Whether any thread exchanges point k of its butterfly.
PLANISH_INLINE bool is_exchanged(Side side, uint turn, uint k) {
  const uint lowest = lowest_point(side.arrangement, turn, k);
  if (side.order == kMirrored) return 2 * lowest <= kPoints;
  if (side.order != kUpperHalf || has(kOptions, kFilter)) return true;
  return 2 * (lowest + kThreadsPerLine) >= kPoints;
}

// A point with no image to take gets some other point of the upper half.
PLANISH_INLINE uint reordered(Exchange exchange, Order order, uint point) {
  if (order == kPermuted) return exchange.powers[point] - 1;
  if (order == kRestored) return exchange.powers[kPoints - point] - 1;
  const int length = int(has(kOptions, kFilter) ? exchange.half_length : kPoints);
  const int mirror = length - int(point) - (has(kOptions, kPaired) ? 1 : 0);
  return uint(metal::clamp(mirror, (length - 1) / 2, length - 1));
}

struct Cell {
  int index;
  bool is_in_round;
};

// In order, an index is a part that a thread works out once for the butterfly, and a constant.
PLANISH_INLINE Cell cell_of(Exchange exchange, Side side, Round round, Place place, uint k) {
  const Cells cells = round.cells;
  const uint start = round.number * cells.in_round;
  const uint offset = k * side.arrangement.span;
  if (side.order > kUpperHalf) {
    const uint line =
        side.order == kMirrored && has(kOptions, kPaired) ? place.line ^ 1 : place.line;
    const uint point = reordered(exchange, side.order, place.point + offset) - start;
    return {int(shape().cell(cells, line, point)), kRounds <= 1 || point < cells.in_round};
  }

  const bool is_by_slot = shape().spans_line(side.arrangement);
  const uint first = shape().cell(
      cells, place.line, is_by_slot || kRounds <= 1 ? place.point : place.point % cells.in_round);
  const uint added = shape().cell(cells, 0, offset % cells.in_round);
  const uint mixed =
      cells.swizzle == 0 ? 0 : added % 32;  // the two set different bits before their XOR
  return {int(first ^ mixed) + int(added - mixed), !is_by_slot || offset - start < cells.in_round};
}

// Whether the whole butterfly is.
PLANISH_INLINE bool is_in_other_round(Arrangement held, Place place, Round round) {
  return kRounds > 1 && !shape().spans_line(held) &&
         place.point / round.cells.in_round != round.number;
}

PLANISH_INLINE void write_round(Exchange exchange, thread const Registers& held, Side side,
                                Round round) {
  const Arrangement arrangement = side.arrangement;
  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(arrangement); ++turn) {
    const Place place = shape().place(arrangement, exchange.thread_index, turn);
    if (!place.exists || is_in_other_round(arrangement, place, round)) continue;
    PLANISH_UNROLL
    for (uint k = 0; k < arrangement.radix; ++k) {
      const Cell cell = cell_of(exchange, side, round, place, k);
      const Point value = held.at[turn * arrangement.radix + k];
      if (!cell.is_in_round || !is_exchanged(side, turn, k)) continue;
      if (kRounds == 0) {
        exchange.shared[cell.index] = float2(value.re, value.im);
      } else {
        ((threadgroup float*)exchange.shared)[cell.index] = round.imaginary ? value.im : value.re;
      }
    }
  }
}

PLANISH_INLINE void read_round(Exchange exchange, thread Registers& moved, Side side, Round round) {
  const Arrangement arrangement = side.arrangement;
  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(arrangement); ++turn) {
    const Place place = shape().place(arrangement, exchange.thread_index, turn);
    if (is_in_other_round(arrangement, place, round)) continue;
    PLANISH_UNROLL
    for (uint k = 0; k < arrangement.radix; ++k) {
      if (!is_exchanged(side, turn, k)) continue;
      const Cell cell = cell_of(exchange, side, round, place, k);
      thread Point& value = moved.at[turn * arrangement.radix + k];
      if (!cell.is_in_round) continue;
      if (kRounds == 0) {
        value = to_point(exchange.shared[cell.index]);
      } else {
        (round.imaginary ? value.im : value.re) = ((threadgroup float*)exchange.shared)[cell.index];
      }
    }
  }
}

PLANISH_INLINE_ON_GPU Registers rearrange(Exchange exchange, thread const Registers& held,
                                          Side from, Side to, Cells cells) {
  Registers moved = {};
  PLANISH_UNROLL
  for (uint index = 0; index < (kRounds == 0 ? 1 : 2 * kRounds); ++index) {
    const bool imaginary = index >= kRounds;
    const Round round = {cells, imaginary ? index - kRounds : index, imaginary};
    group_barrier();
    write_round(exchange, held, from, round);
    group_barrier();
    read_round(exchange, moved, to, round);
  }
  return moved;
}

}  // namespace fft_pass
}  // namespace planish
