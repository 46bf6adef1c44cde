#pragma once

#include "cpu/simd.h"

namespace planish::cpu::PLANISH_ISA {

// Joins the lanes in pairs, by a function of two vectors.
template <class V, int Distance = kLanesOf<V> / 2>
PLANISH_INLINE Element<V> fold_lanes(V vector, const auto& join) {
  if constexpr (Distance == 0) {
    return vector[0];
  } else {
    const V swapped = shuffle(vector, vector, [](int lane) { return lane ^ Distance; });
    return fold_lanes<V, Distance / 2>(join(vector, swapped), join);
  }
}

template <class V>
PLANISH_INLINE Element<V> sum_of_lanes(V vector) {
  return fold_lanes(vector, [](V a, V b) __attribute__((always_inline)) { return a + b; });
}

}  // namespace planish::cpu::PLANISH_ISA
