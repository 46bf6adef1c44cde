// A thread makes one output, by the sum in core/signal/resampling.h. The table is (taps, terms,
// phases), so that neighbouring threads read the same few cache lines of it, as of the samples.
#include <metal_stdlib>

#include "signal/filter_arguments.h"

// A long sum is made in parts, which keeps its rounding error from growing.
constant int kTapsInPart = 256;

kernel void resample(device const float* input [[buffer(0)]],
                     device const float* table [[buffer(1)]], device float* output [[buffer(2)]],
                     constant planish::ResampleArguments& args [[buffer(3)]],
                     uint index [[thread_position_in_grid]]) {
  if (index >= args.threads) return;
  const long line = index / args.outputs;
  const long made = index % args.outputs;
  output += args.output_offset + line * args.output_length + made;
  if (made >= args.made_begin && made < args.made_end && metal::isfinite(*output)) return;

  const long position = args.remainder + made * args.down;
  const long first = args.first_sample + position / args.up;
  const long in_phases = position % args.up * long(args.phases);
  const uint phase = uint(in_phases / args.up);
  const float place = float(in_phases % args.up) / float(args.up);

  const long taps = args.taps;
  const int begin = int(metal::clamp(-first, long(0), taps));
  const int end = int(metal::clamp(args.input_length - first, long(0), taps));
  const long origin = args.input_offset + line * args.input_length + first;
  float total = 0.0f;
  for (int part = begin; part < end; part += kTapsInPart) {
    const int part_end = metal::min(part + kTapsInPart, end);
    float sum = 0.0f;
    for (int tap = part; tap < part_end; ++tap) {
      device const float* terms = table + (uint(tap) * args.terms * args.phases + phase);
      float weight = terms[0];
      if (args.terms > 1) {
        const float upper = terms[2 * args.phases] + place * terms[3 * args.phases];
        weight += place * (terms[args.phases] + place * upper);
      }
      sum += weight * input[origin + tap];
    }
    total += sum;
  }
  *output = total;
}
