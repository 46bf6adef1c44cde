// Toom-Cook's minimal filtering on a tile of 8 frames (Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks", 2016). With outputs + taps = 9,
//
//   correlate(frames, weights, "valid") = from_planes(to_planes(frames) * (factors @ weights))
//
// The planes are a polynomial's values at 0, 1, -1, 2, -2, 1/2, -1/2 and infinity. T is a float
// type, and V is T or a vector of it.
#pragma once

#include "common/portable.h"

namespace planish {
namespace toom_cook {

enum Size { kPlanes = 8, kInfinity = kPlanes - 1, kMostOutputs = kPlanes - 1 };

template <class T>
PLANISH_INLINE T point_of(int plane) {
  const T size = plane == 0 ? T(0) : plane < 3 ? T(1) : plane < 5 ? T(2) : T(0.5f);
  return plane % 2 == 0 ? -size : size;
}

// What a tap adds to a plane of the weights. It has the denominator of Lagrange's formula, which
// to_planes leaves out.
template <class T>
PLANISH_INLINE T factor_of(int plane, int tap, int taps) {
  if (plane == kInfinity) return tap == taps - 1 ? T(1) : T(0);
  const T point = point_of<T>(plane);
  T factor = 1;
  for (int other = 0; other < kInfinity; ++other) {
    if (other != plane) factor /= point - point_of<T>(other);
  }
  for (int power = 0; power < tap; ++power) factor *= point;
  return factor;
}

// In place. A plane's coefficients are those of the product of (x - p) over the other points p.
template <class T, class V>
PLANISH_INLINE void to_planes(PLANISH_THREAD V* d) {
  const V even[3] = {d[2] + d[6] - d[4] * T(4.25f), d[6] + d[2] * T(0.25f) - d[4] * T(1.25f),
                     d[6] + d[2] * T(4) - d[4] * T(5)};
  const V odd[3] = {d[1] + d[5] - d[3] * T(4.25f), d[1] * T(0.5f) - d[3] * T(2.5f) + d[5] * T(2),
                    d[1] * T(2) - d[3] * T(2.5f) + d[5] * T(0.5f)};
  d[0] = d[6] - d[0] + (d[2] - d[4]) * T(5.25f);
  d[7] = d[7] - d[1] + (d[3] - d[5]) * T(5.25f);
  PLANISH_UNROLL
  for (int pair = 0; pair < 3; ++pair) {
    d[2 * pair + 1] = even[pair] + odd[pair];
    d[2 * pair + 2] = even[pair] - odd[pair];
  }
}

// In place, into the first `outputs`. Output i weighs each plane by the i-th power of its point,
// and infinity counts only in the last. `bias` is added to each.
template <class T, class V>
PLANISH_INLINE void from_planes(PLANISH_THREAD V* m, int outputs, V bias) {
  const V even[3] = {m[1] + m[2] + bias, m[3] + m[4], m[5] + m[6]};
  const V odd[3] = {m[1] - m[2] + bias, m[3] - m[4], m[5] - m[6]};
  PLANISH_UNROLL
  for (int i = 0; i < kMostOutputs; ++i) {
    const T power = T(1 << i);
    const V sum = i % 2 == 0 ? even[0] + even[1] * power + even[2] * (1 / power)
                             : odd[0] + odd[1] * power + odd[2] * (1 / power);
    m[i] = i == 0 ? sum + m[0] : i == outputs - 1 ? sum + m[kInfinity] : sum;
  }
}

}  // namespace toom_cook
}  // namespace planish
