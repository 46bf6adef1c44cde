// A thread makes one output of common/mix.h.
#include <metal_stdlib>

#include "common/mix.h"

kernel void mix_lines(device const float* input [[buffer(0)]],
                      device const int* places [[buffer(1)]],
                      device const float* weights [[buffer(2)]], device float* output [[buffer(3)]],
                      constant planish::MixArguments& args [[buffer(4)]],
                      uint index [[thread_position_in_grid]]) {
  if (index >= args.threads) return;
  device const float* line = input + args.input_offset + long(index / args.outputs) * args.inputs;
  output[args.output_offset + index] =
      planish::mixed<float>(line, places, weights, index % args.outputs);
}
