// Loads and stores between vectors of 32-bit lanes and narrower values in memory. They need no
// alignment.
#pragma once

#include "common/formats.h"
#include "cpu/lanes.h"

namespace planish::cpu::PLANISH_ISA {

// `Narrow` is an integer of 8 or 16 bits, whose sign is extended if it has one. The intrinsics are
// here because GCC 12 turns such a __builtin_convertvector into many instructions.
template <class Narrow>
PLANISH_INLINE Vec<uint32_t> load_widened(const void* source) {
  using Wide = Vec<uint32_t>;
  [[maybe_unused]] constexpr bool is_signed = std::is_signed_v<Narrow>;
#if defined(__AVX512F__)
  if constexpr (sizeof(Narrow) == 2) {
    const auto narrow = load<__m256i>(source);
    return (Wide)(is_signed ? _mm512_cvtepi16_epi32(narrow) : _mm512_cvtepu16_epi32(narrow));
  }
  const auto narrow = load<__m128i>(source);
  return (Wide)(is_signed ? _mm512_cvtepi8_epi32(narrow) : _mm512_cvtepu8_epi32(narrow));
#elif defined(__AVX2__)
  if constexpr (sizeof(Narrow) == 2) {
    const auto narrow = load<__m128i>(source);
    return (Wide)(is_signed ? _mm256_cvtepi16_epi32(narrow) : _mm256_cvtepu16_epi32(narrow));
  }
  const __m128i narrow = _mm_cvtsi64_si128(load<int64_t>(source));
  return (Wide)(is_signed ? _mm256_cvtepi8_epi32(narrow) : _mm256_cvtepu8_epi32(narrow));
#elif defined(__x86_64__)
  __m128i repeated = _mm_setzero_si128();
  if constexpr (sizeof(Narrow) == 2) {
    repeated = _mm_cvtsi64_si128(load<int64_t>(source));
  } else {
    repeated = _mm_cvtsi32_si128(load<int32_t>(source));
    repeated = _mm_unpacklo_epi8(repeated, repeated);
  }
  repeated = _mm_unpacklo_epi16(repeated, repeated);
  constexpr int excess = 32 - 8 * sizeof(Narrow);
  return is_signed ? (Wide)((Vec<int32_t>)repeated >> excess) : (Wide)repeated >> excess;
#else
  if constexpr (sizeof(Narrow) == 2) {
    if constexpr (is_signed) return (Wide)vmovl_s16(load<int16x4_t>(source));
    return vmovl_u16(load<uint16x4_t>(source));
  }
  const auto narrow = vdup_n_u32(load<uint32_t>(source));
  if constexpr (is_signed) return (Wide)vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)narrow)));
  return vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)narrow)));
#endif
}

// The low (0) or high (1) half of each lane of `first`, and then of `second`.
template <int Half>
PLANISH_INLINE Vec<uint16_t> halves_of(Vec<uint32_t> first, Vec<uint32_t> second) {
  return shuffle((Vec<uint16_t>)first, (Vec<uint16_t>)second, [](int i) { return 2 * i + Half; });
}

template <int Half>
PLANISH_INLINE void store_halves(void* destination, Vec<uint32_t> wide) {
  const auto halves = (Vec<uint16_t>)wide;
  const auto chosen =
      shuffle(halves, halves, [](int i) { return (2 * i + Half) % kLanes<uint16_t>; });
  std::memcpy(destination, &chosen, kVectorBytes / 2);
}

// Stores two vectors as `Narrow`, an integer of 8 or 16 bits, clamped to its range.
template <class Narrow>
PLANISH_INLINE void store_clamped(void* destination, Vec<int32_t> first, Vec<int32_t> second) {
  constexpr bool is_uint16 = std::is_same_v<Narrow, uint16_t>;
#ifdef __x86_64__
  using Whole = Vec<long long>;
  Whole packed = PLANISH_X86(packs, epi32)((Whole)first, (Whole)second);
  if constexpr (is_uint16) {
#ifdef __SSE4_1__
    packed = PLANISH_X86(packus, epi32)((Whole)first, (Whole)second);
#else
    const auto centred = [](Vec<int32_t> lanes) { return (Whole)((lanes & (lanes > 0)) - 0x8000); };
    packed = (Whole)((Vec<uint16_t>)_mm_packs_epi32(centred(first), centred(second)) ^ 0x8000);
#endif
  }
  if constexpr (std::is_same_v<Narrow, int8_t>) packed = PLANISH_X86(packs, epi16)(packed, packed);
  if constexpr (std::is_same_v<Narrow, uint8_t>)
    packed = PLANISH_X86(packus, epi16)(packed, packed);

  // Each 16 bytes were packed apart, into four values from `first` and then four from `second`.
  const auto fours = (Vec<std::conditional_t<sizeof(Narrow) == 2, uint64_t, uint32_t>>)packed;
  const auto ordered = shuffle(fours, fours, [](int i) {
    constexpr int parts = kVectorBytes / 16;
    return i % parts * (4 / static_cast<int>(sizeof(Narrow))) + i / parts;
  });
  std::memcpy(destination, &ordered, kVectorBytes / 2 * sizeof(Narrow));
#else
  const int16x8_t halves = vqmovn_high_s32(vqmovn_s32(first), second);
  if constexpr (is_uint16) store(destination, vqmovun_high_s32(vqmovun_s32(first), second));
  if constexpr (std::is_same_v<Narrow, int16_t>) store(destination, halves);
  if constexpr (std::is_same_v<Narrow, int8_t>) store(destination, vqmovn_s16(halves));
  if constexpr (std::is_same_v<Narrow, uint8_t>) store(destination, vqmovun_s16(halves));
#endif
}

