// The element of a complex64 array, as MLX's kernels know it.
#pragma once

#include "common/complex.h"

// Exists for the real types alone.
template <typename T>
struct PlanishReal {};
#define PLANISH_REAL(T)   \
  template <>             \
  struct PlanishReal<T> { \
    typedef int type;     \
  };
// clang-format off
PLANISH_REAL(bool) PLANISH_REAL(int8_t) PLANISH_REAL(uint8_t) PLANISH_REAL(int16_t)
PLANISH_REAL(uint16_t) PLANISH_REAL(int32_t) PLANISH_REAL(uint32_t) PLANISH_REAL(int64_t)
PLANISH_REAL(uint64_t) PLANISH_REAL(half) PLANISH_REAL(bfloat) PLANISH_REAL(float)
// clang-format on
#define PLANISH_ANY_REAL(U) typename U, typename PlanishReal<U>::type = 0

    // A member function serves one address space. They are spelled out, since cuda and sim must see
    // that they are the same to keep only one.
    template <typename T>
    struct complex_t {
  typedef T value_type;
  T real;
  T imag;

  constexpr complex_t() : real(0), imag(0) {}
  constexpr complex_t() threadgroup : real(0), imag(0) {}
  constexpr complex_t(T real, T imag) : real(real), imag(imag) {}
  constexpr complex_t(metal::vec<T, 2> parts) : real(parts.x), imag(parts.y) {}
  template <PLANISH_ANY_REAL(U)>
  constexpr complex_t(U value) : real(T(value)), imag(0) {}
  template <typename U>
  constexpr complex_t(complex_t<U> other) : real(T(other.real)), imag(T(other.imag)) {}

  // clang-format off
  template <PLANISH_ANY_REAL(U)> constexpr operator U() const thread { return U(real); }
  template <PLANISH_ANY_REAL(U)> constexpr operator U() const threadgroup { return U(real); }
  template <PLANISH_ANY_REAL(U)> constexpr operator U() const device { return U(real); }
  template <PLANISH_ANY_REAL(U)> constexpr operator U() const constant { return U(real); }
  constexpr operator metal::vec<T, 2>() const thread { return {real, imag}; }
  constexpr operator metal::vec<T, 2>() const threadgroup { return {real, imag}; }
  constexpr operator metal::vec<T, 2>() const device { return {real, imag}; }
  constexpr operator metal::vec<T, 2>() const constant { return {real, imag}; }
  // clang-format on
};

typedef complex_t<half> complex32_t;
typedef complex_t<float> complex64_t;

template <typename T>
constexpr constant bool is_complex_v = false;
template <typename T>
constexpr constant bool is_complex_v<complex_t<T>> = true;

template <typename T>
constexpr complex_t<T> operator-(complex_t<T> a) {
  return {-a.real, -a.imag};
}
template <typename T>
constexpr complex_t<T> operator+(complex_t<T> a, complex_t<T> b) {
  return {a.real + b.real, a.imag + b.imag};
}
template <typename T>
constexpr complex_t<T> operator-(complex_t<T> a, complex_t<T> b) {
  return a + -b;
}
template <typename T>
inline complex_t<T> operator*(complex_t<T> a, complex_t<T> b) {
  const auto product = planish::Complex<T>{a.real, a.imag} * planish::Complex<T>{b.real, b.imag};
  return {product.re, product.im};
}

// The divisor is scaled to about 1 first, or its square could leave the range.
template <typename T>
inline complex_t<T> operator/(complex_t<T> a, complex_t<T> b) {
  const float scale = metal::fmax(metal::fabs(float(b.real)), metal::fabs(float(b.imag)));
  const complex64_t unit(float(b.real) / scale, -float(b.imag) / scale);
  const complex64_t product = complex64_t(a) * unit;
  const float square = unit.real * unit.real + unit.imag * unit.imag;
  return {T(product.real / square / scale), T(product.imag / square / scale)};
}

// Part by part, with the sign of the divisor.
template <typename T>
inline complex_t<T> operator%(complex_t<T> a, complex_t<T> b) {
  return {a.real - b.real * metal::floor(a.real / b.real),
          a.imag - b.imag * metal::floor(a.imag / b.imag)};
}

template <typename T>
constexpr bool operator==(complex_t<T> a, complex_t<T> b) {
  return a.real == b.real && a.imag == b.imag;
}
template <typename T>
constexpr bool operator!=(complex_t<T> a, complex_t<T> b) {
  return !(a == b);
}

// By the real parts, and then by the imaginary ones.
#define PLANISH_COMPLEX_ORDER(op)                                  \
  template <typename T>                                            \
  constexpr bool operator op(complex_t<T> a, complex_t<T> b) {     \
    return a.real == b.real ? a.imag op b.imag : a.real op b.real; \
  }
PLANISH_COMPLEX_ORDER(<)
PLANISH_COMPLEX_ORDER(<=)
PLANISH_COMPLEX_ORDER(>)
PLANISH_COMPLEX_ORDER(>=)

#define PLANISH_COMPLEX_WITH_REAL(op)            \
  template <typename T, PLANISH_ANY_REAL(U)>     \
  inline auto operator op(complex_t<T> a, U b) { \
    return a op complex_t<T>(b);                 \
  }                                              \
  template <typename T, PLANISH_ANY_REAL(U)>     \
  inline auto operator op(U a, complex_t<T> b) { \
    return complex_t<T>(a) op b;                 \
  }
PLANISH_COMPLEX_WITH_REAL(+)
PLANISH_COMPLEX_WITH_REAL(-)
PLANISH_COMPLEX_WITH_REAL(*)
PLANISH_COMPLEX_WITH_REAL(/)
PLANISH_COMPLEX_WITH_REAL(==)

template <typename T, typename U>
inline thread complex_t<T>& operator+=(thread complex_t<T>& a, U b) {
  a = a + complex_t<T>(b);
  return a;
}
template <typename T, typename U>
inline threadgroup complex_t<T>& operator+=(threadgroup complex_t<T>& a, U b) {
  a = a + complex_t<T>(b);
  return a;
}
template <typename T, typename U>
inline device complex_t<T>& operator+=(device complex_t<T>& a, U b) {
  a = a + complex_t<T>(b);
  return a;
}
