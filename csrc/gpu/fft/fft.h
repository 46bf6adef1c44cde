#pragma once

#include "core/fft/problem.h"

namespace planish::gpu::fft {

// Queues the transform on the device that the operands are on.
void run(const fourier::Problem& problem, fourier::TableFft table_fft);

// Transforms `column_axis` too, in the same pass. The problem is complex and keeps its shape.
// Returns false, having queued nothing, unless each matrix is evenly spaced and fits in a group.
bool run_matrices(const fourier::Problem& rows, int column_axis);

}  // namespace planish::gpu::fft
