// The part of Metal 3.1's library that our shaders may use, with the types that each function
// really takes. It is written apart from the stand-in in csrc/, which accepts more.
#pragma once

#include "types.h"

#define METAL_FUNC inline
#define INFINITY __builtin_huge_valf()
#define NAN __builtin_nanf("")
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define INT_MAX 2147483647
#define UINT_MAX 4294967295u
#define M_PI_F 3.141592654f

#define STRICT_WIDTHS(F, T) F(T, bool) F(T##2, bool2) F(T##3, bool3) F(T##4, bool4)

#define STRICT_COMMON(T, Bool) \
  T abs(T), min(T, T), max(T, T), min3(T, T, T), max3(T, T, T), clamp(T, T, T);

#define STRICT_MATH(T, Bool)                                                                      \
  STRICT_COMMON(T, Bool)                                                                          \
  T acos(T), acosh(T), asin(T), asinh(T), atan(T), atanh(T), ceil(T), cos(T), cosh(T), cospi(T),  \
      exp(T), exp2(T), exp10(T), fabs(T), floor(T), fract(T), log(T), log2(T), log10(T), rint(T), \
      round(T), rsqrt(T), saturate(T), sin(T), sinh(T), sinpi(T), sqrt(T), tan(T), tanh(T),       \
      trunc(T), atan2(T, T), copysign(T, T), divide(T, T), fdim(T, T), fmax(T, T), fmin(T, T),    \
      fmod(T, T), pow(T, T), powr(T, T), fma(T, T, T), sincos(T, thread T&);

#define STRICT_REAL(T, Bool)                                                       \
  STRICT_MATH(T, Bool)                                                             \
  T tanpi(T), fmax3(T, T, T), fmedian3(T, T, T), fmin3(T, T, T), median3(T, T, T); \
  T sign(T), step(T, T), mix(T, T, T), nextafter(T, T), select(T, T, Bool);        \
  Bool isnan(T), isinf(T), isfinite(T), signbit(T);

#define STRICT_INTEGER(T, Bool)                                              \
  STRICT_COMMON(T, Bool)                                                     \
  T clz(T), ctz(T), popcount(T), reverse_bits(T), mulhi(T, T), rotate(T, T), \
      extract_bits(T, uint, uint), insert_bits(T, T, uint, uint), select(T, T, Bool);

namespace strict {

template <class T>
struct Element : When<true, T> {};
template <class T, int N>
struct Element<Vector<T, N>> : When<true, T> {};

// SIMD-group functions take neither bool, bfloat nor 64-bit integers.
template <class T>
using Shuffled =
    when<one_of<typename Element<T>::type, char, uchar, short, ushort, int, uint, half, float>(),
         T>;

}  // namespace strict

