// A pass of y = fft(x), from memory to memory.
#include <metal_stdlib>

#include "fft/pass.h"

using namespace planish::fft_pass;

kernel void fft(device const float* input [[buffer(0)]], device float* output [[buffer(1)]],
                device const float2* twiddles [[buffer(2)]],
                device const float2* filter [[buffer(3)]], device const float2* chirp [[buffer(4)]],
                device const uint* powers [[buffer(5)]],
                constant Arguments& arguments [[buffer(6)]],
                device const float* input_imaginary [[buffer(7)]],
                device float* output_imaginary [[buffer(8)]],
                threadgroup float2* shared [[threadgroup(0)]],
                uint group [[threadgroup_position_in_grid]],
                uint thread_index [[thread_index_in_threadgroup]]) {
  run_pass(MemoryLoad{&arguments, input, input_imaginary},
           MemoryStore{&arguments, output, output_imaginary}, {twiddles, filter, chirp, powers},
           arguments, shared, group, thread_index);
}
