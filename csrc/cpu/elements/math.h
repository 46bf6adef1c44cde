// The arithmetic kernels, for each float type that has its own.
#pragma once

#include "common/math_operation.h"
#include "cpu/elements/inner_loop.h"
#include "cpu/isa.h"

namespace planish::cpu {

// For the half types, all but the cheap operations are null.
struct RealKernels {
  std::array<ElementFunction, static_cast<size_t>(MathOperation::count)> operations;

  // The larger of |first| and `second`, with NaN above infinity.
  ElementFunction larger_magnitude;

  // `count` values in blocks of `block`, the last maybe ragged, to and from one value a block.
  // The maxima start at 0 or at an earlier call's result.
  void (*raise_maxima)(const void* magnitudes, int64_t count, int64_t block, void* maxima);
  // May write up to a vector past the end.
  void (*repeat)(const void* values, int64_t count, int64_t block, void* repeated);

  constexpr const ElementFunction& of(MathOperation operation) const {
    return operations[static_cast<size_t>(operation)];
  }
};

struct MathKernels {
  RealKernels float64;
  RealKernels float32;
  RealKernels float16;
  RealKernels bfloat16;
};

inline const RealKernels& math_kernels(DType real) {
  const auto& all = kernels<MathKernels>();
  switch (real) {
    case DType::float64: return all.float64;
    case DType::float16: return all.float16;
    case DType::bfloat16: return all.bfloat16;
    default: return all.float32;
  }
}

}  // namespace planish::cpu
