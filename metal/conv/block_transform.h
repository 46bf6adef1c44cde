// The FFT of 4096 points that overlap-save uses, by one threadgroup of 256.
#pragma once

#include <metal_stdlib>

#include "common/butterflies.h"
#include "conv/arguments.h"

namespace planish {

using Value = Complex<float>;

constant constexpr uint kRadix = 16;

inline float2 as_pair(Value value) { return float2(value.re, value.im); }
inline Value as_value(float2 pair) { return {pair.x, pair.y}; }

// Thread t has value t + 256 i in values[i], before and after. Entry [k][j] of `roots` is
// exp(-2 pi i j k / 4096) for j < 256, and after those comes the same for 256 with j < 16. The
// second exchange is twisted so that neither side of it has a bank conflict.
PLANISH_INLINE void transform(thread Value* values, device const float2* roots,
                              threadgroup float2* exchange, uint t) {
  const uint low = t % kRadix;
  const uint high = t / kRadix;
  dft<16>(values);
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  PLANISH_UNROLL
  for (uint k = 0; k < kRadix; ++k) {
    const uint place = k * kBlockThreads + t;
    exchange[place] = as_pair(k == 0 ? values[0] : values[k] * as_value(roots[place]));
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  PLANISH_UNROLL
  for (uint i = 0; i < kRadix; ++i) {
    values[i] = as_value(exchange[high * kBlockThreads + i * kRadix + low]);
  }

  dft<16>(values);
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  PLANISH_UNROLL
  for (uint k = 0; k < kRadix; ++k) {
    const Value root = as_value(roots[kBlockTile + k * kRadix + low]);
    exchange[k * kBlockThreads + low * kRadix + (high ^ low)] =
        as_pair(k == 0 ? values[0] : values[k] * root);
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  PLANISH_UNROLL
  for (uint i = 0; i < kRadix; ++i) {
    values[i] = as_value(exchange[high * kBlockThreads + i * kRadix + (low ^ i)]);
  }
  dft<16>(values);
}

}  // namespace planish
