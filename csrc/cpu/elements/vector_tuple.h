// A tuple of vectors that computes as one long vector, for *_simd.cpp files.
//
// A transcendental function is one long chain of dependent instructions, longer than a core looks
// ahead. Running it on a tuple interleaves several chains, which keeps the arithmetic units busy.
#pragma once

#include "cpu/lanes.h"

namespace planish {
namespace cpu::PLANISH_ISA {

// Four chains cover the latency of two fused multiply-add units.
inline constexpr int kTupleSize = kIsa == Isa::baseline ? 1 : 4;

template <class V>
struct VectorTuple {
  V parts[kTupleSize];
};

template <class V>
PLANISH_INLINE V part_of(const VectorTuple<V>& tuple, int index) {
  return tuple.parts[index];
}

template <class Scalar>
  requires std::is_arithmetic_v<Scalar>
PLANISH_INLINE Scalar part_of(Scalar scalar, int /*index*/) {
  return scalar;
}

// Returns a VectorTuple of `expression` at each `index`. Spelled out, it compiles much sooner than
// a loop.
#define PLANISH_EACH_PART(expression)                                                             \
  return [&]<int... index>(std::integer_sequence<int, index...>) __attribute__((always_inline)) { \
    return tuple_of((expression)...);                                                             \
  }(std::make_integer_sequence<int, kTupleSize>{})

template <class V, class... Rest>
PLANISH_INLINE VectorTuple<V> tuple_of(V first, Rest... rest) {
  return {{first, rest...}};
}

template <class T>
inline constexpr bool kIsTuple = false;
template <class V>
inline constexpr bool kIsTuple<VectorTuple<V>> = true;

#define PLANISH_TUPLE_OPERATOR(op)                             \
  template <class A, class B>                                  \
    requires(kIsTuple<A> || kIsTuple<B>)                       \
  PLANISH_INLINE auto operator op(A a, B b) {                  \
    PLANISH_EACH_PART(part_of(a, index) op part_of(b, index)); \
  }

PLANISH_TUPLE_OPERATOR(+)
PLANISH_TUPLE_OPERATOR(-)
PLANISH_TUPLE_OPERATOR(*)
PLANISH_TUPLE_OPERATOR(/)
PLANISH_TUPLE_OPERATOR(&)
PLANISH_TUPLE_OPERATOR(|)
PLANISH_TUPLE_OPERATOR(^)
PLANISH_TUPLE_OPERATOR(<<)
PLANISH_TUPLE_OPERATOR(>>)
PLANISH_TUPLE_OPERATOR(<)
PLANISH_TUPLE_OPERATOR(>)
PLANISH_TUPLE_OPERATOR(>=)
PLANISH_TUPLE_OPERATOR(==)

template <class V>
PLANISH_INLINE VectorTuple<V> operator-(VectorTuple<V> a) {
  PLANISH_EACH_PART(-a.parts[index]);
}

// By parts, since a copy of the whole would go through the stack.
template <class B>
  requires kIsTuple<B>
PLANISH_INLINE B load(const void* source) {
  using V = std::remove_extent_t<decltype(B::parts)>;
  PLANISH_EACH_PART(load<V>(static_cast<const std::byte*>(source) + index * sizeof(V)));
}

template <class V>
PLANISH_INLINE void store(void* destination, VectorTuple<V> tuple) {
  PLANISH_UNROLL
  for (int index = 0; index < kTupleSize; ++index)
    store(static_cast<std::byte*>(destination) + index * sizeof(V), tuple.parts[index]);
}

template <class Mask, class V>
PLANISH_INLINE VectorTuple<V> choose(VectorTuple<Mask> mask, VectorTuple<V> if_true,
                                     VectorTuple<V> if_false) {
  PLANISH_EACH_PART(
      planish::choose(mask.parts[index], if_true.parts[index], if_false.parts[index]));
}

template <class V>
struct TupleLanes {
  using T = VectorTuple<V>;
  using Part = Lanes<V>;
  using Scalar = typename Part::Scalar;
  using Bits = VectorTuple<typename Part::Bits>;

  static PLANISH_INLINE Bits to_bits(T a) { PLANISH_EACH_PART(Part::to_bits(a.parts[index])); }
  static PLANISH_INLINE T from_bits(Bits a) { PLANISH_EACH_PART(Part::from_bits(a.parts[index])); }
  static PLANISH_INLINE T sqrt(T a) { PLANISH_EACH_PART(Part::sqrt(a.parts[index])); }
  static PLANISH_INLINE T slow_sin(T a) { PLANISH_EACH_PART(Part::slow_sin(a.parts[index])); }
  static PLANISH_INLINE T slow_cos(T a) { PLANISH_EACH_PART(Part::slow_cos(a.parts[index])); }
  static PLANISH_INLINE T slow_tan(T a) { PLANISH_EACH_PART(Part::slow_tan(a.parts[index])); }

  static PLANISH_INLINE T lesser(T a, T b) {
    PLANISH_EACH_PART(Part::lesser(a.parts[index], b.parts[index]));
  }
  static PLANISH_INLINE T greater(T a, T b) {
    PLANISH_EACH_PART(Part::greater(a.parts[index], b.parts[index]));
  }
  static PLANISH_INLINE T scale(T a, T n) {
    PLANISH_EACH_PART(Part::scale(a.parts[index], n.parts[index]));
  }
  static PLANISH_INLINE T fused(T a, T b, T c) {
    PLANISH_EACH_PART(Part::fused(a.parts[index], b.parts[index], c.parts[index]));
  }

  template <class Mask>
  static PLANISH_INLINE bool any_lane(VectorTuple<Mask> mask) {
    Mask all = mask.parts[0];
    PLANISH_UNROLL
    for (int index = 1; index < kTupleSize; ++index) all |= mask.parts[index];
    return Part::any_lane(all);
  }
};

#undef PLANISH_TUPLE_OPERATOR
#undef PLANISH_EACH_PART

}  // namespace cpu::PLANISH_ISA

template <class V>
struct Lanes<cpu::PLANISH_ISA::VectorTuple<V>> : cpu::PLANISH_ISA::TupleLanes<V> {};

}  // namespace planish
