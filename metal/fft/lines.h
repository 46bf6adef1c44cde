// Which line of the operands, and which of its points, each of a thread's butterflies holds.
#pragma once

#include "fft/constants.h"

namespace planish {
namespace fft_pass {

// One of the lines that a pass transforms. One that does not exist reads one that does.
struct Line {
  long input;  // where its signal lies in each operand
  long output;
  int column;        // the index, in that signal, of the first point that it reads
  int first_output;  // and of the first that it writes
  uint frequency;    // of its twiddles
  bool is_twin;      // another line writes the same bins
  bool exists;

  long frame;    // of its clip, in a short-time transform
  bool is_edge;  // it reaches past an end of the clip
  uint tile;     // where its results go in threadgroup memory
};

// Sets which frame the line is, and returns its position along the batch axis. A group that adds
// frames up starts with those before its own that reach into them.
PLANISH_INLINE long take_frame(constant Frames& frames, uint position, thread Line& line) {
  if (has(kFrameOptions, kOverlapAdd)) {
    line.frame = long(position - position / kLines * frames.halo) - long(frames.halo);
    line.exists = line.exists && line.frame >= 0 && line.frame < frames.count;
    return metal::clamp(line.frame, long(0), frames.count - 1);
  }
  line.frame = frames.first + position;
  const long start = frames.start + line.frame * frames.hop;
  line.is_edge =
      has(kFrameOptions, kFramed) && (start < 0 || start + frames.length > frames.samples);
  return position;
}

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

PLANISH_INLINE Line locate(constant Arguments& arguments, uint index) {
  Line line = {};
  line.exists = index < arguments.lines;
  line.tile = index % kLines * arguments.frames.tile_pitch;
  index = metal::min(index, arguments.lines - 1);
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
    const long steps = axis == 0 && kFrameOptions != 0
                           ? take_frame(arguments.frames, position, line)
                           : long(position);
    line.input += steps * arguments.input.strides[axis];
    line.output += steps * arguments.output.strides[axis];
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
  PLANISH_INLINE long times(long step) const { return first * step + k * (stride * step); }
  PLANISH_INLINE Index mirrored_in(int last) const { return {last - first, -stride, k}; }
};

PLANISH_INLINE Index index_of(int value) { return {value, 0, 0}; }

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

struct Thread {
  uint group;
  uint index;
};

PLANISH_INLINE Butterfly butterfly_of(constant Arguments& arguments, Arrangement held, Thread self,
                                      uint turn) {
  const Place place = shape().place(held, self.index, turn);
  const Line line = locate(arguments, self.group * kLines + place.line);
  const int set_aside = has(kOptions, kRader) ? 1 : 0;
  return {line, int(place.point) + set_aside, int(held.span), place.exists && line.exists};
}

// Whether the slot lies past the operand's end in every thread, which saves its work altogether.
PLANISH_INLINE bool is_empty(uint edge_options, Arrangement held, uint turn, uint k) {
  return has(edge_options, kHalfEmpty) && 2 * lowest_point(held, turn, k) >= kPoints;
}

}  // namespace fft_pass
}  // namespace planish
