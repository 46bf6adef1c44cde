// One complex number in each lane, in registers, for the FFT's *_simd.cpp files.
#pragma once

#include "common/complex.h"
#include "cpu/simd.h"

namespace planish::cpu::PLANISH_ISA {

template <class T>
using ComplexVec = Complex<Vec<T>>;

// The real and imaginary parts in one.
template <class T>
inline constexpr int64_t kVecParts = 2 * kLanes<T>;

template <class T>
PLANISH_INLINE ComplexVec<T> load_split(const T* source, int64_t to_imaginary = kLanes<T>) {
  return {load<Vec<T>>(source), load<Vec<T>>(source + to_imaginary)};
}

template <class T>
PLANISH_INLINE void store_split(T* target, ComplexVec<T> value, int64_t to_imaginary = kLanes<T>) {
  store(target, value.re);
  store(target + to_imaginary, value.im);
}

// Hides a stride from the compiler, once in each iteration of a loop. It would otherwise work out
// all of its multiples beforehand and keep them on the stack, which slows a butterfly by a quarter.
template <class Stride>
PLANISH_INLINE Stride opaque(Stride stride) {
  asm volatile("" : "+r"(stride));
  return stride;
}

// Prefetches go to the second-level cache, since the first is full of the transform in hand.
inline constexpr int kSecondLevel = 2;

template <class T>
PLANISH_INLINE void prefetch_vec(const T* source) {
  __builtin_prefetch(source, 0, kSecondLevel);
  if (kVectorBytes == 64) __builtin_prefetch(source + kLanes<T>, 0, kSecondLevel);
}

// AVX2 has no shuffle of two vectors across their halves, and GCC makes up for it with three slow
// ones. So halves are exchanged first, in a step that is hidden from it.
template <class V>
inline constexpr bool kShufflesByHalves = kIsa == Isa::avx2 && sizeof(V) == 32;

// From two vectors of alternating real and imaginary parts.
template <class V>
PLANISH_INLINE Complex<V> deinterleave(V low, V high) {
  constexpr int kWidth = kLanesOf<V>;
  if constexpr (kShufflesByHalves<V>) {
    unzip<kWidth / 2, kWidth>(low, high);
    low = keep_in_register(low);
    high = keep_in_register(high);
  }
  unzip<1, kShufflesByHalves<V> ? kWidth / 2 : kWidth>(low, high);
  return {low, high};
}

// The first or the second half of each run of `Span` lanes, as alternating parts.
template <int Half, int Span, class V>
PLANISH_INLINE V zip(Complex<V> value) {
  return shuffle(value.re, value.im, [](int lane) {
    return lane % 2 * kLanesOf<V> + lane / Span * Span + Half * Span / 2 + lane % Span / 2;
  });
}

// The first or the second of the two vectors that deinterleave() takes.
template <int Half, class V>
PLANISH_INLINE V interleave(Complex<V> value) {
  constexpr int kWidth = kLanesOf<V>;
  if constexpr (kShufflesByHalves<V>) {
    V halves[2] = {keep_in_register(zip<0, kWidth / 2>(value)),
                   keep_in_register(zip<1, kWidth / 2>(value))};
    unzip<kWidth / 2, kWidth>(halves[0], halves[1]);
    return halves[Half];
  }
  return zip<Half, kWidth>(value);
}

template <class T>
PLANISH_INLINE ComplexVec<T> load_interleaved(const T* source) {
  return deinterleave(load<Vec<T>>(source), load<Vec<T>>(source + kLanes<T>));
}

template <class T>
PLANISH_INLINE void store_interleaved(T* target, ComplexVec<T> value) {
  store(target, interleave<0>(value));
  store(target + kLanes<T>, interleave<1>(value));
}

}  // namespace planish::cpu::PLANISH_ISA
