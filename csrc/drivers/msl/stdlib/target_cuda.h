// What the stand-in library needs from an NVIDIA GPU. A SIMD-group is a warp.
#pragma once

#define PLANISH_MSL_CUDA 1
#define MSL_INLINE __forceinline__
#define MSL_INLINE_LAMBDA
#define MSL_LIBM(name) ::name
#define MSL_LINE 0
#define MSL_ATOMIC(address, function, updated) ::function(address, operand)

// The lanes that take part in a SIMD-group function. Those that have returned are left out. Our own
// shaders never make such a call from a divergent branch, and so need not ask.
#ifdef MSL_USER_KERNEL
#define MSL_LANES __activemask()
#else
#define MSL_LANES 0xffffffffu
#endif

#include "drivers/msl/stdlib/traits.h"

extern __shared__ __align__(16) char msl_threadgroup_memory[];

namespace msl {

MSL_INLINE ushort hardware_to_half(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
MSL_INLINE ushort hardware_to_bfloat(float value) {
  ushort bits = 0;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#endif
  return bits;
}
MSL_INLINE float hardware_from_half(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

MSL_INLINE int count_ones(ulong x) { return __popc(uint(x)) + __popc(uint(x >> 32)); }
MSL_INLINE int leading_zeros(uint x) { return __clz(x); }
MSL_INLINE int leading_zeros(ulong x) { return __clzll(x); }
MSL_INLINE ulong reversed(ulong x) { return __brevll(x); }
MSL_INLINE int high_product(int a, int b) { return __mulhi(a, b); }
MSL_INLINE uint high_product(uint a, uint b) { return __umulhi(a, b); }
MSL_INLINE long high_product(long a, long b) { return __mul64hi(a, b); }
MSL_INLINE ulong high_product(ulong a, ulong b) { return __umul64hi(a, b); }
MSL_INLINE float larger(float a, float b) { return ::fmaxf(a, b); }
MSL_INLINE float smaller(float a, float b) { return ::fminf(a, b); }
MSL_INLINE float sin_pi(float x) { return ::sinpif(x); }
MSL_INLINE float cos_pi(float x) { return ::cospif(x); }
MSL_INLINE float rough_quotient(float x, float y) {
  float inverse;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(y));
  return x * inverse;
}
MSL_INLINE float inverse_root(float x) { return ::rsqrtf(x); }

MSL_INLINE uint atomic_load(const uint* address) { return *(const volatile uint*)address; }
MSL_INLINE void atomic_store(uint* address, uint value) { *(volatile uint*)address = value; }
MSL_INLINE uint compare_and_swap(uint* address, uint expected, uint desired) {
  return ::atomicCAS(address, expected, desired);
}

MSL_INLINE void group_barrier(int, int) { __syncthreads(); }
MSL_INLINE void lane_barrier(int, int) { __syncwarp(MSL_LANES); }
MSL_INLINE uint ballot(bool vote, int) { return __ballot_sync(MSL_LANES, vote); }

MSL_INLINE uint lane() {
  uint index;
  asm("mov.u32 %0, %%laneid;" : "=r"(index));
  return index;
}

template <class T>
MSL_INLINE T shuffle(T value, uint from, int) {
  uint words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (uint& word : words) word = __shfl_sync(MSL_LANES, word, from);
  memcpy(&value, words, sizeof(T));
  return value;
}

template <class T, class Combine>
MSL_INLINE T reduce(T value, Combine combine, int) {
  uint lanes = ballot(true, 0);
  if (lanes == 0xffffffff) {
#pragma unroll
    for (uint mask = 16; mask > 0; mask /= 2)
      value = combine(value, shuffle(value, lane() ^ mask, 0));
    return value;
  }
  T total = shuffle(value, __ffs(lanes) - 1, 0);
  while (lanes &= lanes - 1) total = combine(total, shuffle(value, __ffs(lanes) - 1, 0));
  return total;
}

template <class T, class Combine>
MSL_INLINE T scan(T value, T total, bool inclusive, Combine combine, int) {
  uint lanes = ballot(true, 0);
  if (lanes == 0xffffffff) {
#pragma unroll
    for (uint delta = 1; delta < 32; delta *= 2) {
      const T lower = shuffle(value, lane() - delta, 0);
      if (lane() >= delta) value = combine(lower, value);
    }
    const T before = shuffle(value, lane() - 1, 0);
    return inclusive ? value : lane() > 0 ? before : total;
  }
  for (; lanes != 0; lanes &= lanes - 1) {
    const uint from = __ffs(lanes) - 1;
    const T other = shuffle(value, from, 0);
    if (from < lane() + inclusive) total = combine(total, other);
  }
  return total;
}

// MSL_CONSTANTS lists the values by index. One that was not given is zero.
constexpr uint function_constant(uint index) {
  constexpr uint values[] = {MSL_CONSTANTS 0};
  return index < sizeof(values) / sizeof(uint) ? values[index] : 0;
}

}  // namespace msl
