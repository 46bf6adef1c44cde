// Logarithms and pow, within 4 ulp, for a float or a vector.
#pragma once

#include "common/exponential.h"

namespace planish {
namespace elementary {

// x = 2^exponent (1 + fraction), with 1 + fraction within a factor of sqrt(2) of 1.
template <class T>
struct Binade {
  T exponent;
  T fraction;
};

template <class T>
PLANISH_INLINE Binade<T> binade_of_normal(T x) {
  using Layout = Encoding<ScalarOf<T>>;
  constexpr WordOf<T> mantissa_mask = (WordOf<T>(1) << Layout::mantissa_bits()) - 1;
  constexpr WordOf<T> root_half =
      exponent_bits<T>(-1) + (WordOf<T>(0x3504f3) << (Layout::mantissa_bits() - 23));
  const BitsOf<T> carried = to_bits(x) + (exponent_bits<T>(0) - root_half);
  const BitsOf<T> biased = carried >> Layout::mantissa_bits();
  const T exponent = from_bits<T>(biased | to_bits(every_lane<T>(rounder<T>())));
  return {exponent - (rounder<T>() + Layout::bias()),
          from_bits<T>((carried & mantissa_mask) + root_half) - 1.0f};
}

// For 0, infinity, NaN and negative numbers, the exponent is the logarithm.
template <class T>
PLANISH_INLINE Binade<T> binade_of(T x) {
  constexpr int top = Encoding<ScalarOf<T>>::bias();
  constexpr WordOf<T> smallest = exponent_bits<T>(1 - top);
  constexpr WordOf<T> normal_count = exponent_bits<T>(top + 1) - smallest;
  if (!Lanes<T>::any_lane(to_bits(x) - smallest >= normal_count)) return binade_of_normal(x);

  const auto is_tiny = x < two_to_the<T>(1 - top);
  const Binade<T> parts = binade_of_normal(choose(is_tiny, x * two_to_the<T>(64), x));
  T exponent = choose(is_tiny, parts.exponent - 64.0f, parts.exponent);
  exponent = choose(x < infinity<T>(), exponent, x);
  exponent = choose(x < 0.0f, not_a_number<T>(), exponent);
  return {choose(x == 0.0f, -infinity<T>(), exponent), parts.fraction};
}

// log(1 + f) = 2 atanh(s) for s = f / (2 + f). Writing 2 s as f - s f hides the rounding of s.
template <class T>
PLANISH_INLINE T log1p_in_binade(T f) {
  const T s = quotient(f, f + 2.0f);
  const T z = s * s;
  return f - s * (f - z * SeriesOf<T>::log(z));
}

template <class T>
PLANISH_INLINE T log(T x) {
  const Binade<T> parts = binade_of(x);
  return parts.exponent * SeriesOf<T>::ln2() + log1p_in_binade(parts.fraction);
}

template <class T>
PLANISH_INLINE T log2(T x) {
  const Binade<T> parts = binade_of(x);
  return log1p_in_binade(parts.fraction) * SeriesOf<T>::log2_e() + parts.exponent;
}

template <class T>
PLANISH_INLINE T log1p(T x) {
  const T sum = x + 1.0f;
  const Binade<T> parts = binade_of(sum);
  const T lost = (x - (sum - 1.0f)) * power_of_two(-parts.exponent);
  const T fraction =
      choose(magnitude_of(parts.exponent) < 64.0f, parts.fraction + lost, parts.fraction);
  return with_sign_of(parts.exponent * SeriesOf<T>::ln2() + log1p_in_binade(fraction), x);
}

// A number as the sum of two, for about twice the precision.
template <class T>
struct Sum {
  T head;
  T tail;
};

// pow multiplies the logarithm's error by up to exp_limit(), so the two leading terms of the
// series keep what rounding takes from them.
template <class T>
PLANISH_INLINE Sum<T> fine_log(T x) {
  using Constants = SeriesOf<T>;
  const Binade<T> parts = binade_of(x);
  const T f = parts.fraction;
  const T s = quotient(f, f + 2.0f);
  const T linear = s + s;
  const T remainder = fused(-s, f, f - linear);

  const T square = s * s;
  const T cube = square * s;

  const T two_thirds = every_lane<T>(Constants::two_thirds());
  const T leading = fused(cube, two_thirds, linear);

  T tail = fused(cube, two_thirds, linear - leading);
  if (sizeof(ScalarOf<T>) == 8) {  // in float32 the cube's own rounding costs under 2 ulp
    tail = tail + (fused(s, s, -square) * s + fused(square, s, -cube)) * two_thirds;
  }
  tail = tail + remainder * ((1.0f - s) + (square - cube)) + parts.exponent * Constants::ln2_tail();
  tail = tail + cube * (square * Constants::fine_log(square) + Constants::two_thirds_tail());

  const T whole = parts.exponent * Constants::ln2_head();
  const T head = whole + leading;
  return {head, (whole - head) + leading + tail};
}

template <class T>
PLANISH_INLINE T round_magnitude(T value) {
  const T first_without_fraction = two_to_the<T>(Encoding<ScalarOf<T>>::mantissa_bits());
  const T rounded = (value + first_without_fraction) - first_without_fraction;
  return choose(value < first_without_fraction, rounded, value);
}

// C's rules for all but a positive x with a result in range. `power` is |x|^y where that is in
// range, and `estimate` is about its logarithm.
template <class T>
PLANISH_INLINE T pow_special_cases(T x, T y, T power, T estimate) {
  const T one = every_lane<T>(1);
  const T base = magnitude_of(x);
  const T count = magnitude_of(y);
  power = choose(estimate > SeriesOf<T>::exp_limit(), infinity<T>(), power);
  power = choose(estimate < -SeriesOf<T>::exp_limit(), T{}, power);
  power = choose(base == one, one, power);

  const T halved = count * 0.5f;
  const T whole_power =
      choose(round_magnitude(halved) == halved, power, flip_sign(power, sign_of(x)));
  const T finite_x = choose(base == infinity<T>(), base, x);
  const T other_power = choose(finite_x < 0.0f, not_a_number<T>(), power);
  return choose(y == 0.0f, one, choose(round_magnitude(count) == count, whole_power, other_power));
}

// pow(x, 1/2), which differs from the square root at -0 and at -infinity.
template <class T>
PLANISH_INLINE T root(T x) {
  return choose(x == -infinity<T>(), infinity<T>(), magnitude_of(Lanes<T>::sqrt(x)));
}

template <class T>
PLANISH_INLINE T pow(T x, T y) {
  using Constants = SeriesOf<T>;
  const Sum<T> logarithm = fine_log(magnitude_of(x));
  const T n = nearest_integer(y * (logarithm.head + logarithm.tail) * Constants::log2_e());
  const T r = fused(y, logarithm.head, n * -Constants::ln2_head()) +
              (y * logarithm.tail - n * Constants::ln2_tail());
  const T power = exp_of_octaves(n, r);

  // As bits, NaN and all that has a sign are above any limit.
  const BitsOf<T> reach = to_bits(magnitude_of(n)) | sign_of(x);
  constexpr ScalarOf<T> limit = Constants::exp_limit() * Constants::log2_e() - 1;
  if (!Lanes<T>::any_lane(reach > to_bits(every_lane<T>(limit)))) return power;
  return pow_special_cases(x, y, power, y * logarithm.head);
}

}  // namespace elementary
}  // namespace planish