namespace metal {

template <class T, int N>
using vec = strict::Vector<T, N>;

STRICT_WIDTHS(STRICT_REAL, float)
STRICT_WIDTHS(STRICT_REAL, half)
STRICT_WIDTHS(STRICT_INTEGER, char)
STRICT_WIDTHS(STRICT_INTEGER, uchar)
STRICT_WIDTHS(STRICT_INTEGER, short)
STRICT_WIDTHS(STRICT_INTEGER, ushort)
STRICT_WIDTHS(STRICT_INTEGER, int)
STRICT_WIDTHS(STRICT_INTEGER, uint)
STRICT_WIDTHS(STRICT_INTEGER, long)
STRICT_WIDTHS(STRICT_INTEGER, ulong)
namespace fast {
STRICT_WIDTHS(STRICT_MATH, float)
}
namespace precise {
STRICT_WIDTHS(STRICT_MATH, float)
}

bool any(bool), any(bool2), any(bool3), any(bool4), all(bool), all(bool2), all(bool3), all(bool4);
float dot(float2, float2), dot(float3, float3), dot(float4, float4), length(float2), length(float4);
float ldexp(float, int), frexp(float, thread int&);
int ilogb(float);

enum class mem_flags { mem_none, mem_device, mem_threadgroup };
mem_flags operator|(mem_flags, mem_flags);
void threadgroup_barrier(mem_flags), simdgroup_barrier(mem_flags);

#define STRICT_SIMD(name, ...) \
  template <class T>           \
  strict::Shuffled<T> name(T, ##__VA_ARGS__);
STRICT_SIMD(simd_broadcast, ushort)
STRICT_SIMD(simd_broadcast_first)
STRICT_SIMD(simd_shuffle, ushort)
STRICT_SIMD(simd_shuffle_xor, ushort)
STRICT_SIMD(simd_shuffle_up, ushort)
STRICT_SIMD(simd_shuffle_down, ushort)
STRICT_SIMD(simd_shuffle_rotate_up, ushort)
STRICT_SIMD(simd_shuffle_rotate_down, ushort)
STRICT_SIMD(simd_shuffle_and_fill_up, T, ushort)
STRICT_SIMD(simd_shuffle_and_fill_down, T, ushort)
STRICT_SIMD(simd_sum)
STRICT_SIMD(simd_product)
STRICT_SIMD(simd_min)
STRICT_SIMD(simd_max)
STRICT_SIMD(simd_and)
STRICT_SIMD(simd_or)
STRICT_SIMD(simd_xor)
STRICT_SIMD(simd_prefix_inclusive_sum)
STRICT_SIMD(simd_prefix_exclusive_sum)
STRICT_SIMD(simd_prefix_inclusive_product)
STRICT_SIMD(simd_prefix_exclusive_product)
struct simd_vote {
  using vote_t = ulong;
  explicit operator vote_t() const;
};
simd_vote simd_ballot(bool);
bool simd_any(bool), simd_all(bool), simd_is_first();

template <class T, int Columns, int Rows = Columns, strict::when<Columns == 8 && Rows == 8> = 0>
struct simdgroup_matrix {
  simdgroup_matrix() = default;
  explicit simdgroup_matrix(T);
};
using simdgroup_float8x8 = simdgroup_matrix<float, 8, 8>;
using simdgroup_half8x8 = simdgroup_matrix<half, 8, 8>;
template <class T, int Columns, int Rows = Columns>
simdgroup_matrix<T, Columns, Rows> make_filled_simdgroup_matrix(T);
template <class D, class A, class B, class C>
void simdgroup_multiply_accumulate(thread simdgroup_matrix<D, 8>&, simdgroup_matrix<A, 8>,
                                   simdgroup_matrix<B, 8>, simdgroup_matrix<C, 8>);

enum memory_order { memory_order_relaxed };
template <class T>
struct atomic {};
using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;

#define STRICT_ATOMIC(T, space)                                                       \
  T atomic_load_explicit(const volatile space atomic<T>*, memory_order),              \
      atomic_exchange_explicit(volatile space atomic<T>*, T, memory_order),           \
      atomic_fetch_add_explicit(volatile space atomic<T>*, T, memory_order),          \
      atomic_fetch_min_explicit(volatile space atomic<T>*, T, memory_order),          \
      atomic_fetch_max_explicit(volatile space atomic<T>*, T, memory_order),          \
      atomic_fetch_and_explicit(volatile space atomic<T>*, T, memory_order),          \
      atomic_fetch_or_explicit(volatile space atomic<T>*, T, memory_order),           \
      atomic_fetch_xor_explicit(volatile space atomic<T>*, T, memory_order);          \
  void atomic_store_explicit(volatile space atomic<T>*, T, memory_order);             \
  bool atomic_compare_exchange_weak_explicit(volatile space atomic<T>*, thread T*, T, \
                                             memory_order, memory_order);

#define STRICT_SHARED_SPACE(space)                                                        \
  STRICT_ATOMIC(int, space)                                                               \
  STRICT_ATOMIC(uint, space)                                                              \
  template <class T>                                                                      \
  void simdgroup_load(thread simdgroup_matrix<T, 8>&, const space strict::when<true, T>*, \
                      ulong = 8, ulong2 = 0, bool = false);                               \
  template <class T>                                                                      \
  void simdgroup_store(simdgroup_matrix<T, 8>, space strict::when<true, T>*, ulong = 8,   \
                       ulong2 = 0, bool = false);
STRICT_SHARED_SPACE(device)
STRICT_SHARED_SPACE(threadgroup)

template <class T>
struct numeric_limits {
  static constexpr T min() { return T(0); }
  static constexpr T max() { return T(0); }
  static constexpr T lowest() { return T(0); }
  static constexpr T epsilon() { return T(0); }
  static constexpr T infinity() { return T(0); }
  static constexpr T quiet_NaN() { return T(0); }
};
template <bool Condition, class T = void>
using enable_if_t = strict::when<Condition, T>;
template <class T, class U>
constexpr __global bool is_same_v = __is_same(T, U);
template <bool Condition, class T, class U>
using conditional_t = __type_pack_element<Condition, U, T>;

// After `using namespace metal`, these collide with a shader's own names.
struct access;
struct address;
struct array;
struct bias;
struct component;
struct coord;
struct filter;
struct level;
struct matrix;
struct mesh;
struct sampler;
struct uniform;
void cross(), determinant(), distance(), normalize(), reflect(), transpose();

}  // namespace metal
