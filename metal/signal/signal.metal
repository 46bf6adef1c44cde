// The steps of short-time transforms that are not inside the FFT's own pass: the sums of
// short_time.metal, for long frames, the check of a window, and Whisper's levels:
//
//   (maximum(mels, mels.max() - 8) + 4) / 4
#include <metal_stdlib>

#include "signal/sums.h"

using namespace planish;
using namespace planish::signal_kernels;

// These two serve frames too long for a group to hold. A thread makes one output.

kernel void sum_mels(device const float* powers [[buffer(0)]], device float* output [[buffer(1)]],
                     device const spectrogram::Band* bands [[buffer(2)]],
                     device const float* weights [[buffer(3)]],
                     constant SumArguments& arguments [[buffer(4)]],
                     uint2 index [[thread_position_in_grid]]) {
  if (index.x >= arguments.outputs) return;
  const uint row = index.x / arguments.frames.mels;
  const uint mel = index.x % arguments.frames.mels;
  device const float* frame =
      powers + (index.y * arguments.rows + row) * arguments.frames.row_pitch;
  output[arguments.offset + index.y * arguments.clip_step + mel * arguments.mel_step +
         row * arguments.step] =
      mel_level(frame, bands[mel], weights, arguments.frames, arguments.frames.log_scale != 0.0f);
}

kernel void overlap_add(device const float* frames [[buffer(0)]],
                        device float* output [[buffer(1)]],
                        device const float* window [[buffer(2)]],
                        constant SumArguments& arguments [[buffer(3)]],
                        uint2 index [[thread_position_in_grid]]) {
  if (index.x >= arguments.outputs) return;
  device const float* rows = frames + index.y * arguments.rows * arguments.frames.row_pitch;
  output[arguments.offset + index.y * arguments.clip_step + index.x * arguments.step] = overlap_sum(
      rows, {0, int(arguments.rows)}, window, arguments.frames, arguments.first_sample + index.x);
}

// The peak of what each thread of the group gives.
PLANISH_INLINE float peak_in_group(float peak, threadgroup float* peaks, uint thread_index) {
  peaks[thread_index] = peak;
  for (uint distance = kThreads / 2; distance > 0; distance /= 2) {
    metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
    if (thread_index < distance) {
      peaks[thread_index] =
          spectrogram::peak_of(peaks[thread_index], peaks[thread_index + distance]);
    }
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  return peaks[0];
}

// The greatest magnitude of every `step`th value from `first`.
PLANISH_INLINE float peak_along(device const float* values, uint first, uint step, uint end) {
  float peak = 0.0f;
  for (uint index = first; index < end; index += step) {
    peak = spectrogram::peak_of(metal::abs(values[index]), peak);
  }
  return peak;
}

// One group does what gpu::signal::check_window says.
kernel void check_window(device float* window [[buffer(0)]],
                         constant WindowArguments& arguments [[buffer(1)]],
                         uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float peaks[kThreads];
  threadgroup float gaps[kThreads];
  const float peak = peak_along(window, thread_index, kThreads, arguments.length);
  const float least = arguments.least * peak_in_group(peak, peaks, thread_index);

  float gap = 0.0f;
  for (uint phase = thread_index; phase < arguments.hop; phase += kThreads) {
    if (peak_along(window, phase, arguments.hop, arguments.length) <= least) gap = 1.0f;
  }
  const bool has_gap = peak_in_group(gap, gaps, thread_index) > 0.0f;

  metal::threadgroup_barrier(metal::mem_flags::mem_device);
  for (uint index = thread_index; index < arguments.length; index += kThreads) {
    const float value = metal::abs(window[index]) <= least ? 0.0f : window[index];
    window[index] = has_gap ? as_type<float>(0x7fc00000u) : value;
  }
}

// Calls of these two share a clip among `groups` groups, each of which takes every `groups`th run
// of kThreads * kLevelsInThread values.

kernel void find_peaks(device const float* mels [[buffer(0)]], device float* peaks [[buffer(1)]],
                       constant LevelArguments& arguments [[buffer(2)]],
                       uint group [[threadgroup_position_in_grid]],
                       uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float shared[kThreads];
  device const float* clip = mels + arguments.offset + group / arguments.groups * arguments.count;
  const long run = kThreads * kLevelsInThread;
  float peak = -infinity<float>();
  for (long first = group % arguments.groups * run + thread_index; first < arguments.count;
       first += arguments.groups * run) {
    PLANISH_UNROLL
    for (uint step = 0; step < kLevelsInThread; ++step) {
      peak = spectrogram::peak_of(clip[metal::min(first + step * kThreads, arguments.count - 1)],
                                  peak);
    }
  }
  peak = peak_in_group(peak, shared, thread_index);
  if (thread_index == 0) peaks[group] = peak;
}

kernel void limit_range(device float* mels [[buffer(0)]], device const float* peaks [[buffer(1)]],
                        constant LevelArguments& arguments [[buffer(2)]],
                        uint group [[threadgroup_position_in_grid]],
                        uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float shared[kThreads];
  const uint clip_index = group / arguments.groups;
  const float mine =
      peaks[clip_index * arguments.groups + metal::min(thread_index, arguments.groups - 1)];
  const float peak = peak_in_group(mine, shared, thread_index);

  const spectrogram::Range<float> range = {arguments.depth, arguments.level_offset,
                                           arguments.scale};
  device float* clip = mels + arguments.offset + clip_index * arguments.count;
  const long run = kThreads * kLevelsInThread;
  for (long first = group % arguments.groups * run + thread_index; first < arguments.count;
       first += arguments.groups * run) {
    float levels[kLevelsInThread];
    PLANISH_UNROLL
    for (uint step = 0; step < kLevelsInThread; ++step) {
      levels[step] =
          first + step * kThreads < arguments.count ? clip[first + step * kThreads] : 0.0f;
    }
    PLANISH_UNROLL
    for (uint step = 0; step < kLevelsInThread; ++step) {
      if (first + step * kThreads >= arguments.count) continue;
      clip[first + step * kThreads] = spectrogram::level_in_range(levels[step], peak, range);
    }
  }
}
