#pragma once

#include "common/portable.h"

namespace planish {

// The alphas are the LoopNest's second input.
struct ActivateArguments {
  int64_t gains_distance;  // from each channel's alpha to its gain, a multiple of a packet's length
  float gain;              // where alpha is a number
};

}  // namespace planish
