#pragma once

#include "cpu/simd.h"

namespace planish::cpu::PLANISH_ISA {

template <class V, int Distance = kLanesOf<V> / 2>
PLANISH_INLINE Element<V> sum_of_lanes(V vector) {
  if constexpr (Distance == 0) {
    return vector[0];
  } else {
    const V swapped = shuffle(vector, vector, [](int lane) { return lane ^ Distance; });
    return sum_of_lanes<V, Distance / 2>(vector + swapped);
  }
}

}  // namespace planish::cpu::PLANISH_ISA
