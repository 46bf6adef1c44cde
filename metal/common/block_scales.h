// The rules by which a block's values become a scale and codes, for shaders and for SIMD.
//
// Magnitudes are compared by their bits, which puts NaN above infinity and keeps subnormals apart
// on a GPU.
#pragma once

#include "common/subnormals.h"

namespace planish {

// m is the block's largest magnitude, and top the largest code.
enum class ScaleRule : uint32_t {
  fit,          // m / top, rounded up to the type of the scales
  fit_nearest,  // m / top, rounded to nearest: NVFP4
  mx,           // 2^(floor(log2 m) - floor(log2 top)), which may clip: OCP MX
  mx_fit,       // the least power of two that does not clip, as in MLX
  affine,       // a scale and a bias that span the block's range, as in MLX
  // These three repeat each rounding of ggml's reference code.
  gguf_q8,  // m / 127
  gguf_q4,  // the first value of magnitude m, over -8
  gguf_mx,  // as mx, with ties towards zero
};

// A block too large for one thread or group is cut into pieces, which are first measured and then
// encoded by the largest of the results.
enum class BlockPass : uint32_t {
  both,
  measure,  // stores each largest magnitude as a float32, in the place of a bias, and nothing else
  encode,   // reads it from there
};

constexpr bool has_bias(ScaleRule rule) { return rule == ScaleRule::affine; }
constexpr bool multiplies(ScaleRule rule) {
  return rule == ScaleRule::gguf_q8 || rule == ScaleRule::gguf_q4;
}

// What a rule needs to know of the types of codes and scales.
struct ScaleLimits {
  float top_code;
  uint32_t top_exponent;  // of top_code
  // Of the scales' type, as float32 bits.
  uint32_t dropped;   // the low bits that it lacks
  uint32_t smallest;  // above zero
  uint32_t normal;    // the smallest normal number, or 0 where that is float32's
  uint32_t largest;
};

// `high` is the largest magnitude. For `affine` the two are the least and greatest value, and for
// `gguf_q4` `high` has its sign.
template <class T>
struct Extremes {
  T low;
  T high;
};

template <class T>
struct Scaling {
  T scale;   // to be cast to the scales' type; for float8_e8m0fnu, to give its exponent field
  T factor;  // what values are divided by, or multiplied by if multiplies(rule)
  T bias;
};

// Bits that order as their floats do, with each NaN past the infinity of its sign.
template <class T>
PLANISH_INLINE BitsOf<T> to_ordered(T value) {
  return to_bits(value) ^ ((0u - (to_bits(value) >> 31)) | 0x80000000u);
}

template <class T>
PLANISH_INLINE T from_ordered(BitsOf<T> ordered) {
  return from_bits<T>(ordered ^ (((ordered >> 31) - 1u) | 0x80000000u));
}

// The float32 bits of a float8_e8m0fnu, whose code c means 2^(c - 127), and 255 NaN.
template <class Bits>
PLANISH_INLINE Bits mx_scale_bits(Bits code) {
  return (code << 23) | choose(((code + 1u) & 0xfeu) == 0u, Bits{} + 0x400000u, Bits{});
}

// ggml keeps half of that scale for codes that are doubled, and has no NaN.
template <class Bits>
PLANISH_INLINE Bits half_mx_scale_bits(Bits code) {
  return choose(code < 2u, (code + 1u) << 21, (code - 1u) << 23);
}

namespace rules {

template <class T>
PLANISH_INLINE auto is_finite(T value) -> decltype(to_bits(value) < 0u) {
  return to_bits(magnitude_of(value)) < 0x7f800000u;
}

template <class T>
PLANISH_INLINE Scaling<T> dividing_by(T scale) {
  return {scale, scale, T{}};
}

template <class T>
PLANISH_INLINE Scaling<T> fit(T largest, ScaleLimits limits, bool rounds_up) {
  using Bits = BitsOf<T>;
  const T exact = divide_magnitude(largest, limits.top_code);
  // Lifted by the smallest normal number, a subnormal of the type rounds at the same bit as the
  // rest.
  const T lift = from_bits<T>(Bits{} + limits.normal);
  const auto is_subnormal = to_bits(exact) < limits.normal;
  Bits bits = to_bits(choose(is_subnormal, exact + lift, exact));
  const Bits is_odd = choose((bits & (limits.dropped + 1)) != 0u, Bits{} + 1u, Bits{});
  bits = (bits + (rounds_up ? Bits{} + limits.dropped : is_odd + limits.dropped / 2)) &
         ~limits.dropped;
  bits = choose(is_subnormal, to_bits(from_bits<T>(bits) - lift), bits);
  bits = choose(bits < limits.smallest, Bits{} + limits.smallest, bits);
  bits = choose(bits > limits.largest, Bits{} + limits.largest, bits);
  const T scale = choose(is_finite(largest), from_bits<T>(bits), not_a_number<T>());
  const T factor = choose(to_bits(largest) == 0u, every_lane<T>(1), scale);
  return {rounds_up ? factor : choose(to_bits(largest) == 0u, T{}, scale), factor, T{}};
}

template <class T>
PLANISH_INLINE Scaling<T> power_of_two_scale(T largest, BitsOf<T> code) {
  return dividing_by(
      from_bits<T>(mx_scale_bits(choose(is_finite(largest), code, BitsOf<T>{} + 255u))));
}

template <class T>
PLANISH_INLINE Scaling<T> mx(T largest, ScaleLimits limits, bool fits) {
  using Bits = BitsOf<T>;
  // Carries into the exponent if the significand is above that of the largest code.
  const Bits carry = 0x7fffffu - (to_bits(every_lane<T>(limits.top_code)) & 0x7fffffu);
  const Bits exponent = (to_bits(largest) + (fits ? carry : Bits{})) >> 23;
  const Bits code = choose(exponent > limits.top_exponent, exponent - limits.top_exponent, Bits{});
  return power_of_two_scale(largest, code);
}

// The end of the range that lies further from zero becomes code 0, and the step is stretched so
// that zero has a code too.
template <class T>
PLANISH_INLINE Scaling<T> affine(T low, T high, ScaleLimits limits) {
  const T least_step = at_least((high - low) / limits.top_code, 1e-7f);
  const auto starts_low = to_bits(magnitude_of(low)) > to_bits(magnitude_of(high));
  const T edge = choose(starts_low, low, high);
  const T step = choose(starts_low, least_step, -least_step);
  const T steps = edge / step;
  const T whole =
      choose(magnitude_of(steps) < two_to_the<T>(23),
             with_sign_of((magnitude_of(steps) + 8388608.0f) - 8388608.0f, steps), steps);
  const T scale =
      choose(is_finite(step), choose(whole == 0.0f, step, edge / whole), not_a_number<T>());
  return {scale, scale, choose(whole == 0.0f, T{}, edge)};
}

// Where the reciprocal overflows ggml's codes are zeros, which a NaN gives here.
template <class T>
PLANISH_INLINE Scaling<T> gguf_integers(T peak, float divisor, uint32_t sign) {
  const T quotient = flip_sign(divide_magnitude(magnitude_of(peak), divisor), sign_of(peak) ^ sign);
  const T scale = choose(is_nan(peak), peak, quotient);
  const T inverse = choose(to_bits(magnitude_of(scale)) == 0u, T{}, reciprocal(scale));
  return {scale, choose(is_finite(inverse), inverse, not_a_number<T>()), T{}};
}

// ggml takes floor(log2f(m)), and that logarithm rounds up just under a power of two. Its exponent
// wraps round for a block under 2^-125, whose codes are then zeros.
template <class T>
PLANISH_INLINE Scaling<T> gguf_mx(T largest) {
  using Bits = BitsOf<T>;
  const T two_to_23 = two_to_the<T>(23);
  const auto is_subnormal = to_bits(largest) < exponent_bits<T>(-126);
  const Bits normal = to_bits(choose(
      is_subnormal, from_bits<T>(to_bits(largest) | to_bits(two_to_23)) - two_to_23, largest));
  const T above = from_bits<T>((normal >> 23) | to_bits(two_to_23)) - two_to_23 -
                  choose(is_subnormal, every_lane<T>(126 + 149), every_lane<T>(126));
  const T gap = 2.0f - from_bits<T>((normal & 0x7fffffu) | exponent_bits<T>(0));
  const T logarithm = fused(gap, every_lane<T>(-0.72134752f), above);  // log2(e) / 2
  const T exponent = choose(logarithm == above, above, above - 1.0f);
  const Bits code = choose(to_bits(largest) - 1u < 0x7f7fffffu,
                           to_bits(exponent + (rounder<T>() + 125)) & 0xffu, Bits{});
  return {from_bits<T>(code << 23), power_of_two_scale(largest, code).factor, T{}};
}

}  // namespace rules

template <class T>
PLANISH_INLINE Scaling<T> scaling_of(ScaleRule rule, Extremes<T> block, ScaleLimits limits) {
  switch (rule) {
    case ScaleRule::fit: return rules::fit(block.high, limits, true);
    case ScaleRule::fit_nearest: return rules::fit(block.high, limits, false);
    case ScaleRule::mx: return rules::mx(block.high, limits, false);
    case ScaleRule::mx_fit: return rules::mx(block.high, limits, true);
    case ScaleRule::affine: return rules::affine(block.low, block.high, limits);
    case ScaleRule::gguf_q8: return rules::gguf_integers(block.high, 127, 0);
    case ScaleRule::gguf_q4: return rules::gguf_integers(block.high, 8, 0x80000000u);
    default: return rules::gguf_mx(block.high);
  }
}

// A product that no compiler will fuse with a sum that follows. It loses the sign of a zero.
template <class T>
PLANISH_INLINE T rounded_product(T a, T b) {
  return fused(a, b, T{});
}

// The number that a cast, which truncates and clamps integers, turns into the value's code.
// `scaled(x)` applies the block's factor, with one rounding.
template <class T, class Scaled>
PLANISH_INLINE T uncast_code(ScaleRule rule, bool is_integer, T value, T bias, Scaled scaled) {
  switch (rule) {
    case ScaleRule::affine: return nearest_integer(scaled(value - bias));
    case ScaleRule::gguf_q8: {  // halves round away from zero
      const T code = scaled(value);
      return code + with_sign_of(every_lane<T>(0.49999997f), code);
    }
    case ScaleRule::gguf_q4: return scaled(value) + 8.5f;
    default: return is_integer ? nearest_integer(scaled(value)) : scaled(value);
  }
}

// The rule gguf_mx has no cast: its ties go towards zero, and it has no -0. This is the e2m1 code.
template <class T, class Scaled>
PLANISH_INLINE BitsOf<T> gguf_mx_code(T value, Scaled scaled) {
  using Bits = BitsOf<T>;
  // Past 3.5 * 2^126 the nearest code would stand for infinity.
  const Bits magnitude = to_bits(magnitude_of(value));
  const Bits cap = Bits{} + 0x7f600000u;
  const T quotient = scaled(from_bits<T>(magnitude < cap ? magnitude : cap));
  // From 1 on, a code is the exponent and the first bit of the mantissa, less 252.
  const Bits rounded =
      (to_bits(at_least(at_most(quotient, 6), 1)) + (0x1fffffu - (252u << 22))) >> 22;
  const Bits code = choose(quotient > 0.75f, rounded, Bits{} + 1u);
  return choose(quotient > 0.25f, code | ((to_bits(value) >> 28) & 8u), Bits{});
}

// What a block's scale multiplies.
template <class T>
PLANISH_INLINE T unscaled_value(ScaleRule rule, T code) {
  return rule == ScaleRule::gguf_mx ? rounded_product(code, every_lane<T>(2)) : code;
}

}  // namespace planish
