#pragma once

#include "fft/shape.h"

namespace planish::gpu::fft {

// Sets the pitch, the swizzle and the order of threadgroup memory that make the fewest bank
// conflicts.
void avoid_bank_conflicts(fft_pass::Shape& shape);

}  // namespace planish::gpu::fft
