#include <numbers>

#include "common/logarithm.h"
#include "common/trigonometry.h"
#include "cpu/elements/bundle.h"
#include "cpu/elements/codecs.h"
#include "cpu/elements/math.h"
#include "cpu/elements/series.h"

namespace planish::cpu::PLANISH_ISA {

#ifdef __AVX512F__
// Replaces elementary::binade_of, by instructions that need no help with any kind of number.
template <class V>
PLANISH_INLINE elementary::Binade<Bundle<V>> binade_of(Bundle<V> x) {
  constexpr auto kNanIfNegative =
      static_cast<_MM_MANTISSA_SIGN_ENUM>(_MM_MANT_SIGN_nan | _MM_MANT_SIGN_zero);
  elementary::Binade<Bundle<V>> parts;
  PLANISH_UNROLL
  for (int part = 0; part < kBundled; ++part) {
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

template <class V>
PLANISH_INLINE void read(V& vector, const char* source) {
  vector = load<V>(source);
}

template <class V>
PLANISH_INLINE void read(Bundle<V>& bundle, const char* source) {
  PLANISH_UNROLL
  for (int part = 0; part < kBundled; ++part) read(bundle.parts[part], source + part * sizeof(V));
}

template <class V>
PLANISH_INLINE void write(char* destination, V vector) {
  store(destination, vector);
}

template <class V>
PLANISH_INLINE void write(char* destination, Bundle<V> bundle) {
  PLANISH_UNROLL
  for (int part = 0; part < kBundled; ++part)
    store(destination + part * sizeof(V), bundle.parts[part]);
}

// T is a vector or a Bundle, and `Function` takes one or two of them.
template <class Real, class T, auto Function>
void apply(const void* first, const void* second, void* result, int64_t count) {
  const size_t bytes = count * sizeof(Real);
  for (size_t at = 0; at < bytes; at += sizeof(T)) {
    T a;
    read(a, static_cast<const char*>(first) + at);
    if constexpr (std::is_invocable_v<decltype(Function), T>) {
      write(static_cast<char*>(result) + at, Function(a));
    } else {
      T b;
      read(b, static_cast<const char*>(second) + at);
      write(static_cast<char*>(result) + at, Function(a, b));
    }
  }
}

// `operations` is about how many vector instructions a function takes.
template <class Real>
constexpr float nanoseconds_for(int operations) {
  return 0.15F * static_cast<float>(operations) / kLanes<Real>;
}

template <class Real, class T, auto Function>
constexpr ElementFunction entry(int operations) {
  constexpr int lanes = sizeof(T) / sizeof(Real);
  static_assert(lanes <= kLargestGranule);
  return {apply<Real, T, Function>, std::max(lanes, kStepGranule),
          nanoseconds_for<Real>(operations)};
}

// For a half type, which `Codec` reads and writes.
template <class Codec, auto Function>
void apply_to_halves(const void* first, const void* second, void* result, int64_t count) {
  const auto compute = [&](int64_t at) __attribute__((always_inline)) {
    const Floats a = Codec::read(static_cast<const uint16_t*>(first) + at);
    if constexpr (std::is_invocable_v<decltype(Function), Floats>) {
      return Function(a);
    } else {
      return Function(a, Codec::read(static_cast<const uint16_t*>(second) + at));
    }
  };
  for (int64_t at = 0; at < count; at += 2 * kLanes<float>) {
    Codec::template write<Codec>(static_cast<uint16_t*>(result) + at, compute(at),
                                 compute(at + kLanes<float>));
  }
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
    table.operations[static_cast<size_t>(operation)] = {
        apply_to_halves<Codec, Function{}>, kStepGranule, nanoseconds_for<float>(operations + 4)};
  });
  return table;
}

// Magnitudes order as their bits do, which puts NaN last.
template <class V>
PLANISH_INLINE V larger_magnitude(V value, V so_far) {
  const BitsOf<V> bits = to_bits(magnitude_of(value));
  return from_bits<V>(bits > to_bits(so_far) ? bits : to_bits(so_far));
}

template <class Real, int Distance = kLanes<Real> / 2>
PLANISH_INLINE Real largest_lane(Vec<Real> magnitudes) {
  if constexpr (Distance == 0) {
    return magnitudes[0];
  } else {
    const Vec<Real> other =
        shuffle(magnitudes, magnitudes, [](int lane) { return lane ^ Distance; });
    return largest_lane<Real, Distance / 2>(larger_magnitude(magnitudes, other));
  }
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
    *maximum = largest_lane<Real>(largest);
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
  using B = Bundle<V>;
  // Where memory is the limit, Zen 4 is 5% quicker with 32-byte vectors than with 64-byte ones.
  using S = Vec<Real, std::min(kVectorBytes, 32) / sizeof(Real)>;
  constexpr int longer = sizeof(Real) == 8 ? 10 : 0;
  RealKernels table{{}, entry<Real, V, larger_magnitude<V>>(2), raise_maxima<Real>, repeat<Real>};
  const auto add = [&](MathOperation operation, ElementFunction function) {
    table.operations[static_cast<size_t>(operation)] = function;
  };
  add_cheap_operations([&]<class Function>(MathOperation operation, int operations, Function) {
    add(operation, entry<Real, S, Function{}>(operations));
  });
  add(MathOperation::root, entry<Real, V, elementary::root<V>>(10));
  add(MathOperation::inverse_root, entry<Real, V, [](V x) { return 1 / elementary::root(x); }>(20));
  add(MathOperation::pow, entry<Real, B, elementary::pow<B>>(60 + longer));
  add(MathOperation::atan2, entry<Real, B, elementary::atan2<B>>(30 + longer));
  add(MathOperation::exp, entry<Real, B, elementary::exp<B>>(15 + longer));
  add(MathOperation::exp2, entry<Real, B, elementary::exp2<B>>(15 + longer));
  add(MathOperation::expm1, entry<Real, B, elementary::expm1<B>>(20 + longer));
  add(MathOperation::log, entry<Real, B, elementary::log<B>>(20 + longer));
  add(MathOperation::log2, entry<Real, B, elementary::log2<B>>(20 + longer));
  add(MathOperation::log1p, entry<Real, B, elementary::log1p<B>>(30 + longer));
  add(MathOperation::sin, entry<Real, B, elementary::sin<B>>(20 + longer));
  add(MathOperation::cos, entry<Real, B, elementary::cos<B>>(20 + longer));
  add(MathOperation::tan, entry<Real, B, elementary::tan<B>>(20 + longer));
  add(MathOperation::asin, entry<Real, B, elementary::asin<B>>(20 + longer));
  add(MathOperation::acos, entry<Real, B, elementary::acos<B>>(20 + longer));
  add(MathOperation::atan, entry<Real, B, elementary::atan<B>>(20 + longer));
  add(MathOperation::sinh, entry<Real, B, elementary::sinh<B>>(25 + longer));
  add(MathOperation::cosh, entry<Real, B, elementary::cosh<B>>(25 + longer));
  add(MathOperation::tanh, entry<Real, B, elementary::tanh<B>>(25 + longer));
  add(MathOperation::erf, entry<Real, B, elementary::erf<B>>(25 + longer));
  return table;
}

constexpr MathKernels kTable = {make_table<double>(), make_table<float>(),
                                make_half_table<Float16Codec>(), make_half_table<BFloat16Codec>()};

}  // namespace
}  // namespace planish::cpu::PLANISH_ISA

template <>
const planish::cpu::MathKernels&
planish::cpu::kernels_for<planish::cpu::MathKernels, planish::cpu::PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kTable;
}
