#pragma once

#include "cpu/simd.h"

namespace planish::cpu::PLANISH_ISA {

template <class V>
PLANISH_INLINE Element<V> sum_of_lanes(V vector) {
  if constexpr (constexpr int half = kLanesOf<V> / 2; half > 1) {
    return sum_of_lanes(lanes_from<0, half>(vector, vector) +
                        lanes_from<half, half>(vector, vector));
  } else {
    return vector[0] + vector[1];
  }
}

}  // namespace planish::cpu::PLANISH_ISA
