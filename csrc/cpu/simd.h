// The vector type, for *_simd.cpp files and their headers (see isa.h). Arithmetic, comparison and
// `?:` come from the compiler; this file adds the rest, and holds the intrinsics.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
// GCC 12 warns about the undefined vectors in its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <arm_neon.h>
#endif

#include "common/portable.h"
#include "cpu/isa.h"

namespace planish::cpu::PLANISH_ISA {

inline constexpr Isa kIsa = Isa::PLANISH_ISA;
inline constexpr int kVectorBytes = kIsa == Isa::avx512 ? 64 : kIsa == Isa::avx2 ? 32 : 16;
inline constexpr int kVectorRegisters = kIsa == Isa::avx512 || kIsa == Isa::neon ? 32 : 16;

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));  // NOLINT(modernize-use-using)
};

template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::type;

template <class V>
using Element = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(Element<V>);

// Calls body(std::integral_constant<int, i>) for each i in [0, Count), so that arrays indexed by
// i stay in registers.
template <int Count, class Body>
PLANISH_INLINE void unrolled(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

template <class V>
PLANISH_INLINE V splat(Element<V> value) {
  return value - V{};  // unlike a sum, keeps the sign of -0
}

// Loads and stores need no alignment.
template <class V>
PLANISH_INLINE V load(const void* source) {
  V vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class V>
PLANISH_INLINE void store(void* destination, V vector) {
  std::memcpy(destination, &vector, sizeof vector);
}

// The lanes [First, First + Lanes) of `low` followed by `high`.
template <int First, int Lanes, class V>
PLANISH_INLINE auto lanes_from(V low, V high) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(low, high, (First + I)...);
  }(std::make_integer_sequence<int, Lanes>{});
}

// The first `count` lanes, from none to all, with zeros in the rest. Touches no other memory.
// Without masks they move as a half, a quarter and so on: a call of memcpy would spill registers.
template <class V>
PLANISH_INLINE V load_first(const void* source, int64_t count) {
  [[maybe_unused]] const size_t bytes = count * sizeof(Element<V>);
#ifdef __AVX512BW__
  const uint64_t mask = _bzhi_u64(~uint64_t{0}, bytes);
  if constexpr (sizeof(V) == 64) return (V)_mm512_maskz_loadu_epi8(mask, source);
  if constexpr (sizeof(V) == 32) return (V)_mm256_maskz_loadu_epi8(mask, source);
  if constexpr (sizeof(V) == 16) return (V)_mm_maskz_loadu_epi8(mask, source);
#elif defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && sizeof(Element<V>) >= 4) {
    const auto mask = Vec<int32_t>{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int32_t>(bytes);
    return (V)_mm256_maskload_ps(static_cast<const float*>(source), (__m256i)mask);
  }
#endif
  if constexpr (constexpr int half = kLanesOf<V> / 2; half > 0) {
    using Half = Vec<Element<V>, half>;
    const int64_t whole = count >= half ? half : 0;
    const Half rest =
        load_first<Half>(static_cast<const Element<V>*>(source) + whole, count - whole);
    return whole > 0 ? lanes_from<0, 2 * half>(load<Half>(source), rest)
                     : lanes_from<0, 2 * half>(rest, Half{});
  }
  return count > 0 ? load<V>(source) : V{};
}

template <class V>
PLANISH_INLINE void store_first(void* destination, V vector, int64_t count) {
#ifdef __AVX512BW__
  const uint64_t mask = _bzhi_u64(~uint64_t{0}, count * sizeof(Element<V>));
  if constexpr (sizeof(V) == 64) return _mm512_mask_storeu_epi8(destination, mask, (__m512i)vector);
  if constexpr (sizeof(V) == 32) return _mm256_mask_storeu_epi8(destination, mask, (__m256i)vector);
  if constexpr (sizeof(V) == 16) return _mm_mask_storeu_epi8(destination, mask, (__m128i)vector);
#endif
  if constexpr (constexpr int half = kLanesOf<V> / 2; half > 0) {
    const int64_t whole = count >= half ? half : 0;
    const auto low = lanes_from<0, half>(vector, vector);
    if (whole > 0) store(destination, low);
    store_first(static_cast<Element<V>*>(destination) + whole,
                whole > 0 ? lanes_from<half, half>(vector, vector) : low, count - whole);
  } else if (count > 0) {
    store(destination, vector);
  }
}

// Stops the compiler from loading `vector` again for each instruction that uses it, or by lanes.
template <class V>
PLANISH_INLINE V keep_in_register(V vector) {
#ifdef __x86_64__
  asm("" : "+v"(vector));
#else
  asm("" : "+w"(vector));
#endif
  return vector;
}

// Lane i of the result is lane pick(i) of `low` followed by `high`. `Pick` is a captureless lambda.
template <class V, class Pick>
PLANISH_INLINE V shuffle(V low, V high, Pick /*pick*/) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(low, high, Pick{}(I)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>{});
}

template <class V>
PLANISH_INLINE V reverse(V vector) {
  return shuffle(vector, vector, [](int lane) { return kLanesOf<V> - 1 - lane; });
}

// Leaves the even blocks of `a` and `b` in `a`, and the odd ones in `b`. A block is `Block` lanes,
// and each run of `Span` lanes is treated apart.
template <int Block, int Span, class V>
PLANISH_INLINE void unzip(V& a, V& b) {
  constexpr auto even = [](int lane) {
    const int in_half = lane % (Span / 2);
    const int from_b = lane % Span >= Span / 2 ? kLanesOf<V> : 0;
    return from_b + lane / Span * Span + in_half / Block * 2 * Block + in_half % Block;
  };
  const V evens = shuffle(a, b, even);
  b = shuffle(a, b, [](int lane) { return decltype(even){}(lane) + Block; });
  a = evens;
}

// Transposes the square of kLanesOf<V> vectors at `rows`: first inside each 16 bytes, and then
// among them, so that each step is one instruction with no index register.
template <class V, int Distance = 1>
PLANISH_INLINE void transpose(V* rows) {
  constexpr int kPart = sizeof(V) < 16 ? kLanesOf<V> : 16 / sizeof(Element<V>);
  constexpr int kBlock = Distance < kPart ? 1 : kPart;
  constexpr int kSpan = Distance < kPart ? kPart : kLanesOf<V>;
  if constexpr (Distance < kLanesOf<V>) {
    unrolled<kLanesOf<V>>([&](auto row) __attribute__((always_inline)) {
      if constexpr ((row & Distance) == 0) unzip<kBlock, kSpan>(rows[row], rows[row + Distance]);
    });
    transpose<V, 2 * Distance>(rows);
  }
}

}  // namespace planish::cpu::PLANISH_ISA

// Defines kernels_for() of Kernels<float> and Kernels<double>, from a variable template.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLANISH_DEFINE_KERNELS(Kernels, table)     \
  PLANISH_DEFINE_KERNELS_IN(Kernels, table, float) \
  PLANISH_DEFINE_KERNELS_IN(Kernels, table, double)
#define PLANISH_DEFINE_KERNELS_IN(Kernels, table, T)              \
  template <>                                                     \
  const Kernels<T>& kernels_for<Kernels<T>, Isa::PLANISH_ISA>() { \
    return PLANISH_ISA::table<T>;                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
