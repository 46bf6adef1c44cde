// An activation of a host array.
#pragma once

#include "common/activations.h"
#include "core/conv.h"
#include "cpu/elements/inner_loop.h"

namespace planish::cpu {

// By ActivationCode. The second input, if the activation takes one, is pairs of alpha and gain.
template <class Real>
struct ActivationKernels {
  std::array<ElementFunction, kActivationCodes> functions;
};

// `channel_steps` is 1 for the axis along which the parameters vary, and 0 for the others. `x` may
// be exactly `y`.
void activate(const planish::conv::FusedActivation& activation, const Dims& channel_steps,
              const Array& x, const Array& y);

}  // namespace planish::cpu
