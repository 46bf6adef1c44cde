// result[i] = f(first[i], second[i]) on dense vectors, for each function of planish.math. The
// formulas are those of metal/common, which the shaders use too.
#include <numbers>

#include "common/logarithm.h"
#include "common/trigonometry.h"
#include "cpu/elements/codecs.h"
#include "cpu/elements/math.h"
#include "cpu/elements/series.h"
#include "cpu/elements/vector_tuple.h"
#include "cpu/lane_sum.h"

namespace planish::cpu::PLANISH_ISA {

#ifdef __AVX512F__
// Replaces elementary::binade_of, by instructions that need no help with any kind of number.
template <class V>
PLANISH_INLINE elementary::Binade<VectorTuple<V>> binade_of(VectorTuple<V> x) {
  constexpr auto kNanIfNegative =
      static_cast<_MM_MANTISSA_SIGN_ENUM>(_MM_MANT_SIGN_nan | _MM_MANT_SIGN_zero);
  elementary::Binade<VectorTuple<V>> parts;
  PLANISH_UNROLL
  for (int part = 0; part < kTupleSize; ++part) {
    V exponent;
    V mantissa;
    if constexpr (sizeof(Element<V>) == 4) {
      exponent = _mm512_getexp_ps(x.parts[part]);
      mantissa = _mm512_getmant_ps(x.parts[part], _MM_MANT_NORM_1_2, kNanIfNegative);
    } else {
      exponent = _mm512_getexp_pd(x.parts[part]);
      mantissa = _mm512_getmant_pd(x.parts[part], _MM_MANT_NORM_1_2, kNanIfNegative);
    }
    const auto is_high = mantissa > std::numbers::sqrt2_v<Element<V>>;
    parts.exponent.parts[part] = is_high ? exponent + 1 : exponent;
    parts.fraction.parts[part] = (is_high ? mantissa * 0.5F : mantissa) - 1;
  }
  return parts;
}
#endif

namespace {

template <auto Function, class T>
PLANISH_INLINE T call(T first, T second) {
  if constexpr (std::is_invocable_v<decltype(Function), T>) {
    return Function(first);
  } else {
    return Function(first, second);
  }
}

// A way to apply a function of one or two inputs to `kCount` elements of type `Stored`. This one
// has them in `T`, which is a vector or a VectorTuple.
template <class Real, class T>
struct InVectors {
  using Stored = Real;
  static constexpr int kCount = sizeof(T) / sizeof(Real);

  template <auto Function>
  static PLANISH_INLINE void run(const Real* first, const Real* second, Real* result) {
    store(result, call<Function>(load<T>(first), load<T>(second)));
  }
};

// This one converts from and to a half type.
template <class Codec>
struct InHalves {
  using Stored = uint16_t;
  static constexpr int kCount = 2 * kLanes<float>;

