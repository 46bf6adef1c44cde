// What the choice of a device depends on.
#pragma once

#include <cstdint>

namespace planish {

// A set of families of shaders. Each has a known-answer test of its own.
using Families = uint8_t;
inline constexpr Families kElementFamily = 1;  // which also stages the operands of the others
inline constexpr Families kFftFamily = 2;
inline constexpr Families kShortTimeFamily = 4;
inline constexpr Families kConvFamily = 8;
inline constexpr Families kNormFamily = 16;
inline constexpr Families kEveryFamily = 31;

struct Workload {
  // Estimated for one core. Left at 0, the call is never moved to a GPU unasked.
  double cpu_nanoseconds = 0;
  bool double_precision = false;
  // Of the operands and the result together.
  double bytes = 0;
  Families families = kEveryFamily;
};

}  // namespace planish
