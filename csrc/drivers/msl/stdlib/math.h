// Floating-point functions. Metal has no erf, expm1 or log1p, so there are none here.
#pragma once

#include "drivers/msl/stdlib/common.h"

namespace metal {

// Each defines a function for float, for half (through float) and for vectors of them.
#define MSL_MATH_1(name, ...)                             \
  MSL_INLINE float name(float x) { return __VA_ARGS__; }  \
  MSL_INLINE half name(half x) { return name(float(x)); } \
  MSL_EACH_1(name, T)
#define MSL_MATH_2(name, ...)                                               \
  MSL_INLINE float name(float x, float y) { return __VA_ARGS__; }           \
  MSL_INLINE half name(half x, half y) { return name(float(x), float(y)); } \
  MSL_EACH_2(name)
#define MSL_MATH_3(name, ...)                                                                 \
  MSL_INLINE float name(float x, float y, float z) { return __VA_ARGS__; }                    \
  MSL_INLINE half name(half x, half y, half z) { return name(float(x), float(y), float(z)); } \
  MSL_EACH_3(name)
#define MSL_LIBM_1(name) MSL_MATH_1(name, MSL_LIBM(name##f)(x))
#define MSL_LIBM_2(name) MSL_MATH_2(name, MSL_LIBM(name##f)(x, y))

MSL_LIBM_1(acos)
MSL_LIBM_1(acosh)
MSL_LIBM_1(asin)
MSL_LIBM_1(asinh)
MSL_LIBM_1(atan)
MSL_LIBM_1(atanh)
MSL_LIBM_1(ceil)
MSL_LIBM_1(cos)
MSL_LIBM_1(cosh)
MSL_LIBM_1(exp)
MSL_LIBM_1(exp2)
MSL_LIBM_1(fabs)
MSL_LIBM_1(floor)
MSL_LIBM_1(log)
MSL_LIBM_1(log10)
MSL_LIBM_1(log2)
MSL_LIBM_1(rint)
MSL_LIBM_1(round)
MSL_LIBM_1(sin)
MSL_LIBM_1(sinh)
MSL_LIBM_1(sqrt)
MSL_LIBM_1(tan)
MSL_LIBM_1(tanh)
MSL_LIBM_1(trunc)
MSL_LIBM_2(atan2)
MSL_LIBM_2(copysign)
MSL_LIBM_2(fdim)
MSL_LIBM_2(fmod)
MSL_LIBM_2(nextafter)
MSL_LIBM_2(pow)

MSL_MATH_2(fmax, msl::larger(x, y))
MSL_MATH_2(fmin, msl::smaller(x, y))
MSL_MATH_2(max, fmax(x, y))
MSL_MATH_2(min, fmin(x, y))
MSL_MATH_2(powr, x < 0.0f ? NAN : pow(x, y))
MSL_MATH_2(step, y < x ? 0.0f : 1.0f)
MSL_MATH_3(fma, MSL_LIBM(fmaf)(x, y, z))
MSL_MATH_3(clamp, fmin(fmax(x, y), z))
MSL_MATH_3(mix, x + (y - x) * z)
MSL_MATH_3(fmax3, fmax(fmax(x, y), z))
MSL_MATH_3(fmin3, fmin(fmin(x, y), z))
MSL_MATH_3(fmedian3, fmax(fmin(x, y), fmin(fmax(x, y), z)))
MSL_MATH_2(divide, x / y)
MSL_MATH_1(abs, fabs(x))
MSL_MATH_1(cospi, msl::cos_pi(x))
MSL_MATH_1(sinpi, msl::sin_pi(x))
MSL_MATH_1(tanpi, sinpi(x) / cospi(x))
MSL_MATH_1(exp10, pow(10.0f, x))
MSL_MATH_1(fract, isnan(x) ? x : fmin(x - floor(x), 0x1.fffffep-1f))
MSL_MATH_1(rsqrt, msl::inverse_root(x))
MSL_MATH_1(saturate, clamp(x, 0.0f, 1.0f))
MSL_MATH_1(sign, isnan(x) ? 0.0f : x == 0.0f ? x : copysign(1.0f, x))

template <class T>
MSL_INLINE T max3(T x, msl::Like<T> y, msl::Like<T> z) {
  return max(max(x, y), z);
}
template <class T>
MSL_INLINE T min3(T x, msl::Like<T> y, msl::Like<T> z) {
  return min(min(x, y), z);
}
template <class T>
MSL_INLINE T median3(T x, msl::Like<T> y, msl::Like<T> z) {
  return max(min(x, y), min(max(x, y), z));
}
template <class T>
MSL_INLINE T smoothstep(msl::Like<T> low, msl::Like<T> high, T x) {
  const T t = saturate((x - low) / (high - low));
  return t * t * (3 - 2 * t);
}
template <class T>
MSL_INLINE T sincos(T x, T& cosine) {
  cosine = cos(x);
  return sin(x);
}
template <class T>
MSL_INLINE T modf(T x, T& whole) {
  whole = trunc(x);
  return copysign(select(x - whole, T(0), isinf(x)), x);
}

MSL_INLINE float frexp(float x, int& exponent) { return MSL_LIBM(frexpf)(x, &exponent); }
MSL_INLINE int ilogb(float x) { return MSL_LIBM(ilogbf)(x); }
MSL_INLINE float ldexp(float x, int exponent) { return MSL_LIBM(ldexpf)(x, exponent); }
template <class T, int N>
MSL_INLINE vec<T, N> ldexp(vec<T, N> x, msl::Like<vec<int, N>> exponent) {
  MSL_RETURN_EACH(T, ldexp(msl::at<i>(x), msl::at<i>(exponent)));
}

template <msl::Real T, int N, bool P>
MSL_INLINE T dot(msl::Vector<T, N, P> a, msl::Like<vec<T, N>> b) {
  T sum = a.x * b.x + a.y * b.y;
  if constexpr (N > 2) sum += a.z * b.z;
  if constexpr (N > 3) sum += a.w * b.w;
  return sum;
}
template <class T>
MSL_INLINE vec<T, 3> cross(vec<T, 3> a, vec<T, 3> b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
template <class T, int N>
MSL_INLINE T length_squared(vec<T, N> v) {
  return dot(v, v);
}
template <class T, int N>
MSL_INLINE T length(vec<T, N> v) {
  return sqrt(dot(v, v));
}
template <class T, int N>
MSL_INLINE T distance(vec<T, N> a, vec<T, N> b) {
  return length(a - b);
}
template <class T, int N>
MSL_INLINE vec<T, N> normalize(vec<T, N> v) {
  return v / length(v);
}

// The fast forms may be less accurate than the precise ones. Here only division differs.
#define MSL_WITH_TWO_ACCURACIES                                                                    \
  using metal::abs, metal::acos, metal::acosh, metal::asin, metal::asinh, metal::atan,             \
      metal::atan2, metal::atanh, metal::ceil, metal::clamp, metal::copysign, metal::cos,          \
      metal::cosh, metal::cospi, metal::exp, metal::exp10, metal::exp2, metal::fabs, metal::fdim,  \
      metal::floor, metal::fma, metal::fmax, metal::fmax3, metal::fmin, metal::fmin3, metal::fmod, \
      metal::fract, metal::frexp, metal::ldexp, metal::log, metal::log10, metal::log2, metal::max, \
      metal::max3, metal::median3, metal::min, metal::min3, metal::pow, metal::powr, metal::rint,  \
      metal::round, metal::rsqrt, metal::saturate, metal::sin, metal::sincos, metal::sinh,         \
      metal::sinpi, metal::sqrt, metal::tan, metal::tanh, metal::tanpi, metal::trunc,              \
      metal::length, metal::distance, metal::normalize, metal::fmedian3, metal::nextafter;
namespace precise {
MSL_WITH_TWO_ACCURACIES
using metal::divide;
}  // namespace precise
namespace fast {
MSL_WITH_TWO_ACCURACIES
MSL_MATH_2(divide, msl::rough_quotient(x, y))
}  // namespace fast

}  // namespace metal
