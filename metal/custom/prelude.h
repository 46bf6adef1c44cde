// What the body of a user's kernel may rely on besides Metal itself: the names that MLX provides.
#pragma once

#include <metal_stdlib>

#include "common/logarithm.h"
#include "custom/bfloat_math.h"
#include "custom/complex.h"
#include "custom/indexing.h"
#include "custom/shuffles.h"

using namespace metal;

typedef half float16_t;
typedef bfloat bfloat16_t;

#define MLX_MTL_PRAGMA_UNROLL _Pragma("clang loop unroll(full)")

constant constexpr int MAX_REDUCE_SPECIALIZED_DIMS = 4, REDUCE_N_READS = 4, REDUCE_N_WRITES = 4,
                       SOFTMAX_N_READS = 4, RMS_N_READS = 4, RMS_LOOPED_LIMIT = 4096,
                       CROSS_ENTROPY_N_READS = 4;

// How many elements fill 8 bytes.
template <typename T>
struct WorkPerThread {
  static constant constexpr int n = 8 / sizeof(T);
};

template <bool Condition, typename T, typename U>
struct ConditionalType {
  typedef conditional_t<Condition, T, U> type;
};

// Carries a few values in the dispatch itself.
template <typename T, int Count>
struct PlanishValues {
  T values[Count];
};

template <typename T>
struct Limits {
  static constant constexpr T finite_max = numeric_limits<T>::max();
  static constant constexpr T finite_min = numeric_limits<T>::min();
  static constant constexpr T max = finite_max;
  static constant constexpr T min = finite_min;
};

#define PLANISH_FLOAT_LIMITS(T)                                         \
  template <>                                                           \
  struct Limits<T> {                                                    \
    static constant constexpr T finite_max = numeric_limits<T>::max();  \
    static constant constexpr T finite_min = -numeric_limits<T>::max(); \
    static constant constexpr T max = numeric_limits<T>::infinity();    \
    static constant constexpr T min = -numeric_limits<T>::infinity();   \
  };
PLANISH_FLOAT_LIMITS(float)
PLANISH_FLOAT_LIMITS(half)
PLANISH_FLOAT_LIMITS(bfloat)

template <typename T>
struct Limits<complex_t<T>> {
  static constant constexpr complex_t<T> max = complex_t<T>(Limits<T>::max, Limits<T>::max);
  static constant constexpr complex_t<T> min = complex_t<T>(Limits<T>::min, Limits<T>::min);
};

template <typename T, typename U>
inline T ceildiv(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

inline uint16_t bfloat16_to_uint16(bfloat value) { return as_type<uint16_t>(value); }
inline bfloat uint16_to_bfloat16(uint16_t bits) { return as_type<bfloat>(bits); }

template <typename To, typename From>
inline To cast_to(From value) {
  return static_cast<To>(value);
}
// By the bits, since a GPU compares a subnormal equal to zero.
template <>
inline bool cast_to<bool, float>(float value) {
  return as_type<uint>(value) << 1 != 0;
}
template <>
inline bool cast_to<bool, bfloat>(bfloat value) {
  return uint(as_type<ushort>(value)) << 17 != 0;
}
template <>
inline bool cast_to<bool, complex64_t>(complex64_t value) {
  return cast_to<bool>(value.real) || cast_to<bool>(value.imag);
}

// A template, so that a header's own hypot is preferred and is no redefinition.
template <int = 0>
inline float hypot(float x, float y) {
  if (isinf(x) || isinf(y)) return INFINITY;
  const float scale = fmax(fabs(x), fabs(y));
  if (scale == 0) return fabs(x + y);
  x /= scale;
  y /= scale;
  return scale * precise::sqrt(x * x + y * y);
}

inline float log1p(float x) { return planish::elementary::log1p(x); }
inline bfloat log1p(bfloat x) { return bfloat(log1p(float(x))); }
inline complex64_t log1p(complex64_t z) {
  // |1 + z|^2 - 1, which keeps its digits when z is small.
  const float excess = z.real * (2 + z.real) + z.imag * z.imag;
  const float magnitude = fabs(excess) < 0.5f ? log1p(excess) / 2 : log(hypot(1 + z.real, z.imag));
  return {magnitude, atan2(z.imag, 1 + z.real)};
}
