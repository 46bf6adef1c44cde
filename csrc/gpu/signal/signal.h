#pragma once

#include <algorithm>

#include "core/signal/stages.h"

namespace planish::gpu::signal {

void analyse(const fourier::Analysis& analysis);
void synthesise(const fourier::Synthesis& synthesis);

// In place, on a dense array of (clips, mels, frames) that holds logarithms.
void limit_range(const Array& mels, const spectrogram::Range<double>& range);

// Changes the dense window of an inverse: values of at most `least` of its peak become zeros, and
// if frames at this hop then leave a sample out, all become NaN.
void check_window(const Array& window, int64_t hop, double least);

inline constexpr int64_t kMostClipsInDispatch = 65535;

// Calls body(first clip, clips, first frame, frames) for blocks of about `room` frames in all.
template <class Body>
void for_each_block(int64_t clips, int64_t frames, int64_t room, const Body& body) {
  const int64_t step = std::clamp<int64_t>(room, 1, frames);
  const int64_t clip_step = std::clamp<int64_t>(room / frames, 1, kMostClipsInDispatch);
  for (int64_t clip = 0; clip < clips; clip += clip_step) {
    for (int64_t frame = 0; frame < frames; frame += step) {
      body(clip, std::min(clip_step, clips - clip), frame, std::min(step, frames - frame));
    }
  }
}

}  // namespace planish::gpu::signal
