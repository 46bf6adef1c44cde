// The arithmetic around a short-time transform, on a float in a shader or a vector on the CPU.
#pragma once

#include "common/complex.h"
#include "common/logarithm.h"

namespace planish {
namespace spectrogram {

// A mel filter weighs `count` bins from `first_bin`, by the weights from `first_weight`.
struct Band {
  int32_t first_bin;
  int32_t count;
  int32_t first_weight;
};

enum Exponent : uint32_t { kSquared, kMagnitude, kAnyExponent };

// |bin|, where its square is too small to be exact, or overflows. A power of two scales it exactly.
template <class V>
PLANISH_INLINE V extreme_magnitude(Complex<V> bin, V square) {
  constexpr int shift = Encoding<ScalarOf<V>>::bias() * 3 / 4;
  const V up = two_to_the<V>(shift);
  const V down = two_to_the<V>(-shift);
  const Complex<V> moved = scaled(bin, choose(square < 1.0f, up, down));
  return Lanes<V>::sqrt(moved.re * moved.re + moved.im * moved.im) *
         choose(square < 1.0f, down, up);
}

// |bin| to the power `exponent`, which is of the given kind. It underflows or overflows only if
// that result does.
template <class V>
PLANISH_INLINE V power_of(Complex<V> bin, uint32_t kind, ScalarOf<V> exponent) {
  using Layout = Encoding<ScalarOf<V>>;
  const V square = bin.re * bin.re + bin.im * bin.im;
  if (kind == kSquared) return square;

  // As unsigned bits, one comparison finds both ends of the range.
  constexpr WordOf<V> least = exponent_bits<V>(Layout::mantissa_bits() + 4 - Layout::bias());
  constexpr WordOf<V> limit = exponent_bits<V>(Layout::bias() + 1);
  const auto is_extreme = to_bits(square) - least >= limit - least;
  V base = kind == kMagnitude ? Lanes<V>::sqrt(square) : square;
  V power = every_lane<V>(exponent / 2);
  if (Lanes<V>::any_lane(is_extreme)) {
    base = choose(is_extreme, extreme_magnitude(bin, square), base);
    power = choose(is_extreme, every_lane<V>(exponent), power);
  }
  return kind == kMagnitude ? base : elementary::pow(base, power);
}

template <class V, class Powers, class Weights>
PLANISH_INLINE V sum_band(Powers powers, Band band, Weights weights) {
  V sum = V{};
  for (int32_t index = 0; index < band.count; ++index) {
    sum += powers[band.first_bin + index] * weights[band.first_weight + index];
  }
  return sum;
}

template <class V>
PLANISH_INLINE V floored_log(V value, ScalarOf<V> floor, ScalarOf<V> scale) {
  return elementary::log(at_least(value, floor)) * scale;
}

// NaN if either is.
template <class V>
PLANISH_INLINE V peak_of(V a, V b) {
  return choose(is_nan(a), a, greater(a, b));
}

// Levels are kept down to `depth` under a clip's peak, and then moved and scaled.
template <class T>
struct Range {
  T depth;
  T offset;
  T scale;
};

template <class V>
PLANISH_INLINE V level_in_range(V level, V peak, Range<ScalarOf<V>> range) {
  return (peak_of(level, peak - range.depth) + range.offset) * range.scale;
}

// A sample that no window reaches cannot be rebuilt, and is zero.
template <class V>
PLANISH_INLINE V divide_by_envelope(V sum, V envelope, ScalarOf<V> least_envelope) {
  return choose(envelope <= least_envelope, V{}, sum / envelope);
}

}  // namespace spectrogram
}  // namespace planish
