// What a group makes of its frames' results, once they are all in threadgroup memory.
#pragma once

#include "fft/frame_sums.h"
#include "fft/memory.h"

namespace planish {
namespace fft_pass {

// Neighbouring threads take the same filter of neighbouring frames, so their loops are as long.
PLANISH_INLINE void store_mels(Buffers buffers, constant Arguments& arguments, Thread self) {
  const Line line = locate(arguments, self.group * kLines + self.index % kLines);
  if (!line.exists) return;
  device float* frame = buffers.output + arguments.output.offset + line.output;
  for (uint mel = self.index / kLines; mel < arguments.frames.mels; mel += kThreadsPerLine) {
    frame[long(mel) * arguments.output.step] =
        mel_level(buffers.tile + line.tile, buffers.bands[mel], buffers.weights, arguments.frames,
                  has(kFrameOptions, kLog));
  }
}

// The samples from the start of the group's first own frame to the start of the next group's.
PLANISH_INLINE void store_samples(Buffers buffers, constant Arguments& arguments, Thread self) {
  constant Frames& frames = arguments.frames;
  const Line first = locate(arguments, self.group * kLines);
  const Held held = {int(metal::max(-first.frame, long(0))),
                     int(metal::clamp(frames.count - first.frame, long(0), long(kLines)))};
  const long start = frames.start + first.frame * frames.hop;
  device float* clip = buffers.output + arguments.output.offset + first.output;
  for (uint sample = frames.halo * frames.hop + self.index; sample < kLines * frames.hop;
       sample += shape().threads()) {
    const long position = start + sample;
    if (position < 0 || position >= frames.samples) continue;
    clip[position * arguments.output.step] =
        overlap_sum(buffers.tile, held, buffers.window, frames, sample);
  }
}

}  // namespace fft_pass
}  // namespace planish
