// The sums that end a short-time transform, over results in threadgroup or in device memory.
#pragma once

#include "common/spectrogram.h"
#include "fft/arguments.h"

namespace planish {
namespace fft_pass {

template <class Powers>
PLANISH_INLINE float mel_level(Powers powers, spectrogram::Band band, device const float* weights,
                               constant Frames& frames, bool takes_log) {
  const float mel = spectrogram::sum_band<float>(powers, band, weights);
  return takes_log ? spectrogram::floored_log(mel, frames.floor, frames.log_scale) : mel;
}

// The rows of a tile that hold a frame.
struct Held {
  int begin;
  int end;
};

constant uint kFramesInFlight = 4;  // which most hops leave overlapping

// One sample, counted from the start of row 0, of the frames in rows `frames.tile_pitch` apart.
template <class Rows>
PLANISH_INLINE float overlap_sum(Rows rows, Held held, device const float* window,
                                 constant Frames& frames, uint sample) {
  float sum = 0.0f;
  float envelope = 0.0f;
  int row = metal::min(int(sample / frames.hop), held.end - 1);
  for (uint index = sample - uint(row) * frames.hop; index < frames.length && row >= held.begin;) {
    // Only the loads are conditional, so that those of several frames are in flight together.
    PLANISH_UNROLL
    for (uint turn = 0; turn < kFramesInFlight; ++turn, index += frames.hop, --row) {
      const bool exists = index < frames.length && row >= held.begin;
      const float weight = exists ? window[index] : 0.0f;
      sum += weight * (exists ? rows[uint(row) * frames.tile_pitch + index] : 0.0f);
      envelope += weight * weight;
    }
  }
  return spectrogram::divide_by_envelope(sum, envelope, frames.least_envelope);
}

}  // namespace fft_pass
}  // namespace planish
