// The resampler, the recursive filter and Kaldi's framing on a GPU.
#pragma once

#include "common/kaldi_frames.h"
#include "core/signal/cascade.h"
#include "core/signal/resampling.h"
#include "core/signal/stages.h"

namespace planish::gpu::signal {

void resample(const resampling::Job& job);

// Waits for the GPU if the final states are wanted.
void run_cascade(const cascade::Pass& pass);

// As analyse(), of dense audio. Its frames are Kaldi's, and the window is as long as they are.
// `ones` is as long as the transform, and `energies` is (clips, frames).
void analyse_as_kaldi(const fourier::Analysis& analysis, const kaldi::Frames<float>& framing,
                      const Array& ones, const Array& energies);

}  // namespace planish::gpu::signal
