// The resampler and the recursive filter on a GPU.
#pragma once

#include "core/signal/cascade.h"
#include "core/signal/resampling.h"

namespace planish::gpu::signal {

void resample(const resampling::Job& job);

// Waits for the GPU if the final states are wanted.
void run_cascade(const cascade::Pass& pass);

}  // namespace planish::gpu::signal
