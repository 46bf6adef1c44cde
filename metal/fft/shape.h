// Where the points of a pass are, in registers and in threadgroup memory. The shader folds all this
// into constants, and the planner costs it.
#pragma once

#include "fft/arguments.h"

namespace planish {
namespace fft_pass {

// How points are shared among threads: each holds some butterflies, of `radix` points `span` apart.
struct Distribution {
  uint32_t radix;
  uint32_t span;
  bool across;
  bool flat;  // a thread has the same point of several lines; `points` divides the group's threads
};

// A butterfly. One that does not exist stands on one that does, so that only writes need a test.
struct Place {
  uint32_t line;   // in the group
  uint32_t point;  // its first
  uint32_t bin;    // that, modulo the span
  bool exists;
};

// How one exchange lays its points out.
struct SharedLayout {
  uint32_t gap_period;  // an index is left out after this many, unless 0
  uint32_t swizzle;
  uint32_t in_round;  // how many of each line's points go in one round
};

struct Shape {
  uint32_t points;
  uint32_t row_points;  // fewer, if a line is a matrix whose rows and columns are transformed
  uint32_t radices;     // kRadixBits each, the first lowest
  uint32_t stages;
  uint32_t threads_per_line;
  uint32_t lines;  // in a group
  // If the group's points do not fit in threadgroup memory, their real parts are exchanged in this
  // many rounds, and then their imaginary parts. Otherwise it is 0.
  uint32_t rounds;
  // These spread accesses over the banks. A group that is a power of two may have no room for
  // padding, so its indices are XORed with themselves shifted down by `swizzle`, unless that is 0.
  uint32_t line_pitch;
  uint32_t swizzle;
  uint32_t options;
  uint32_t load_options;
  uint32_t store_options;

  PLANISH_INLINE uint32_t threads() const { return threads_per_line * lines; }

  // A filtered pass runs its stages again, backwards, so that the middle needs no exchange.
  PLANISH_INLINE uint32_t steps() const { return has(options, kFilter) ? 2 * stages : stages; }

  PLANISH_INLINE uint32_t radix(uint32_t step) const {
    const uint32_t stage = step < stages ? step : 2 * stages - 1 - step;
    return (radices >> (kRadixBits * stage)) % (1u << kRadixBits);
  }

  // The product of the radices before `step`, in its own transform.
  PLANISH_INLINE uint32_t span(uint32_t step) const {
    const uint32_t stage = step < stages ? step : step - stages;
    return (stage > 0 ? radix(step - 1) : 1) * (stage > 1 ? radix(step - 2) : 1) *
           (stage > 2 ? radix(step - 3) : 1) * (stage > 3 ? radix(step - 4) : 1);
  }

  PLANISH_INLINE bool has_twiddles(uint32_t step) const {
    return span(step) != 1 && span(step) != row_points;
  }

  PLANISH_INLINE bool is_across(uint32_t step) const {
    return has(step + 1 == steps() ? store_options : load_options, kAcross);
  }

  PLANISH_INLINE Distribution before(uint32_t step) const {
    const uint32_t length = span(step) < row_points ? row_points : points;
    return {radix(step), length / radix(step), is_across(step), false};
  }

  PLANISH_INLINE Distribution after(uint32_t step) const {
    return {radix(step), span(step), is_across(step), false};
  }

  PLANISH_INLINE Distribution flat() const { return {1, points, false, true}; }

  PLANISH_INLINE bool spans_line(Distribution held) const {
    return held.radix * held.span == points;
  }

  // In each thread.
  PLANISH_INLINE uint32_t butterflies(Distribution held) const {
    return (points / held.radix + threads_per_line - 1) / threads_per_line;
  }

  PLANISH_INLINE Place place(Distribution held, uint32_t thread_index, uint32_t b) const {
    const uint32_t in_line = points / held.radix;
    const bool all_exist = (b + 1) * threads_per_line <= in_line;
    if (held.flat) {
      const uint32_t line = thread_index % threads() / points + b * (threads() / points);
      const bool exists = all_exist || line < lines;
      return {exists ? line : lines - 1, thread_index % points, 0, exists};
    }
    const uint32_t line = (held.across ? thread_index : thread_index / threads_per_line) % lines;
    const uint32_t first = (held.across ? thread_index / lines : thread_index) % threads_per_line;
    const uint32_t wanted = first + b * threads_per_line;
    const bool exists = all_exist || wanted < in_line;
    const uint32_t index = exists ? wanted : in_line - 1;
    const uint32_t passed = spans_line(held) ? 0 : index / held.span * held.span;
    return {line, index + passed * (held.radix - 1), index - passed, exists};
  }

  // The lowest that any thread holds as point k of its butterfly b: that of thread 0.
  PLANISH_INLINE uint32_t lowest_point(Distribution held, uint32_t b, uint32_t k) const {
    return held.flat ? 0 : place(held, 0, b).point + k * held.span;
  }

  // Whether a whole butterfly is exchanged in another round.
  PLANISH_INLINE bool skips(Distribution held, Place at, SharedLayout used, uint32_t round) const {
    return rounds > 1 && !spans_line(held) && at.point / used.in_round != round;
  }

  // As wide as a point, or as a part.
  PLANISH_INLINE uint32_t banks() const { return rounds == 0 ? 16 : 32; }

  PLANISH_INLINE bool is_power_of_two() const {
    return (points * lines & (points * lines - 1)) == 0;
  }

  // For an exchange to or from `held`. Rounds take whole slots of that, or else whole rows, and so
  // whole butterflies of any other distribution. That saves a test for each point.
  PLANISH_INLINE SharedLayout layout(Distribution held) const {
    const uint32_t unit = spans_line(held) ? held.span : row_points;
    return {0, swizzle, rounds > 1 ? (points / unit + rounds - 1) / rounds * unit : points};
  }

  // The first stage of a transform writes with a stride of its radix. If that is even, the exchange
  // after it leaves a gap after each butterfly. Later stages may write runs that need no swizzle.
  PLANISH_INLINE SharedLayout layout_before(uint32_t step) const {
    const bool has_gaps = span(step - 1) == 1 && radix(step - 1) % 2 == 0 && !is_power_of_two();
    const bool across = has(options, kPointMajor);
    const uint32_t run = span(step - 1) < threads_per_line ? span(step - 1) : threads_per_line;
    const bool is_in_runs = is_across(step - 1) == across && is_across(step) == across &&
                            run * (across ? lines : 1) >= banks() && row_points == points;
    return {has_gaps ? radix(step - 1) : 0, is_in_runs ? 0 : swizzle,
            layout(before(step)).in_round};
  }

  // `point` counts from the start of its round.
  PLANISH_INLINE uint32_t shared_index(SharedLayout used, uint32_t line, uint32_t point) const {
    if (!is_power_of_two()) {
      return line * line_pitch + point + (used.gap_period == 0 ? 0 : point / used.gap_period);
    }
    const uint32_t index =
        has(options, kPointMajor) ? point * lines + line : line * line_pitch + point;
    return used.swizzle == 0 ? index : index ^ ((index >> used.swizzle) % banks());
  }
};

}  // namespace fft_pass
}  // namespace planish