  template <auto Function>
  static PLANISH_INLINE void run(const Stored* first, const Stored* second, Stored* result) {
    constexpr int next = kLanes<float>;
    Codec::template write<Codec>(
        result, call<Function>(Codec::read(first), Codec::read(second)),
        call<Function>(Codec::read(first + next), Codec::read(second + next)));
  }
};

template <class Access, auto Function>
void apply(const void* first, const void* second, void* result, int64_t count,
           Broadcast broadcast) {
  using Stored = typename Access::Stored;
  const auto* a = static_cast<const Stored*>(first);
  const auto* b = static_cast<const Stored*>(second);
  const int64_t a_step = broadcast == Broadcast::first ? 0 : Access::kCount;
  const int64_t b_step = broadcast == Broadcast::second ? 0 : Access::kCount;
  for (int64_t at = 0; at < count; at += Access::kCount, a += a_step, b += b_step) {
    Access::template run<Function>(a, b, static_cast<Stored*>(result) + at);
  }
}

// `operations` is about how many vector instructions `Function` takes.
template <class Access, auto Function>
constexpr ElementFunction entry(int operations) {
  static_assert(Access::kCount <= kLargestUnroll);
  constexpr int lanes = sizeof(typename Access::Stored) == 8 ? kLanes<double> : kLanes<float>;
  return {apply<Access, Function>, std::max(Access::kCount, kCastUnroll),
          0.15F * static_cast<float>(operations) / lanes};
}

// Without AVX-512's instruction for it, scaling a result that may overflow or be subnormal is a
// third of the work. The bits are the same either way.
template <class T>
PLANISH_INLINE T exp_of_mostly_moderate(T x) {
  using Layout = Encoding<ScalarOf<T>>;
  constexpr ScalarOf<T> moderate = (Layout::bias() - 2) * SeriesOf<T>::ln2();
  if (kIsa == Isa::avx512 || Lanes<T>::any_lane(magnitude_of(x) > moderate))
    return elementary::exp(x);
  const elementary::Octaves<T> parts = elementary::octaves_of(x);
  return (elementary::expm1_in_octave(parts.rest) + 1.0F) * power_of_two(parts.n);
}

// Calls add(operation, instructions, function) for each operation that takes only a few.
template <class Add>
constexpr void add_cheap_operations(const Add& add) {
  add(MathOperation::add, 1, [](auto a, auto b) { return a + b; });
  add(MathOperation::subtract, 1, [](auto a, auto b) { return a - b; });
  add(MathOperation::multiply, 1, [](auto a, auto b) { return a * b; });
  add(MathOperation::divide, 10, [](auto a, auto b) { return a / b; });
  add(MathOperation::square, 1, [](auto x) { return x * x; });
  add(MathOperation::cube, 2, [](auto x) { return x * x * x; });
  add(MathOperation::inverse, 10, [](auto x) { return 1 / x; });
  add(MathOperation::inverse_square, 10, [](auto x) { return (1 / x) * (1 / x); });
}

template <class Codec>
constexpr RealKernels make_half_table() {
  RealKernels table{};
  add_cheap_operations([&]<class Function>(MathOperation operation, int operations, Function) {
    table.operations[static_cast<size_t>(operation)] =
        entry<InHalves<Codec>, Function{}>(operations + 4);
  });
  return table;
}

// Magnitudes order as their bits do, which puts NaN last.
template <class V>
PLANISH_INLINE V larger_magnitude(V value, V so_far) {
  const BitsOf<V> bits = to_bits(magnitude_of(value));
  return from_bits<V>(bits > to_bits(so_far) ? bits : to_bits(so_far));
}

template <class Real>
void raise_maxima(const void* magnitudes, int64_t count, int64_t block, void* maxima) {
  using V = Vec<Real>;
  const auto* values = static_cast<const Real*>(magnitudes);
  auto* maximum = static_cast<Real*>(maxima);
  for (int64_t at = 0; at < count; ++maximum) {
    const int64_t end = count - at < block ? count : at + block;
    V largest = splat<V>(*maximum);
    for (; at + kLanes<Real> <= end; at += kLanes<Real>)
      largest = larger_magnitude(load<V>(values + at), largest);
    if (at < end) largest = larger_magnitude(load_first<V>(values + at, end - at), largest);
    *maximum = fold_lanes(largest, [](V a, V b) { return larger_magnitude(a, b); });
    at = end;
  }
}

template <class Real>
void repeat(const void* values, int64_t count, int64_t block, void* repeated) {
  const auto* value = static_cast<const Real*>(values);
  for (int64_t start = 0; start < count; start += block, ++value) {
    const int64_t end = count - start < block ? count : start + block;
    for (int64_t at = start; at < end; at += kLanes<Real>) {
      store(static_cast<Real*>(repeated) + at, splat<Vec<Real>>(*value));
    }
  }
}

template <class Real>
constexpr RealKernels make_table() {
  using V = Vec<Real>;
  using B = VectorTuple<V>;
  using InTuples = InVectors<Real, B>;
  // Where memory is the limit, Zen 4 is 5% quicker with 32-byte vectors than with 64-byte ones.
  using S = Vec<Real, std::min(kVectorBytes, 32) / sizeof(Real)>;
  constexpr int longer = sizeof(Real) == 8 ? 10 : 0;
  RealKernels table{
      {}, entry<InVectors<Real, V>, larger_magnitude<V>>(2), raise_maxima<Real>, repeat<Real>};
  const auto add = [&](MathOperation operation, ElementFunction function) {
    table.operations[static_cast<size_t>(operation)] = function;
  };
  add_cheap_operations([&]<class Function>(MathOperation operation, int operations, Function) {
    add(operation, entry<InVectors<Real, S>, Function{}>(operations));
  });
  add(MathOperation::root, entry<InVectors<Real, V>, elementary::root<V>>(10));
  add(MathOperation::inverse_root,
      entry<InVectors<Real, V>, [](V x) { return 1 / elementary::root(x); }>(20));
  add(MathOperation::pow, entry<InTuples, elementary::pow<B>>(60 + longer));
  add(MathOperation::atan2, entry<InTuples, elementary::atan2<B>>(30 + longer));
  add(MathOperation::exp, entry<InTuples, exp_of_mostly_moderate<B>>(15 + longer));
  add(MathOperation::exp2, entry<InTuples, elementary::exp2<B>>(15 + longer));
  add(MathOperation::expm1, entry<InTuples, elementary::expm1<B>>(20 + longer));
  add(MathOperation::log, entry<InTuples, elementary::log<B>>(20 + longer));
  add(MathOperation::log2, entry<InTuples, elementary::log2<B>>(20 + longer));
  add(MathOperation::log1p, entry<InTuples, elementary::log1p<B>>(30 + longer));
  add(MathOperation::sin, entry<InTuples, elementary::sin<B>>(20 + longer));
  add(MathOperation::cos, entry<InTuples, elementary::cos<B>>(20 + longer));
  add(MathOperation::tan, entry<InTuples, elementary::tan<B>>(20 + longer));
  add(MathOperation::asin, entry<InTuples, elementary::asin<B>>(20 + longer));
  add(MathOperation::acos, entry<InTuples, elementary::acos<B>>(20 + longer));
  add(MathOperation::atan, entry<InTuples, elementary::atan<B>>(20 + longer));
  add(MathOperation::sinh, entry<InTuples, elementary::sinh<B>>(25 + longer));
  add(MathOperation::cosh, entry<InTuples, elementary::cosh<B>>(25 + longer));
  add(MathOperation::tanh, entry<InTuples, elementary::tanh<B>>(25 + longer));
  add(MathOperation::erf, entry<InTuples, elementary::erf<B>>(25 + longer));
  return table;
}

constexpr MathKernels kTable = {.float64 = make_table<double>(),
                                .float32 = make_table<float>(),
                                .float16 = make_half_table<Float16Codec>(),
                                .bfloat16 = make_half_table<BFloat16Codec>()};

}  // namespace
}  // namespace planish::cpu::PLANISH_ISA

template <>
const planish::cpu::MathKernels&
planish::cpu::kernels_for<planish::cpu::MathKernels, planish::cpu::PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kTable;
}
