// The stand-in library for two_stages.py. What a GPU does itself is only declared, as in Apple's
// IR.
#define MSL_INLINE inline __attribute__((always_inline))
#define MSL_INLINE_LAMBDA __attribute__((always_inline))
#define MSL_LIBM(name) __builtin_##name
#define MSL_LINE 0
#define MSL_ATOMIC(address, function, updated) msl::atomic_update(address, operand)
#define MSL_PURE __attribute__((const))

#include "drivers/msl/stdlib/traits.h"

extern char msl_threadgroup_memory[];

namespace msl {

extern "C" MSL_PURE uint function_constant(uint index);

MSL_PURE int count_ones(ulong), leading_zeros(uint), leading_zeros(ulong);
MSL_PURE ulong reversed(ulong);
MSL_PURE float larger(float, float), smaller(float, float), rough_quotient(float, float);
MSL_PURE float sin_pi(float), cos_pi(float), inverse_root(float);
MSL_PURE uint lane();
uint ballot(bool, int), atomic_load(const uint*), compare_and_swap(uint*, uint, uint);
void group_barrier(int, int), lane_barrier(int, int), atomic_store(uint*, uint);
template <class T>
MSL_PURE T high_product(T, T);
template <class T>
T atomic_update(T*, T);

// These take words, so that no value has its address taken.
uint exchange(uint word, uint from);

template <class T>
MSL_INLINE T shuffle(T value, uint from, int) {
  uint words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
  for (uint& word : words) word = exchange(word, from);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}
template <class T, class Combine>
MSL_INLINE T reduce(T value, Combine, int) {
  return shuffle(value, 0, 0);
}
template <class T, class Combine>
MSL_INLINE T scan(T value, T, bool, Combine, int) {
  return shuffle(value, 0, 0);
}

}  // namespace msl

#include "drivers/msl/stdlib/atomics.h"
#include "drivers/msl/stdlib/common.h"
#include "drivers/msl/stdlib/entry.h"
#include "drivers/msl/stdlib/limits.h"
#include "drivers/msl/stdlib/math.h"
#include "drivers/msl/stdlib/matrix.h"

namespace msl {

MSL_PURE uint position(int which);

MSL_INLINE Place place_in(const planish::shader_abi::Geometry& geometry) {
  return {geometry,
          {position(0), position(1), position(2)},
          {position(3), position(4), position(5)},
          {position(6), position(7), position(8)}};
}

}  // namespace msl

#define __METAL_VERSION__ 310
#define METAL_FUNC inline

// CUDA's words, which the adapter has put in.
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
