// Roots of unity for transforms so long that a table would be as large as the data.
#pragma once

#include "fft/lines.h"

namespace planish {
namespace fft_pass {

// exp(-2 pi i count * phase / 2^64), to about an ulp. Whole quarter turns are taken out in
// integers, which leaves an angle within pi/4 for Taylor's series.
PLANISH_INLINE Point root_of_phase(ulong phase, uint count) {
  const uint turn = uint((phase * count + 0x80000000u) >> 32);
  const uint quarters = (turn + (1u << 29)) >> 30;
  const float angle = float(as_type<int>(turn - (quarters << 30))) * 1.46291807927e-9f;
  const float z = angle * angle;

  const float sine_tail = -1.0f / 6 + z * (1.0f / 120 + z * (-1.0f / 5040 + z * (1.0f / 362880)));
  const float cosine_tail =
      1.0f / 24 + z * (-1.0f / 720 + z * (1.0f / 40320 - z * (1.0f / 3628800)));
  Point root = {1.0f + z * (-0.5f + z * cosine_tail), -(angle + angle * z * sine_tail)};
  if (has(quarters, 1)) root = times_minus_i(root);
  return has(quarters, 2) ? Point{-root.re, -root.im} : root;
}

// The same, as a product of roots that several points of a butterfly share.
PLANISH_INLINE Point root_at(ulong phase, Index index) {
  const int high = index.k / 4 * 4;
  const Point root = root_of_phase(phase, uint(index.value() - high * index.stride));
  return high == 0 ? root : root * root_of_phase(phase, uint(high * index.stride));
}

}  // namespace fft_pass
}  // namespace planish
