// One pass of a cascade of second-order sections, as `ops` hands it to a back end.
#pragma once

#include <span>

#include "common/biquad.h"
#include "planish/array.h"

namespace planish::cascade {

// Each line is cut into segments, of which the last may be short. Each segment is filtered by
// itself, from states of its own.
struct Pass {
  std::span<const Biquad<double>> sections;
  const Array& input;   // dense (lines, samples), and not empty
  const Array* output;  // likewise, or null if only the states are wanted
  int64_t segment_length;
  int64_t segments;          // in each line
  std::span<double> states;  // (lines, segments, sections, 2), on the host
  bool wants_states;         // if so, they are replaced by those at each segment's end
};

}  // namespace planish::cascade
