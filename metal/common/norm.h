// The last step of every norm, on a float or on a vector.
#pragma once

#include "common/portable.h"

namespace planish {

// `unit` is a power of two, which is 1 unless the line is so large or small that something would
// overflow or underflow. `centre` is the mean in that unit, rounded, and `shift` makes up for the
// rounding, which matters when the mean is far larger than the deviation.
template <class T>
struct NormFactors {
  T unit;
  T centre;
  T scale;
  T shift;
};

template <class T>
PLANISH_INLINE T normalized(T x, NormFactors<T> factors) {
  return (x * factors.unit - factors.centre) * factors.scale + factors.shift;
}

// The factors of normalized(x) * weight + bias.
template <class T>
PLANISH_INLINE NormFactors<T> weighted(NormFactors<T> factors, T weight, T bias) {
  return {factors.unit, factors.centre, factors.scale * weight, factors.shift * weight + bias};
}

template <class T>
PLANISH_INLINE NormFactors<T> without_unit(NormFactors<T> factors) {
  return {T(1), factors.centre / factors.unit, factors.scale * factors.unit, factors.shift};
}

}  // namespace planish
