// half and bfloat: 16 bits of storage, with arithmetic done in float and rounded once.
#pragma once

#include "drivers/msl/stdlib/traits.h"

namespace msl {

MSL_INLINE constexpr uint shift_to_nearest_even(uint bits, int shift) {
  return (bits + (1u << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

template <Format F>
MSL_INLINE constexpr ushort narrow(float value) {
#ifdef PLANISH_MSL_CUDA
  if (!__builtin_is_constant_evaluated() && (F == Format::half || __CUDA_ARCH__ >= 800)) {
    return F == Format::half ? hardware_to_half(value) : hardware_to_bfloat(value);
  }
#endif
  const uint sign = as_type<uint>(value) >> 16 & 0x8000;
  const uint magnitude = as_type<uint>(value) & 0x7fffffff;
  if (magnitude > 0x7f800000) return 0x7fff;
  if (F == Format::bfloat) return sign | shift_to_nearest_even(magnitude, 16);
  if (magnitude >= 0x47800000) return sign | 0x7c00;
  if (magnitude >= 0x38800000) return sign | shift_to_nearest_even(magnitude - 0x38000000, 13);
  // Adding one half lines a subnormal up with the last bits of a float, and rounds it.
  return sign | (as_type<uint>(as_type<float>(magnitude) + 0.5f) - 0x3f000000);
}

template <Format F>
MSL_INLINE constexpr float widen(ushort bits) {
  if (F == Format::bfloat) return as_type<float>(uint(bits) << 16);
#ifdef PLANISH_MSL_CUDA
  if (!__builtin_is_constant_evaluated()) return hardware_from_half(bits);
#endif
  const uint sign = uint(bits & 0x8000) << 16;
  const uint magnitude = bits & 0x7fff;
  if (magnitude >= 0x7c00) return as_type<float>(sign | 0x7f800000 | magnitude << 13);
  if (magnitude >= 0x0400) return as_type<float>(sign | ((magnitude << 13) + 0x38000000));
  return as_type<float>(sign | as_type<uint>(float(magnitude) * 0x1p-24f));
}

template <Format F>
struct Float16 {
  ushort bits;

  Float16() = default;
  // Metal converts a float to bfloat only when asked to.
  template <Scalar T>
  MSL_INLINE constexpr explicit(F == Format::bfloat && Real<T>) Float16(T value)
      : bits(narrow<F>(float(value))) {}

  // Were conversion to integers implicit too, `condition ? value : 0` would be ambiguous.
  template <class T>
    requires(same<T, float> || Integer<T>)
  MSL_INLINE constexpr explicit(Integer<T>) operator T() const {
    return T(widen<F>(bits));
  }

  MSL_INLINE constexpr Float16 operator+() const { return *this; }
  MSL_INLINE constexpr Float16 operator-() const { return as_type<Float16>(ushort(bits ^ 0x8000)); }
};

template <class A, class B>
concept WithShort = Scalar<A> && Scalar<B> && (Short<A> || Short<B>);

// An integer takes the other operand's type; two different floating types meet in float.
template <class A, class B>
using Promoted =
    metal::conditional_t<!Real<A>, B, metal::conditional_t<!Real<B> || same<A, B>, A, float>>;

template <class T>
using Plain = metal::remove_cv_t<metal::remove_reference_t<T>>;

// The type of one arm of a user's conditional expression.
template <class This, class Other>
using Arm = metal::conditional_t<
    Real<Plain<This>> && Real<Plain<Other>> && !same<Plain<This>, Plain<Other>>, float, This>;

// A user's `int k = value` becomes `int k = ToInteger() = value`, which takes a half too.
struct ToInteger {
  template <class T>
  MSL_INLINE constexpr auto operator=(T value) const {
    return metal::conditional_t<Short<T>, float, T>(value);
  }
};

#define MSL_SHORT_ARITHMETIC(op)                              \
  template <class A, class B>                                 \
    requires WithShort<A, B>                                  \
  MSL_INLINE constexpr Promoted<A, B> operator op(A a, B b) { \
    using Result = Promoted<A, B>;                            \
    return Result(float(Result(a)) op float(Result(b)));      \
  }                                                           \
  template <class A, class B>                                 \
    requires WithShort<A, B>                                  \
  MSL_INLINE constexpr A& operator op## = (A & a, B b) {      \
    return a = A(a op b);                                     \
  }
MSL_SHORT_ARITHMETIC(+)
MSL_SHORT_ARITHMETIC(-)
MSL_SHORT_ARITHMETIC(*)
MSL_SHORT_ARITHMETIC(/)

#define MSL_SHORT_COMPARISON(op)                                 \
  template <class A, class B>                                    \
    requires WithShort<A, B>                                     \
  MSL_INLINE constexpr bool operator op(A a, B b) {              \
    return float(Promoted<A, B>(a)) op float(Promoted<A, B>(b)); \
  }
MSL_SHORT_COMPARISON(==)
MSL_SHORT_COMPARISON(!=)
MSL_SHORT_COMPARISON(<)
MSL_SHORT_COMPARISON(<=)
MSL_SHORT_COMPARISON(>)
MSL_SHORT_COMPARISON(>=)

}  // namespace msl
