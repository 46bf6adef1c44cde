// A user's kernel, and the checks that come before anything is compiled or run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "planish/metal_kernel.h"

namespace planish {

// Hidden, or it would be exported along with the class around it.
struct [[gnu::visibility("hidden")]] MetalKernel::State {
  // Which of `x_shape`, `x_strides` and `x_ndim` the body names, for an input x.
  struct Extras {
    bool shape;
    bool strides;
    bool ndim;
  };

  // Throws ValueError.
  explicit State(KernelDefinition from);

  // Throws ValueError, or TypeError for a dtype that Metal lacks.
  void check(std::span<const Array* const> inputs, const KernelLaunch& launch) const;

  size_t slots_for(std::span<const Array* const> inputs) const;

  KernelDefinition definition;
  std::vector<Extras> extras;
  bool names_elem_to_loc = false;
  std::string attributes;  // the parameters for those that the body names
};

// Empty if Metal has no such type.
std::string_view metal_type(DType dtype);

}  // namespace planish
