#pragma once

#include "core/fft/cosine.h"

namespace planish::gpu::fft {

// Queues the transform on the device that the operands are on. They are dense matrices of float32,
// with a line in each row.
void run(const fourier::CosineProblem& problem, fourier::TableFft table_fft);

}  // namespace planish::gpu::fft
