// What lets one template compute on a float in a shader and on a vector on the CPU.
//
// Such a template uses operators and the functions here, and never branches on a value except
// through any_lane(). cpu/lanes.h specialises Lanes for vectors.
#pragma once

#include "common/portable.h"

namespace planish {

// The bit layout of float or double.
template <class Scalar>
struct Encoding;

template <>
struct Encoding<float> {
  using Word = uint32_t;
  static constexpr int mantissa_bits() { return 23; }
  static constexpr int bias() { return 127; }
};

template <class T>
struct Lanes;

template <class T>
using ScalarOf = typename Lanes<T>::Scalar;

// Unsigned integers, as many and as wide as the lanes of T.
template <class T>
using BitsOf = typename Lanes<T>::Bits;

template <class T>
using WordOf = typename Encoding<ScalarOf<T>>::Word;

template <class T>
PLANISH_INLINE T every_lane(ScalarOf<T> value) {
  return value - T{};  // unlike a sum, keeps the sign of -0
}

template <class T>
PLANISH_INLINE BitsOf<T> to_bits(T value) {
  return Lanes<T>::to_bits(value);
}

template <class T>
PLANISH_INLINE T from_bits(BitsOf<T> bits) {
  return Lanes<T>::from_bits(bits);
}

template <class Mask, class T>
PLANISH_INLINE T choose(Mask mask, T if_true, T if_false) {
  return mask ? if_true : if_false;
}

template <class T>
PLANISH_INLINE auto is_nan(T value) -> decltype(value < T{}) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// These two give `b` if either is NaN.
template <class T>
PLANISH_INLINE T lesser(T a, T b) {
  return Lanes<T>::lesser(a, b);
}

template <class T>
PLANISH_INLINE T greater(T a, T b) {
  return Lanes<T>::greater(a, b);
}

// NaN stays NaN.
template <class T>
PLANISH_INLINE T at_most(T value, ScalarOf<T> limit) {
  return lesser(every_lane<T>(limit), value);
}

template <class T>
PLANISH_INLINE T at_least(T value, ScalarOf<T> limit) {
  return greater(every_lane<T>(limit), value);
}

// a * b + c with an exact product. Where that does not matter, write the operators.
template <class T>
PLANISH_INLINE T fused(T a, T b, T c) {
  return Lanes<T>::fused(a, b, c);
}

// a / b, for a normal b under 2^126. On a GPU it may be off by 2.5 ulp, and takes a fifth as long.
template <class T>
PLANISH_INLINE T quotient(T a, T b) {
#ifdef __METAL_VERSION__
  return metal::fast::divide(a, b);
#else
  return a / b;
#endif
}

template <class T>
constexpr WordOf<T> sign_mask() {
  return WordOf<T>(1) << (8 * sizeof(WordOf<T>) - 1);
}

// The bits of 2^exponent, for a normal number; one past the top exponent gives infinity.
template <class T>
constexpr WordOf<T> exponent_bits(int exponent) {
  using Layout = Encoding<ScalarOf<T>>;
  return WordOf<T>(exponent + Layout::bias()) << Layout::mantissa_bits();
}

template <class T>
PLANISH_INLINE T two_to_the(int exponent) {
  return from_bits<T>(BitsOf<T>{} + exponent_bits<T>(exponent));
}

template <class T>
PLANISH_INLINE T infinity() {
  return two_to_the<T>(Encoding<ScalarOf<T>>::bias() + 1);
}

template <class T>
PLANISH_INLINE T not_a_number() {
  return from_bits<T>(to_bits(infinity<T>()) | (to_bits(infinity<T>()) >> 1));
}

template <class T>
PLANISH_INLINE BitsOf<T> sign_of(T value) {
  return to_bits(value) & sign_mask<T>();
}

template <class T>
PLANISH_INLINE T magnitude_of(T value) {
  return from_bits<T>(to_bits(value) & (sign_mask<T>() - 1));
}

template <class T>
PLANISH_INLINE T flip_sign(T value, BitsOf<T> sign) {
  return from_bits<T>(to_bits(value) ^ sign);
}

template <class T>
PLANISH_INLINE T with_sign_of(T value, T signed_value) {
  return from_bits<T>((to_bits(value) & (sign_mask<T>() - 1)) | sign_of(signed_value));
}

// Adding this to a number of modest size rounds it to an integer, which lands in the low bits.
template <class T>
constexpr ScalarOf<T> rounder() {
  return ScalarOf<T>(WordOf<T>(3) << (Encoding<ScalarOf<T>>::mantissa_bits() - 1));
}

template <class T>
PLANISH_INLINE T nearest_integer(T value) {
  return (value + rounder<T>()) - rounder<T>();
}

// 2^(n + offset) for a whole n, where that is a normal number.
template <class T>
PLANISH_INLINE T power_of_two(T n, int offset = 0) {
  using Layout = Encoding<ScalarOf<T>>;
  return from_bits<T>(to_bits(n + (rounder<T>() + ScalarOf<T>(Layout::bias() + offset)))
                      << Layout::mantissa_bits());
}

// value * 2^n for a whole n of up to twice that size, so that it may overflow or be subnormal.
template <class T>
PLANISH_INLINE T scale_in_two_steps(T value, T n) {
  using Layout = Encoding<ScalarOf<T>>;
  const BitsOf<T> both = to_bits(n + (rounder<T>() + 2 * Layout::bias()));
  const BitsOf<T> first = both >> 1;
  return value * from_bits<T>(first << Layout::mantissa_bits()) *
         from_bits<T>((both - first) << Layout::mantissa_bits());
}

#ifdef __METAL_VERSION__

template <>
struct Lanes<float> {
  using Scalar = float;
  using Bits = uint32_t;

  static Bits to_bits(float value) { return as_type<Bits>(value); }
  static float from_bits(Bits bits) { return as_type<float>(bits); }
  static float lesser(float a, float b) { return a < b ? a : b; }
  static float greater(float a, float b) { return a > b ? a : b; }
  // The lesser of |value| and `limit`. It may flush a subnormal, and give anything for NaN.
  static float capped_magnitude(float value, float limit) {
    return lesser(metal::fabs(value), limit);
  }
  static float fused(float a, float b, float c) { return metal::fma(a, b, c); }
  static float sqrt(float value) { return metal::precise::sqrt(value); }
  static float scale(float value, float n) { return scale_in_two_steps(value, n); }
  static bool any_lane(bool mask) { return mask; }

  // The platform's own functions, for the rare arguments that need a long reduction.
  static float slow_sin(float x) { return metal::precise::sin(x); }
  static float slow_cos(float x) { return metal::precise::cos(x); }
  static float slow_tan(float x) { return metal::precise::tan(x); }
};

#endif

}  // namespace planish
