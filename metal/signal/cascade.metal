// A thread filters one segment (core/signal/cascade.h). It holds a tile of samples through all the
// sections, whose states wait in memory, as (sections, 2, segments).
//
// Poles near 1 amplify rounding errors by 1e5 and more, and a GPU may have no float64. So each
// number is the unevaluated sum of two floats, which has about 46 bits (Dekker, 1971).
#include <metal_stdlib>

#include "common/biquad.h"
#include "signal/filter_arguments.h"

constant int kTile = 16;

struct TwoFloats {
  float high;
  float low;
};

PLANISH_INLINE TwoFloats operator+(TwoFloats a, TwoFloats b) {
  const float sum = a.high + b.high;
  const float from_b = sum - a.high;
  const float error = (a.high - (sum - from_b)) + (b.high - from_b) + (a.low + b.low);
  const float high = sum + error;
  return {high, error - (high - sum)};
}

PLANISH_INLINE TwoFloats operator-(TwoFloats a, TwoFloats b) {
  return a + TwoFloats{-b.high, -b.low};
}

// A plain product could be fused into the sum that follows, and the error term would be wrong.
PLANISH_INLINE TwoFloats operator*(TwoFloats a, TwoFloats b) {
  const float product = metal::fma(a.high, b.high, 0.0f);
  return {product, metal::fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high)};
}

kernel void filter_segments(device const float* input [[buffer(0)]],
                            device const float* coefficients [[buffer(1)]],
                            device float* states [[buffer(2)]], device float* output [[buffer(3)]],
                            constant planish::CascadeArguments& args [[buffer(4)]],
                            uint index [[thread_position_in_grid]]) {
  const long segment = args.first_segment + index;
  if (segment >= args.all_segments) return;
  const long in_line = segment % args.segments * args.segment_length;
  const long start = segment / args.segments * args.length + in_line;
  const long length = metal::min(args.segment_length, args.length - in_line);

  for (long done = 0; done < length; done += kTile) {
    const int count = int(metal::min(length - done, long(kTile)));
    TwoFloats tile[kTile];
    PLANISH_UNROLL
    for (int time = 0; time < kTile; ++time) {
      tile[time] = {time < count ? input[args.input_offset + start + done + time] : 0.0f, 0.0f};
    }
    for (uint stage = 0; stage < args.sections; ++stage) {
      device const float* c = coefficients + 10 * stage;
      const planish::Biquad<TwoFloats> section = {
          {c[0], c[1]}, {c[2], c[3]}, {c[4], c[5]}, {c[6], c[7]}, {c[8], c[9]}};
      device float* upper = states + 2 * (2 * long(stage) * args.all_segments + segment);
      device float* lower = upper + 2 * args.all_segments;
      TwoFloats first = {upper[0], upper[1]};
      TwoFloats second = {lower[0], lower[1]};
      PLANISH_UNROLL
      for (int time = 0; time < kTile; ++time) {
        if (time < count) tile[time] = planish::filter_sample(section, tile[time], first, second);
      }
      upper[0] = first.high;
      upper[1] = first.low;
      lower[0] = second.high;
      lower[1] = second.low;
    }
    PLANISH_UNROLL
    for (int time = 0; time < kTile; ++time) {
      if (args.writes != 0 && time < count) {
        output[args.output_offset + start + done + time] = tile[time].high;
      }
    }
  }
}
