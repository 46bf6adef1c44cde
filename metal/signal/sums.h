// The sums that end a short-time transform, over results in threadgroup or in device memory.
#pragma once

#include "common/spectrogram.h"
#include "signal/arguments.h"

namespace planish {
namespace signal_kernels {

template <class Powers>
PLANISH_INLINE float mel_level(Powers powers, spectrogram::Band band, device const float* weights,
                               constant FrameArguments& frames, bool takes_log) {
  const float mel = spectrogram::sum_band<float>(powers, band, weights);
  return takes_log ? spectrogram::floored_log(mel, frames.floor, frames.log_scale) : mel;
}

// The rows that hold a frame.
struct RowRange {
  int begin;
  int end;
};

constant uint kFramesInFlight = 4;  // which most hops leave overlapping

// One sample, counted from the start of row 0, of the frames in rows `frames.row_pitch` apart.
template <class Rows>
PLANISH_INLINE float overlap_sum(Rows rows, RowRange held, device const float* window,
                                 constant FrameArguments& frames, uint sample) {
  float sum = 0.0f;
  float envelope = 0.0f;
  int row = metal::min(int(sample / frames.hop), held.end - 1);
  for (uint index = sample - uint(row) * frames.hop; index < frames.length && row >= held.begin;) {
    // Only the loads are conditional, so that those of several frames are in flight together.
    PLANISH_UNROLL
    for (uint i = 0; i < kFramesInFlight; ++i, index += frames.hop, --row) {
      const bool exists = index < frames.length && row >= held.begin;
      const float weight = exists ? window[index] : 0.0f;
      sum += weight * (exists ? rows[uint(row) * frames.row_pitch + index] : 0.0f);
      envelope += weight * weight;
    }
  }
  return spectrogram::divide_by_envelope(sum, envelope, frames.least_envelope);
}

}  // namespace signal_kernels
}  // namespace planish
