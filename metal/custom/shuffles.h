// Shuffles of the types that Metal's own do not take, as MLX gives them.
#pragma once

#include "custom/complex.h"

// `to` and `from` convert between T and a type that Metal shuffles.
#define PLANISH_SHUFFLE(name, T, to, from) \
  inline T name(T value, ushort lane) { return from(metal::name(to(value), lane)); }
#define PLANISH_FILLING_SHUFFLE(name, T, to, from)           \
  inline T name(T value, T filling, ushort delta) {          \
    return from(metal::name(to(value), to(filling), delta)); \
  }
#define PLANISH_SHUFFLES(T, to, from)             \
  PLANISH_SHUFFLE(simd_shuffle, T, to, from)      \
  PLANISH_SHUFFLE(simd_shuffle_up, T, to, from)   \
  PLANISH_SHUFFLE(simd_shuffle_down, T, to, from) \
  PLANISH_FILLING_SHUFFLE(simd_shuffle_and_fill_up, T, to, from)

inline float2 planish_parts(complex64_t value) { return float2(value.real, value.imag); }

PLANISH_SHUFFLES(uint64_t, as_type<uint2>, as_type<uint64_t>)
PLANISH_SHUFFLES(int64_t, as_type<uint2>, as_type<int64_t>)
PLANISH_SHUFFLES(bool, uint, bool)
PLANISH_SHUFFLES(complex64_t, planish_parts, complex64_t)

namespace metal {

#define PLANISH_BFLOAT_SHUFFLE(name) PLANISH_SHUFFLE(name, bfloat, as_type<ushort>, as_type<bfloat>)
PLANISH_SHUFFLES(bfloat, as_type<ushort>, as_type<bfloat>)
PLANISH_BFLOAT_SHUFFLE(simd_broadcast)
PLANISH_BFLOAT_SHUFFLE(simd_shuffle_xor)
PLANISH_BFLOAT_SHUFFLE(simd_shuffle_rotate_up)
PLANISH_BFLOAT_SHUFFLE(simd_shuffle_rotate_down)
PLANISH_FILLING_SHUFFLE(simd_shuffle_and_fill_down, bfloat, as_type<ushort>, as_type<bfloat>)

}  // namespace metal
