// Specialises the FFT shader to a pass and its operands.
#pragma once

#include "drivers/driver.h"
#include "gpu/fft/operands.h"
#include "gpu/fft/planner.h"

namespace planish::gpu::fft {

// `frame_options` are the pass's own, of fft_pass::FrameOption.
KernelSpec spec_for(const Pass& pass, const Request& request, const Side& source,
                    const Side& target, uint32_t batch_rank, uint32_t frame_options);

}  // namespace planish::gpu::fft
