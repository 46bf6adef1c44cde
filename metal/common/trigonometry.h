// Trigonometric functions and their inverses, within 4 ulp, for a float or a vector.
#pragma once

#include "common/series.h"

namespace planish {
namespace elementary {

// angle - half_turns * pi
template <class T>
PLANISH_INLINE T reduce_angle(T angle, T half_turns) {
  const T first = fused(half_turns, every_lane<T>(-SeriesOf<T>::pi()), angle);
  const T second = fused(half_turns, every_lane<T>(-SeriesOf<T>::pi_second()), first);
  return second - half_turns * SeriesOf<T>::pi_third();
}

// The sign bit, set if `shifted`, a sum with rounder(), holds an odd number.
template <class T>
PLANISH_INLINE BitsOf<T> sign_if_odd(T shifted) {
  return to_bits(shifted) << int(8 * sizeof(WordOf<T>) - 1);
}

template <class T>
PLANISH_INLINE T sin_reduced(T r, BitsOf<T> sign) {
  const T z = r * r;
  const T sine = r * z * SeriesOf<T>::sin(z) + r;
  return flip_sign(at_most(at_least(sine, -1), 1), sign);
}

template <class T>
PLANISH_INLINE T sin(T x) {
  const T angle = magnitude_of(x);
  const T shifted = angle * SeriesOf<T>::inverse_pi() + rounder<T>();
  const T r = reduce_angle(angle, shifted - rounder<T>());
  const T result = sin_reduced(r, sign_if_odd(shifted) ^ sign_of(x));
  const auto is_far = angle > SeriesOf<T>::angle_limit();
  return Lanes<T>::any_lane(is_far) ? choose(is_far, Lanes<T>::slow_sin(x), result) : result;
}

// Its period is pi, so it needs no sign.
template <class T>
PLANISH_INLINE T sin_squared(T x) {
  const T r = reduce_angle(x, nearest_integer(x * SeriesOf<T>::inverse_pi()));
  const T z = r * r;
  T sine = r * z * SeriesOf<T>::sin(z) + r;
  const auto is_far = magnitude_of(x) > SeriesOf<T>::angle_limit();
  if (Lanes<T>::any_lane(is_far)) sine = choose(is_far, Lanes<T>::slow_sin(x), sine);
  return sine * sine;
}

template <class T>
PLANISH_INLINE T cos(T x) {
  const T angle = magnitude_of(x);
  const T shifted = (angle * SeriesOf<T>::inverse_pi() + 0.5f) + rounder<T>();
  const T r = reduce_angle(angle, shifted - rounder<T>() - 0.5f);
  const T result = choose(x == 0.0f, every_lane<T>(1), sin_reduced(r, sign_if_odd(shifted)));
  const auto is_far = angle > SeriesOf<T>::angle_limit();
  return Lanes<T>::any_lane(is_far) ? choose(is_far, Lanes<T>::slow_cos(x), result) : result;
}

template <class T>
PLANISH_INLINE T tan(T x) {
  constexpr ScalarOf<T> to_halves = rounder<T>() / 2;
  const T angle = magnitude_of(x);
  const T shifted = angle * SeriesOf<T>::inverse_pi() + to_halves;
  const T r = reduce_angle(angle, shifted - to_halves);
  const T z = r * r;
  const T r_cot_r = z * SeriesOf<T>::cot(z) + 1.0f;
  const BitsOf<T> odd_sign = sign_if_odd(shifted);
  const auto is_even = odd_sign == WordOf<T>(0);
  const T ratio = choose(is_even, r, r_cot_r) / choose(is_even, r_cot_r, r);
  const T result = flip_sign(ratio, odd_sign ^ sign_of(x));
  const auto is_far = angle > SeriesOf<T>::angle_limit();
  return Lanes<T>::any_lane(is_far) ? choose(is_far, Lanes<T>::slow_tan(x), result) : result;
}

// asin(a) for a <= 1/2. Above that, acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
template <class T>
PLANISH_INLINE T folded_asin(T a) {
  const T z = lesser(a * a, 0.5f - a * 0.5f);
  const T s = choose(a > 0.5f, Lanes<T>::sqrt(z), a);
  return s * z * SeriesOf<T>::asin(z) + s;
}

template <class T>
PLANISH_INLINE T asin(T x) {
  const T a = magnitude_of(x);
  const T folded = folded_asin(a);
  return flip_sign(choose(a > 0.5f, SeriesOf<T>::pi() / 2 - folded * 2.0f, folded), sign_of(x));
}

template <class T>
PLANISH_INLINE T acos(T x) {
  const T a = magnitude_of(x);
  const T folded = flip_sign(folded_asin(a), sign_of(x));
  const T start = choose(x < 0.0f, every_lane<T>(SeriesOf<T>::pi()), T{});
  return choose(a > 0.5f, folded * 2.0f + start, SeriesOf<T>::pi() / 2 - folded);
}

// The angle, in the first quadrant, whose tangent is `slope`, or its reciprocal where `is_steep`.
template <class T, class Mask>
PLANISH_INLINE T angle_of_slope(T slope, Mask is_steep) {
  const T z = slope * slope;
  const T angle = slope * z * SeriesOf<T>::atan(z) + slope;
  return choose(is_steep, SeriesOf<T>::pi() / 2 - angle, angle);
}

template <class T>
PLANISH_INLINE T atan(T x) {
  const T a = magnitude_of(x);
  const auto is_steep = a > 1.0f;
  return flip_sign(angle_of_slope(choose(is_steep, 1.0f / a, a), is_steep), sign_of(x));
}

template <class T>
PLANISH_INLINE T atan2(T y, T x) {
  const T rise = magnitude_of(y);
  const T run = magnitude_of(x);
  // The order of the arguments lets a NaN in either one through. Equal sides may be 0 or infinite.
  const T slope = lesser(run, rise) / greater(rise, run);
  T angle = angle_of_slope(slope, rise > run);
  const T diagonal = choose(run == 0.0f, T{}, every_lane<T>(SeriesOf<T>::pi() / 4));
  angle = choose(rise == run, diagonal, angle);
  return flip_sign(choose(sign_of(x) == WordOf<T>(0), angle, SeriesOf<T>::pi() - angle),
                   sign_of(y));
}

}  // namespace elementary
}  // namespace planish
