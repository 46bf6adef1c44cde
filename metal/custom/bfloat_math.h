// Metal's functions do not take bfloat. These do, through float, so that one body serves any T.
#pragma once

#include <metal_stdlib>

// The float form is looked up before the bfloat one is declared. So in metal::fast it is that
// namespace's if there is one, and otherwise metal's, which the bfloat form would hide.
#define PLANISH_BFLOAT_1(name)                             \
  inline float planish_##name(float x) { return name(x); } \
  inline bfloat name(bfloat x) { return bfloat(planish_##name(float(x))); }
#define PLANISH_BFLOAT_2(name)                                         \
  inline float planish_##name(float x, float y) { return name(x, y); } \
  inline bfloat name(bfloat x, bfloat y) { return bfloat(planish_##name(float(x), float(y))); }
#define PLANISH_BFLOAT_3(name)                                                     \
  inline float planish_##name(float x, float y, float z) { return name(x, y, z); } \
  inline bfloat name(bfloat x, bfloat y, bfloat z) {                               \
    return bfloat(planish_##name(float(x), float(y), float(z)));                   \
  }
#define PLANISH_BFLOAT_SCALING                                                                \
  inline float planish_ldexp(float x, int power) { return ldexp(x, power); }                  \
  inline bfloat ldexp(bfloat x, int power) { return bfloat(planish_ldexp(float(x), power)); } \
  inline float planish_frexp(float x, thread int& power) { return frexp(x, power); }          \
  inline bfloat frexp(bfloat x, thread int& power) {                                          \
    return bfloat(planish_frexp(float(x), power));                                            \
  }

// clang-format off
#define PLANISH_BFLOAT_MATH                                                                       \
  PLANISH_BFLOAT_1(abs) PLANISH_BFLOAT_1(acos) PLANISH_BFLOAT_1(acosh) PLANISH_BFLOAT_1(asin)     \
  PLANISH_BFLOAT_1(asinh) PLANISH_BFLOAT_1(atan) PLANISH_BFLOAT_1(atanh) PLANISH_BFLOAT_1(ceil)   \
  PLANISH_BFLOAT_1(cos) PLANISH_BFLOAT_1(cosh) PLANISH_BFLOAT_1(cospi) PLANISH_BFLOAT_1(exp)      \
  PLANISH_BFLOAT_1(exp10) PLANISH_BFLOAT_1(exp2) PLANISH_BFLOAT_1(fabs) PLANISH_BFLOAT_1(floor)   \
  PLANISH_BFLOAT_1(fract) PLANISH_BFLOAT_1(log) PLANISH_BFLOAT_1(log10) PLANISH_BFLOAT_1(log2)    \
  PLANISH_BFLOAT_1(rint) PLANISH_BFLOAT_1(round) PLANISH_BFLOAT_1(rsqrt) PLANISH_BFLOAT_1(sin)    \
  PLANISH_BFLOAT_1(sinh) PLANISH_BFLOAT_1(sinpi) PLANISH_BFLOAT_1(sqrt) PLANISH_BFLOAT_1(tan)     \
  PLANISH_BFLOAT_1(tanh) PLANISH_BFLOAT_1(tanpi) PLANISH_BFLOAT_1(trunc)                          \
  PLANISH_BFLOAT_2(atan2) PLANISH_BFLOAT_2(divide) PLANISH_BFLOAT_2(fdim) PLANISH_BFLOAT_2(fmax)  \
  PLANISH_BFLOAT_2(fmin) PLANISH_BFLOAT_2(fmod) PLANISH_BFLOAT_2(max) PLANISH_BFLOAT_2(min)       \
  PLANISH_BFLOAT_2(nextafter) PLANISH_BFLOAT_2(pow) PLANISH_BFLOAT_2(powr)                        \
  PLANISH_BFLOAT_3(fma) PLANISH_BFLOAT_3(fmax3) PLANISH_BFLOAT_3(fmedian3)                        \
  PLANISH_BFLOAT_3(fmin3) PLANISH_BFLOAT_3(max3) PLANISH_BFLOAT_3(median3) PLANISH_BFLOAT_3(min3) \
  PLANISH_BFLOAT_SCALING
// clang-format on

namespace metal {

PLANISH_BFLOAT_MATH
namespace fast {
PLANISH_BFLOAT_MATH
}
namespace precise {
PLANISH_BFLOAT_MATH
}

PLANISH_BFLOAT_1(simd_sum)
PLANISH_BFLOAT_1(simd_product)
PLANISH_BFLOAT_1(simd_min)
PLANISH_BFLOAT_1(simd_max)
PLANISH_BFLOAT_1(simd_prefix_inclusive_sum)
PLANISH_BFLOAT_1(simd_prefix_exclusive_sum)
PLANISH_BFLOAT_1(simd_prefix_inclusive_product)
PLANISH_BFLOAT_1(simd_prefix_exclusive_product)

}  // namespace metal
