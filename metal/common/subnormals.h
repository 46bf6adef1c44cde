// The few operations on scales whose subnormals matter. A CPU has them as they are. A GPU flushes
// subnormals, so it works on tiny numbers 2^64 times larger.
#pragma once

#include "common/lanes.h"

namespace planish {

#ifdef __METAL_VERSION__

PLANISH_INLINE bool is_tiny(float value) {
  return to_bits(magnitude_of(value)) < exponent_bits<float>(-64);
}

// value * 2^64, exactly.
PLANISH_INLINE float enlarge(float value) {
  const uint32_t magnitude = to_bits(magnitude_of(value));
  if (magnitude >= exponent_bits<float>(-126)) return value * two_to_the<float>(64);
  return flip_sign(float(magnitude) * two_to_the<float>(64 - 149), sign_of(value));
}

// `divisor` is a whole number under 2^16.
PLANISH_INLINE float divide_magnitude(float magnitude, float divisor) {
  if (to_bits(magnitude) >= to_bits(divisor * two_to_the<float>(-126))) return magnitude / divisor;

  // The quotient is subnormal: a whole number of the smallest ones, rounded to even.
  if (to_bits(magnitude) == 0) return 0;
  const ulong units = ulong(enlarge(magnitude) * two_to_the<float>(149 - 64));
  const uint32_t quotient = uint32_t(units / ulong(divisor));
  const bool rounds_up = 2 * (units % ulong(divisor)) + (quotient & 1) > ulong(divisor);
  return as_type<float>(quotient + uint32_t(rounds_up));
}

PLANISH_INLINE float reciprocal(float value) {
  return is_tiny(value) ? two_to_the<float>(64) / enlarge(value) : 1 / value;
}

PLANISH_INLINE float multiply_by_tiny(float code, float scale) {
  const float enlarged = code * enlarge(scale);
  if (!(magnitude_of(enlarged) < two_to_the<float>(64 - 126)))
    return enlarged * two_to_the<float>(-64);
  // A sum with the smallest normal number, enlarged, rounds as a subnormal would.
  const float smallest = two_to_the<float>(64 - 126);
  const float sum = fused(magnitude_of(code), magnitude_of(enlarge(scale)), smallest);
  return as_type<float>((to_bits(sum) - to_bits(smallest)) | sign_of(enlarged));
}

#else

template <class T>
PLANISH_INLINE T divide_magnitude(T magnitude, float divisor) {
  return magnitude / divisor;
}

template <class T>
PLANISH_INLINE T reciprocal(T value) {
  return 1 / value;
}

#endif

}  // namespace planish