// Bytes in 16-bit lanes, of which the first kLanes<float> count.
PLANISH_INLINE auto load_bytes_widened(const void* source) {
#if defined(__AVX512F__)
  return (Vec<uint16_t, 16>)_mm256_cvtepu8_epi16(load<__m128i>(source));
#elif defined(__AVX2__)
  return (Vec<uint16_t, 8>)_mm_cvtepu8_epi16(_mm_cvtsi64_si128(load<int64_t>(source)));
#elif defined(__x86_64__)
  return (Vec<uint16_t, 8>)_mm_unpacklo_epi8(_mm_cvtsi32_si128(load<int32_t>(source)), __m128i{});
#else
  return (Vec<uint16_t, 8>)vmovl_u8((uint8x8_t)vdup_n_u32(load<uint32_t>(source)));
#endif
}

// The low (0) or high (1) half of the lanes.
template <int Half>
PLANISH_INLINE Vec<double> widen_half(Vec<float> values) {
#if defined(__AVX512F__)
  return _mm512_cvtps_pd(_mm512_extractf32x8_ps(values, Half));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm256_extractf128_ps(values, Half));
#elif defined(__x86_64__)
  return _mm_cvtps_pd(Half == 0 ? values : _mm_movehl_ps(values, values));
#else
  return Half == 0 ? vcvt_f64_f32(vget_low_f32(values)) : vcvt_high_f64_f32(values);
#endif
}

// Truncated, with 0 for NaN, and right once clamped to `Integer`: int32, or a narrower one. Arm has
// an instruction for that; x86 gives the lowest int32 for NaN and for all that is out of range.
template <class Integer>
PLANISH_INLINE Vec<int32_t> truncate(Vec<float> values) {
#ifdef __x86_64__
  const Vec<float> capped = sizeof(Integer) < 4 ? at_most(values, 65536) : values;
  auto truncated = (Vec<int32_t>)PLANISH_X86(cvttps, epi32)(capped);
  if constexpr (std::is_signed_v<Integer>) truncated = values == values ? truncated : 0;
  if constexpr (sizeof(Integer) < 4) return truncated;
  return values >= 0x1p31F ? INT32_MAX : truncated;
#else
  return vcvtq_s32_f32(values);
#endif
}

// The same for two vectors of doubles.
template <class Integer>
PLANISH_INLINE Vec<int32_t> truncate(Vec<double> first, Vec<double> second) {
#ifdef __x86_64__
  const auto half = [](Vec<double> values) __attribute__((always_inline)) {
    const Vec<double> capped = at_most(values, INT32_MAX);
    return PLANISH_X86(cvttpd,
                       epi32)(std::is_signed_v<Integer> ? (values == values ? capped : 0) : capped);
  };
#if defined(__AVX512F__)
  return (Vec<int32_t>)_mm512_inserti64x4(_mm512_castsi256_si512(half(first)), half(second), 1);
#elif defined(__AVX2__)
  return (Vec<int32_t>)_mm256_set_m128i(half(second), half(first));
#else
  return (Vec<int32_t>)_mm_unpacklo_epi64(half(first), half(second));
#endif
#else
  return vqmovn_high_s64(vqmovn_s64(vcvtq_s64_f64(first)), vcvtq_s64_f64(second));
#endif
}

PLANISH_INLINE bool any_nan(Vec<float> first, Vec<float> second) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(first, second, _CMP_UNORD_Q) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(first, second, _CMP_UNORD_Q)) != 0;
#elif defined(__x86_64__)
  return _mm_movemask_ps(_mm_cmpunord_ps(first, second)) != 0;
#else
  return __builtin_isnan(vmaxvq_f32(vmaxq_f32(first, second)));
#endif
}

// The CPUs' own float16 instructions give the bits that Float16Format defines.
PLANISH_INLINE Vec<float> load_float16(const void* source) {
#if defined(__AVX512F__)
  return _mm512_cvtph_ps(load<__m256i>(source));
#elif defined(__AVX2__)
  return _mm256_cvtph_ps(load<__m128i>(source));
#elif defined(__aarch64__)
  return vcvt_f32_f16(load<float16x4_t>(source));
#else
  return Float16Format::decode<Vec<float>>(load_widened<uint16_t>(source));
#endif
}

PLANISH_INLINE void store_float16(void* destination, Vec<float> values) {
#if defined(__AVX512F__)
  store(destination, _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
  store(destination, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
  store(destination, vcvt_f16_f32(values));
#else
  store_halves<0>(destination, Float16Format::encode(values));
#endif
}

PLANISH_INLINE Vec<float> load_bfloat16(const void* source) {
  return BFloat16Format::decode<Vec<float>>(load_widened<uint16_t>(source));
}

PLANISH_INLINE void store_bfloat16(void* destination, Vec<float> values) {
  store_halves<1>(destination, BFloat16Format::round(values));
}

}  // namespace planish::cpu::PLANISH_ISA
