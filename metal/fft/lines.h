// Which line of the operands, and which of its points, each of a thread's butterflies holds. With
// the batch as axes (2, 1, 0), the line at `index` of a dispatch is
//
//   position2, position1, position0, column = unravel_index(index, (*batch, columns))
//
// or, with kBatchFirst, has its column before position0.
#pragma once

#include "fft/core.h"

// The fields of Shape.
constant uint kPoints [[function_constant(0)]];
constant uint kRowPoints [[function_constant(1)]];
constant uint kRadices [[function_constant(2)]];
constant uint kStages [[function_constant(3)]];
constant uint kThreadsPerLine [[function_constant(4)]];
constant uint kLines [[function_constant(5)]];
constant uint kRounds [[function_constant(6)]];
constant uint kLinePitch [[function_constant(7)]];
constant uint kSwizzle [[function_constant(8)]];
constant uint kOptions [[function_constant(9)]];
constant uint kLoadOptions [[function_constant(10)]];
constant uint kStoreOptions [[function_constant(11)]];

constant uint kBatchRank [[function_constant(12)]];

namespace planish {
namespace fft_pass {

PLANISH_INLINE Shape shape() {
  return {kPoints, kRowPoints, kRadices, kStages,  kThreadsPerLine, kLines,
          kRounds, kLinePitch, kSwizzle, kOptions, kLoadOptions,    kStoreOptions};
}

// One of the lines that a pass transforms. One that does not exist reads one that does.
struct Line {
  long input;  // where its signal lies in each operand
  long output;
  uint position;     // along the innermost axis of the batch
  uint in_group;     // its number there
  int column;        // the index, in its signal, of the first point that it reads
  int first_output;  // and of the first that it writes
  uint frequency;    // of its twiddles
  bool is_twin;      // another line writes the same bins
  bool exists;
};

// Sets the line's column, and returns the rest of its index.
PLANISH_INLINE uint take_column(constant Arguments& arguments, uint index, thread Line& line) {
  const uint columns = arguments.columns;
  if (!has(kOptions, kPaired)) {
    const uint column = index % columns;
    const uint span = arguments.output_span;
    line.column = int(column);
    line.first_output = int(column + column / span * (arguments.length - 1) * span);
    line.frequency = column % arguments.twiddle_span;
    return index / columns;
  }
  // Column 0 is paired with column `columns`: the same points, whose twiddles shift their bins by
  // one.
  const uint lines = paired_lines(columns);
  const uint pair = index % lines / 2;
  line.frequency = index % 2 == 0 ? pair : columns - pair;
  line.column = pair == 0 ? 0 : int(line.frequency);
  line.first_output = int(line.frequency);
  line.is_twin = index % 2 == 1 && (pair == 0 || 2 * pair == columns);
  return index / lines;
}

inline Line locate(constant Arguments& arguments, uint group, uint in_group) {
  Line line = {};
  line.in_group = in_group;
  const uint first = (arguments.last_group == 0 ? group : arguments.last_group - group) * kLines;
  line.exists = first + in_group < arguments.lines;
  uint index = metal::min(first + in_group, arguments.lines - 1);
  PLANISH_UNROLL
  for (uint axis = 0; axis < kBatchAxes; ++axis) {
    if (has(kOptions, kColumns) && axis == (has(kOptions, kBatchFirst) ? 1 : 0)) {
      index = take_column(arguments, index, line);
    }
    if (axis >= kBatchRank) continue;
    uint position = index;
    if (axis + 1 < kBatchAxes && (axis + 1 < kBatchRank || has(kOptions, kBatchFirst))) {
      position = index % arguments.batch[axis];
      index /= arguments.batch[axis];
    }
    if (axis == 0) line.position = position;
    line.input += position * arguments.input.strides[axis];
    line.output += position * arguments.output.strides[axis];
  }
  return line;
}

// The index of point k of a butterfly. A compiler folds the constant part into addresses only if
// the sum is left until they are 64-bit.
struct Index {
  int first;
  int stride;
  int k;

  PLANISH_INLINE int value() const { return first + k * stride; }
  PLANISH_INLINE bool is_zero() const { return k == 0 && first == 0; }
  PLANISH_INLINE long times(long step) const { return first * step + k * (stride * step); }
  PLANISH_INLINE Index mirrored_in(int last) const { return {last - first, -stride, k}; }
};

struct Butterfly {
  Line line;
  int first_point;
  int span;
  bool exists;

  PLANISH_INLINE Index point(uint k) const { return {first_point, span, int(k)}; }

  // Where the point is in the line's signal, before the pass and after it.
  PLANISH_INLINE Index input(constant Arguments& arguments, uint k) const {
    const int step = has(kOptions, kColumns) ? int(arguments.columns) : 1;
    return {line.column + first_point * step, span * step, int(k)};
  }

  PLANISH_INLINE Index output(constant Arguments& arguments, uint k) const {
    const int step = has(kOptions, kColumns) ? int(arguments.output_span) : 1;
    return {line.first_output + first_point * step, span * step, int(k)};
  }
};

// exp(-2 pi i count * phase / 2^64), to about an ulp, where a table would be as large as the data.
// Whole quadrants are taken out in integers, which leaves an angle within pi/4 for Taylor's series.
inline Point root_of_phase(ulong phase, uint count) {
  const uint fraction = uint((phase * count + 0x80000000u) >> 32);
  const uint quadrants = (fraction + (1u << 29)) >> 30;
  const float angle = float(as_type<int>(fraction - (quadrants << 30))) * 1.46291807927e-9f;
  const float z = angle * angle;

  const float sine_tail = -1.0f / 6 + z * (1.0f / 120 + z * (-1.0f / 5040 + z * (1.0f / 362880)));
  const float cosine_tail =
      1.0f / 24 + z * (-1.0f / 720 + z * (1.0f / 40320 - z * (1.0f / 3628800)));
  Point root = {1.0f + z * (-0.5f + z * cosine_tail), -(angle + angle * z * sine_tail)};
  if (has(quadrants, 1)) root = times_minus_i(root);
  return has(quadrants, 2) ? Point{-root.re, -root.im} : root;
}

// The same, as a product of roots that several points of a butterfly share.
PLANISH_INLINE Point root_at(ulong phase, Index index) {
  const int high = index.k / 4 * 4;
  const Point root = root_of_phase(phase, uint(index.value() - high * index.stride));
  return high == 0 ? root : root * root_of_phase(phase, uint(high * index.stride));
}

}  // namespace fft_pass
}  // namespace planish
