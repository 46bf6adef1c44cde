// What the stand-in library needs from the simulator: the host's C library, and calls back into
// the scheduler wherever a thread has to wait for others.
#pragma once

#define PLANISH_MSL_SIM 1
#define MSL_INLINE inline __attribute__((always_inline))
#define MSL_INLINE_LAMBDA __attribute__((always_inline))
#define MSL_LIBM(name) __builtin_##name
#define MSL_LINE __builtin_LINE()
#define MSL_ATOMIC(address, function, updated) \
  msl::atomic_update(address, [operand](T old) { return updated; })
#define MSL_EXPORT extern "C" __attribute__((visibility("default")))
// The checker is not to see the loads and stores of such a function.
#define MSL_PROBE __attribute__((no_sanitize("thread"), noinline))
#ifdef MSL_CHECKED
#define MSL_UNWATCHED MSL_PROBE inline
#else
#define MSL_UNWATCHED MSL_INLINE
#endif

#include "drivers/msl/sim_abi.h"
#include "drivers/msl/stdlib/traits.h"

namespace msl {

static planish::shader_abi::Runtime runtime;
static const uint* constant_values;
static uint constant_count;

MSL_INLINE uint function_constant(uint index) {
  return index < constant_count ? constant_values[index] : 0;
}

// Function constants are variables here, so that one compilation serves all their values.
// Each of them, and each constant derived from them, is set by one of these, in source order.
struct Setter {
  static inline Setter* first = nullptr;
  static inline Setter** last = &first;
  void (*set)();
  Setter* next = nullptr;

  explicit Setter(void (*function)()) : set(function) {
    *last = this;
    last = &next;
  }
};

MSL_EXPORT MSL_PROBE void planish_configure(const planish::shader_abi::Runtime* host,
                                            const uint* values, uint count) {
  runtime = {};  // no thread is running yet, for a probe to tell of
  constant_values = values;
  constant_count = count;
  for (Setter* setter = Setter::first; setter != nullptr; setter = setter->next) setter->set();
  runtime = *host;
}

template <class T>
constexpr size_t element_bytes = sizeof(metal::conditional_t<same<const T, const void>, char, T>);

template <class T, size_t N>
constexpr size_t element_bytes<T[N]> = element_bytes<T>;

template <class T>
MSL_INLINE T& threadgroup_variable(T& declared, const char* name) {
  return *(T*)runtime.threadgroup_variable((const void*)&declared, sizeof(T), element_bytes<T>,
                                           name);
}

MSL_INLINE int count_ones(ulong x) { return __builtin_popcountl(x); }
MSL_INLINE int leading_zeros(uint x) { return x == 0 ? 32 : __builtin_clz(x); }
MSL_INLINE int leading_zeros(ulong x) { return x == 0 ? 64 : __builtin_clzl(x); }
MSL_INLINE ulong reversed(ulong x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(x);
}
template <class T>
MSL_INLINE T high_product(T a, T b) {
  return T((unsigned __int128)a * (unsigned __int128)b >> (8 * sizeof(T)));
}
MSL_INLINE float larger(float a, float b) { return a < b || a != a ? b : a; }
MSL_INLINE float smaller(float a, float b) { return b < a || a != a ? b : a; }
MSL_INLINE float sin_pi(double x) {
  const double turns = __builtin_rint(x);
  const double sine = __builtin_sin(3.141592653589793 * (x - turns));
  return __builtin_fmod(turns, 2) == 0 ? sine : -sine;
}
MSL_INLINE float cos_pi(float x) { return sin_pi(0.5 - __builtin_fmod(x, 2)); }
MSL_INLINE float rough_quotient(float x, float y) { return x * (1 / y); }
MSL_INLINE float inverse_root(float x) { return 1 / __builtin_sqrt(x); }

MSL_INLINE uint atomic_load(const uint* address) { return runtime.atomic_load(address); }
MSL_INLINE uint compare_and_swap(uint* address, uint expected, uint desired) {
  return runtime.compare_and_swap(address, expected, desired, true);
}
template <class T, class Update>
MSL_INLINE T atomic_update(T* address, Update update) {
  for (uint old = 0;;) {
    const uint found =
        compare_and_swap((uint*)address, old, as_type<uint>(update(as_type<T>(old))));
    if (found == old) return as_type<T>(old);
    old = found;
  }
}

MSL_INLINE void atomic_store(uint* address, uint value) {
  uint old = 0;
  for (uint found; (found = runtime.compare_and_swap(address, old, value, false)) != old;)
    old = found;
}

MSL_INLINE void group_barrier(int flags, int line) { runtime.group_barrier(flags, line); }
MSL_INLINE void lane_barrier(int flags, int line) { runtime.lane_barrier(flags, line); }
MSL_INLINE uint lane() { return runtime.lane(); }

// Every lane's value, valid until this SIMD-group's next call. An idle lane's is all ones: NaN.
template <class T>
struct Gathered {
  uint lanes;
  const T* values;
  MSL_INLINE bool has(uint lane) const { return lanes >> lane & 1; }
};

template <class T>
MSL_INLINE Gathered<T> gather(const T& value, int line) {
  static_assert(sizeof(T) <= planish::shader_abi::kLaneBytes);
  const planish::shader_abi::Exchange* exchange = runtime.gather(&value, sizeof(T), line);
  return {exchange->lanes, (const T*)exchange->values};
}

template <class T>
MSL_UNWATCHED T shuffle(T value, uint from, int line) {
  return gather(value, line).values[from % 32];
}

MSL_PROBE inline uint ballot(bool vote, int line) {
  const Gathered<bool> votes = gather(vote, line);
  uint lanes = 0;
  for (uint i = 0; i < 32; ++i) lanes |= uint(votes.has(i) && votes.values[i]) << i;
  return lanes;
}

// A whole SIMD-group adds in pairs, as a GPU does, which rounds less than a running total.
template <class T, class Combine>
MSL_PROBE T reduce(T value, Combine combine, int line) {
  const Gathered<T> all = gather(value, line);
  if (all.lanes == 0xffffffff) {
    T totals[16];
    for (uint i = 0; i < 16; ++i) totals[i] = combine(all.values[i], all.values[i + 16]);
    for (uint count = 8; count > 0; count /= 2) {
      for (uint i = 0; i < count; ++i) totals[i] = combine(totals[i], totals[i + count]);
    }
    return totals[0];
  }
  const uint first = __builtin_ctz(all.lanes);
  T total = all.values[first];
  for (uint i = first + 1; i < 32; ++i) {
    if (all.has(i)) total = combine(total, all.values[i]);
  }
  return total;
}

template <class T, class Combine>
MSL_PROBE T scan(T value, T total, bool inclusive, Combine combine, int line) {
  const Gathered<T> all = gather(value, line);
  for (uint i = 0, end = lane() + inclusive; i < end; ++i) {
    if (all.has(i)) total = combine(total, all.values[i]);
  }
  return total;
}

}  // namespace msl

#ifdef MSL_CHECKED
#include "drivers/msl/stdlib/hooks_sim.h"
#endif
