// The resampler, the recursive filter and Kaldi's framing on a GPU.
#pragma once

#include "common/kaldi_frames.h"
#include "core/signal/cascade.h"
#include "core/signal/resampling.h"

namespace planish::gpu::signal {

void resample(const resampling::Job& job);

// Waits for the GPU if the final states are wanted.
void run_cascade(const cascade::Pass& pass);

// Prepares a frame for each of `energies`, from `first`. All but `audio` start their buffers.
void prepare_kaldi_frames(const kaldi::Frames<float>& framing, const Array& audio,
                          const Array& window, int64_t first, const Array& rows,
                          const Array& energies);

}  // namespace planish::gpu::signal
