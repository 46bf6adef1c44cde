// The FFT shader's arithmetic on registers.
#pragma once

#include "common/butterflies.h"
#include "fft/constants.h"

namespace planish {
namespace fft_pass {

template <uint Radix>
PLANISH_INLINE void run_butterflies(thread Registers& held, uint radix, uint turns) {
  PLANISH_CONSTANT_IF (has(kRadixSet, 1u << (Radix - 1))) {
    PLANISH_UNROLL
    for (uint turn = 0; turn < (radix == Radix ? turns : 0); ++turn) {
      dft<Radix>(held.at + turn * Radix);
    }
  }
  run_butterflies<Radix - 1>(held, radix, turns);
}

template <>
PLANISH_INLINE void run_butterflies<1>(thread Registers&, uint, uint) {}

// Shorter rows of twiddles cost next to nothing to read, since threads share them.
constant uint kShortestFactoredRow = 16;

// Multiplies by the twiddles of `step`, which lie in the table as [k - 1][bin]. Reading is dearer
// than multiplying, so most rows are made as products of others.
PLANISH_INLINE void apply_twiddles(thread Registers& held, device const float2* table, uint step,
                                   uint thread_index) {
  if (!shape().has_twiddles(step)) return;
  const Arrangement arrangement = shape().after(step);
  const uint radix = arrangement.radix;
  const uint span = arrangement.span;
  table += step / kStages * kPoints + span - 1;
  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(arrangement); ++turn) {
    device const float2* column = table + shape().place(arrangement, thread_index, turn).bin;
    PLANISH_UNROLL
    for (uint k = 1; k < radix; ++k) {
      const uint low = span >= kShortestFactoredRow && k > 4 ? k % 4 : 0;
      Point twiddle = to_point(column[(k - low - 1) * span]);
      if (low != 0) twiddle = twiddle * to_point(column[(low - 1) * span]);
      held.at[turn * radix + k] = held.at[turn * radix + k] * twiddle;
    }
  }
}

PLANISH_INLINE_ON_GPU void run_stage(thread Registers& held, device const float2* twiddles,
                                     uint step, uint thread_index) {
  apply_twiddles(held, twiddles, step, thread_index);
  run_butterflies<kMaxRadix>(held, shape().radix(step), shape().turns(shape().after(step)));
}

}  // namespace fft_pass
}  // namespace planish
