// Lets the templates in metal/common run on vectors of float or double (see common/lanes.h).
#pragma once

#include <cmath>

#include "common/lanes.h"
#include "cpu/simd.h"

namespace planish {

template <>
struct Encoding<double> {
  using Word = uint64_t;
  static constexpr int mantissa_bits() { return 52; }
  static constexpr int bias() { return 1023; }
};

namespace cpu::PLANISH_ISA {

// The intrinsic of this name for V, which is Vec<float> or Vec<double>.
#if defined(__AVX512F__)
#define PLANISH_X86(name, suffix) _mm512_##name##_##suffix
#elif defined(__AVX2__)
#define PLANISH_X86(name, suffix) _mm256_##name##_##suffix
#else
#define PLANISH_X86(name, suffix) _mm_##name##_##suffix
#endif
#ifdef __x86_64__
#define PLANISH_RETURN_INTRINSIC(x86, neon, ...) \
  if constexpr (kIsSingle)                       \
    return PLANISH_X86(x86, ps)(__VA_ARGS__);    \
  else                                           \
    return PLANISH_X86(x86, pd)(__VA_ARGS__)
#else
#define PLANISH_RETURN_INTRINSIC(x86, neon, ...) \
  if constexpr (kIsSingle)                       \
    return neon##_f32(__VA_ARGS__);              \
  else                                           \
    return neon##_f64(__VA_ARGS__)
#endif

template <class Real>
struct VectorLanes {
  using Scalar = Real;
  using Bits = Vec<typename Encoding<Real>::Word>;
  using V = Vec<Real>;
  static constexpr bool kIsSingle = sizeof(Real) == 4;

  static PLANISH_INLINE Bits to_bits(V value) { return (Bits)value; }
  static PLANISH_INLINE V from_bits(Bits bits) { return (V)bits; }

  static PLANISH_INLINE V sqrt(V value) { PLANISH_RETURN_INTRINSIC(sqrt, vsqrtq, value); }

#ifdef __x86_64__
  static PLANISH_INLINE V lesser(V a, V b) { PLANISH_RETURN_INTRINSIC(min, , a, b); }
  static PLANISH_INLINE V greater(V a, V b) { PLANISH_RETURN_INTRINSIC(max, , a, b); }
#else
  static PLANISH_INLINE V lesser(V a, V b) { return a < b ? a : b; }
  static PLANISH_INLINE V greater(V a, V b) { return a > b ? a : b; }
#endif

  static PLANISH_INLINE V capped_magnitude(V value, V limit) {
#ifdef __AVX512DQ__
    constexpr int kLesserMagnitudeUnsigned = 0b1010;
    if constexpr (kIsSingle) return _mm512_range_ps(value, limit, kLesserMagnitudeUnsigned);
#endif
    return lesser(magnitude_of(value), limit);
  }

  static PLANISH_INLINE V fused(V a, V b, V c) {
#if defined(__FMA__)
    PLANISH_RETURN_INTRINSIC(fmadd, , a, b, c);
#elif defined(__aarch64__)
    PLANISH_RETURN_INTRINSIC(, vfmaq, c, a, b);
#else
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const double factor = a[lane];  // double holds the product of two floats
      c[lane] = static_cast<Real>(kIsSingle ? factor * b[lane] + c[lane]
                                            : __builtin_fma(factor, b[lane], c[lane]));
    }
    return c;
#endif
  }

  static PLANISH_INLINE V scale(V value, V n) {
#ifdef __AVX512F__
    PLANISH_RETURN_INTRINSIC(scalef, , value, n);
#else
    return scale_in_two_steps(value, n);
#endif
  }

  template <class Mask>
  static PLANISH_INLINE bool any_lane(Mask mask) {
#if defined(__AVX512F__)
    if constexpr (kIsSingle) return _mm512_movepi32_mask((__m512i)mask) != 0;
    return _mm512_movepi64_mask((__m512i)mask) != 0;
#elif defined(__x86_64__)
    return PLANISH_X86(movemask, ps)((Vec<float>)mask) != 0;
#else
    return vmaxvq_u32((uint32x4_t)mask) != 0;
#endif
  }

  static PLANISH_INLINE V slow_sin(V x) { return each_lane(x, ::sin); }
  static PLANISH_INLINE V slow_cos(V x) { return each_lane(x, ::cos); }
  static PLANISH_INLINE V slow_tan(V x) { return each_lane(x, ::tan); }

 private:
  [[gnu::noinline, gnu::cold]] static V each_lane(V x, double (*function)(double)) {
    for (int lane = 0; lane < kLanes<Real>; ++lane) x[lane] = static_cast<Real>(function(x[lane]));
    return x;
  }
};

#undef PLANISH_RETURN_INTRINSIC

}  // namespace cpu::PLANISH_ISA

template <>
struct Lanes<cpu::PLANISH_ISA::Vec<float>> : cpu::PLANISH_ISA::VectorLanes<float> {};

template <>
struct Lanes<cpu::PLANISH_ISA::Vec<double>> : cpu::PLANISH_ISA::VectorLanes<double> {};

}  // namespace planish
