#pragma once

#include "core/signal/stages.h"

namespace planish::gpu::signal {

void analyse(const fourier::Analysis& analysis);
void synthesise(const fourier::Synthesis& synthesis);

// In place, on a dense array of (clips, mels, frames) that holds logarithms.
void limit_range(const Array& mels, const spectrogram::Range<double>& range);

}  // namespace planish::gpu::signal
