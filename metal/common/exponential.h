// The exponential and the functions built on it, within 4 ulp, for a float or a vector.
#pragma once

#include "common/series.h"

namespace planish {
namespace elementary {

// x = n ln(2) + rest, with n whole and |rest| <= ln(2) / 2.
template <class T>
struct Octaves {
  T n;
  T rest;
};

template <class T>
PLANISH_INLINE Octaves<T> octaves_of(T x) {
  const T n = nearest_integer(x * SeriesOf<T>::log2_e());
  return {n, x - n * SeriesOf<T>::ln2_head() - n * SeriesOf<T>::ln2_tail()};
}

template <class T>
PLANISH_INLINE T expm1_in_octave(T r) {
  const T z = r * r;
  return z * (r * SeriesOf<T>::exp_odd(z) + SeriesOf<T>::exp_even(z)) + r;
}

template <class T>
PLANISH_INLINE T exp_of_octaves(T n, T r) {
  return Lanes<T>::scale(expm1_in_octave(r) + 1.0f, n);
}

// For |x| of at most twice expm1_limit().
template <class T>
PLANISH_INLINE T expm1_bounded(T x) {
  const Octaves<T> parts = octaves_of(x);
  const T scale = power_of_two(parts.n);
  return scale * expm1_in_octave(parts.rest) + (scale - 1.0f);
}

template <class T>
PLANISH_INLINE T exp(T x) {
  constexpr ScalarOf<T> limit = SeriesOf<T>::exp_limit();
  const Octaves<T> parts = octaves_of(at_most(at_least(x, -limit), limit));
  return exp_of_octaves(parts.n, parts.rest);
}

template <class T>
PLANISH_INLINE T exp2(T x) {
  constexpr ScalarOf<T> limit = SeriesOf<T>::exp_limit() * SeriesOf<T>::log2_e();
  const T bounded = at_most(at_least(x, -limit), limit);
  const T n = nearest_integer(bounded);
  return exp_of_octaves(n, (bounded - n) * SeriesOf<T>::ln2());
}

template <class T>
PLANISH_INLINE T expm1(T x) {
  const T bounded = at_most(at_least(x, -SeriesOf<T>::expm1_limit()), SeriesOf<T>::exp_limit());
  const Octaves<T> parts = octaves_of(bounded);
  const T scaled_one = power_of_two(-at_most(parts.n, 64));
  return with_sign_of(Lanes<T>::scale(expm1_in_octave(parts.rest) + (1.0f - scaled_one), parts.n),
                      x);
}

// (e^|x| + sign * e^-|x|) / 2, from the even and odd parts of e^r: no division, no cancellation
// near zero, and no overflow before the last step.
template <class T>
PLANISH_INLINE T hyperbolic(T x, ScalarOf<T> sign) {
  // Where the result has overflowed, but a quarter of its power of two has not.
  constexpr ScalarOf<T> limit = (Encoding<ScalarOf<T>>::bias() + 2.25f) * SeriesOf<T>::ln2();
  const Octaves<T> parts = octaves_of(at_most(magnitude_of(x), limit));
  const T z = parts.rest * parts.rest;
  const T cosh_less_one = z * SeriesOf<T>::exp_even(z);
  const T sinh = parts.rest * z * SeriesOf<T>::exp_odd(z) + parts.rest;
  const T mirror = power_of_two(at_most(parts.n, 32) * -2.0f, 1);
  const T even_weight = 2.0f + mirror * sign;
  const T odd_weight = 2.0f - mirror * sign;
  const T sum = (even_weight * cosh_less_one + odd_weight * sinh) + even_weight;
  return sum * power_of_two(parts.n, -2);
}

template <class T>
PLANISH_INLINE T sinh(T x) {
  return flip_sign(hyperbolic(x, -1), sign_of(x));
}

template <class T>
PLANISH_INLINE T cosh(T x) {
  return hyperbolic(x, 1);
}

template <class T>
PLANISH_INLINE T tanh(T x) {
  const T grown = expm1_bounded(at_most(magnitude_of(x + x), SeriesOf<T>::expm1_limit()));
  return flip_sign(grown / (grown + 2.0f), sign_of(x));
}

// One formula for the whole line: 1 - e^-y, where y = -log(erfc(|x|)) is nearly a parabola.
template <class T>
PLANISH_INLINE T erf(T x) {
  const T bounded = at_most(magnitude_of(x), SeriesOf<T>::erf_limit());
  return with_sign_of(expm1_bounded(-fused(bounded, SeriesOf<T>::erf(bounded), bounded)), x);
}

}  // namespace elementary
}  // namespace planish
