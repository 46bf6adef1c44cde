// A linear map of a line in which each output is a weighted sum of two inputs.
#pragma once

#include "common/portable.h"

namespace planish {

// Lines are dense.
struct MixArguments {
  int64_t input_offset;
  int64_t output_offset;
  uint32_t inputs;  // in each line
  uint32_t outputs;
  uint32_t threads;
  uint32_t unused;
};

template <class T, class Values, class Places>
PLANISH_INLINE T mixed(Values line, Places places, Values weights, int64_t output) {
  return weights[2 * output] * line[places[2 * output]] +
         weights[2 * output + 1] * line[places[2 * output + 1]];
}

}  // namespace planish
