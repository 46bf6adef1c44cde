#pragma once

#include "core/conv.h"

namespace planish::gpu {

// As cpu::activate, on the arrays of one GPU.
void activate(const planish::conv::FusedActivation& activation, const Dims& channel_steps,
              const Array& x, const Array& y);

}  // namespace planish::gpu
