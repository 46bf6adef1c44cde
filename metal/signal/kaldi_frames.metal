// A group prepares one frame (common/kaldi_frames.h). It is one SIMD group, which sums with no
// threadgroup memory.
#include <metal_stdlib>

#include "common/kaldi_frames.h"

constant int kThreads = 32;

kernel void prepare_frames(device const float* audio [[buffer(0)]],
                           device const float* window [[buffer(1)]],
                           device float* rows [[buffer(2)]], device float* energies [[buffer(3)]],
                           constant planish::kaldi::Arguments& args [[buffer(4)]],
                           uint group [[threadgroup_position_in_grid]],
                           uint thread_index [[thread_index_in_threadgroup]]) {
  using planish::kaldi::mirrored;
  const planish::kaldi::Frames<float> framing = args.framing;
  const long frame = args.first_frame + group;
  device const float* clip = audio + args.audio_offset + frame / framing.frames * framing.samples;
  const long start = framing.start + frame % framing.frames * framing.hop;

  float sum = 0.0f;
  for (int index = int(thread_index); index < framing.length; index += kThreads) {
    sum += clip[mirrored(start + index, framing.samples)];
  }
  sum = metal::simd_sum(sum);
  const float mean = framing.removes_mean != 0 ? sum / float(framing.length) : 0.0f;

  float energy = 0.0f;
  for (int index = int(thread_index); index < framing.row_length; index += kThreads) {
    float prepared = 0.0f;
    if (index < framing.length) {
      const float centred = clip[mirrored(start + index, framing.samples)] - mean;
      const float before = clip[mirrored(start + metal::max(index - 1, 0), framing.samples)] - mean;
      prepared = window[index] * (centred - framing.emphasis * before);
      const float counted = framing.energy == planish::kaldi::kEnergyOfCentred ? centred : prepared;
      energy += counted * counted;
    }
    rows[long(group) * framing.row_length + index] = prepared;
  }
  energy = metal::simd_sum(energy);
  if (thread_index == 0) {
    energies[frame] = metal::log(energy < framing.least_energy ? framing.least_energy : energy);
  }
}
