// The function constants of the FFT shader. arguments.h and shape.h explain their values.
#pragma once

#include "common/complex.h"
#include "fft/shape.h"

constant uint kPoints [[function_constant(0)]];
constant uint kRowPoints [[function_constant(1)]];
constant uint kRadices [[function_constant(2)]];
constant uint kStages [[function_constant(3)]];
constant uint kThreadsPerLine [[function_constant(4)]];
constant uint kLines [[function_constant(5)]];
constant uint kRounds [[function_constant(6)]];
constant uint kLinePitch [[function_constant(7)]];
constant uint kSwizzle [[function_constant(8)]];
constant uint kOptions [[function_constant(9)]];
constant uint kLoadOptions [[function_constant(10)]];
constant uint kStoreOptions [[function_constant(11)]];
constant uint kLoadForm [[function_constant(12)]];
constant uint kLoadPart [[function_constant(13)]];
constant uint kStoreForm [[function_constant(14)]];
constant uint kStorePart [[function_constant(15)]];
constant uint kBatchRank [[function_constant(16)]];
constant uint kRadixSet [[function_constant(17)]];  // bit r - 1 is set if radix r is used
constant uint kFrameOptions [[function_constant(18)]];

constant uint kSteps = (kOptions & planish::fft_pass::kFilter) != 0 ? 2 * kStages : kStages;

// The pass is a whole convolution, and not the middle of one that takes several.
constant bool kConvolvesAlone =
    (kOptions & planish::fft_pass::kFilter) != 0 && (kOptions & planish::fft_pass::kConvolved) != 0;

constant bool kTiled =
    (kFrameOptions & (planish::fft_pass::kMel | planish::fft_pass::kOverlapAdd)) != 0;

namespace planish {
namespace fft_pass {

typedef Complex<float> Point;

// Function constants cannot size an array. Once the loops over this are specialised and unrolled,
// the slots that are not in use are gone. Point k of the butterfly of a turn is at turn * radix +
// k.
struct Registers {
  Point at[kRegisters];
};

PLANISH_INLINE Shape shape() {
  return {kPoints, kRowPoints, kRadices, kStages,  kThreadsPerLine, kLines,
          kRounds, kLinePitch, kSwizzle, kOptions, kLoadOptions,    kStoreOptions};
}

PLANISH_INLINE Point to_point(float2 value) { return {value.x, value.y}; }

// The lowest point that any thread holds in a slot: that of thread 0.
PLANISH_INLINE uint lowest_point(Arrangement held, uint turn, uint k) {
  return held.flat ? 0 : shape().place(held, 0, turn).point + k * held.span;
}

}  // namespace fft_pass
}  // namespace planish
