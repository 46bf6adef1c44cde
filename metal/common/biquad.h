// One second-order section, on a pair of floats in a shader or a vector of doubles on the CPU.
#pragma once

#include "common/portable.h"

namespace planish {

// (b0 + b1 / z + b2 / z^2) / (1 + a1 / z + a2 / z^2)
template <class T>
struct Biquad {
  T b0, b1, b2, a1, a2;
};

// Takes one sample, in the transposed direct form II, whose two states are scipy's.
template <class T, class V>
PLANISH_INLINE V filter_sample(Biquad<T> section, V x, PLANISH_THREAD V& first,
                               PLANISH_THREAD V& second) {
  const V y = section.b0 * x + first;
  first = (section.b1 * x + second) - section.a1 * y;
  second = section.b2 * x - section.a2 * y;
  return y;
}

}  // namespace planish
