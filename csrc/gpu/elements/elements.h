// Element-wise operations on the arrays of one GPU. Inputs may be exactly the output, and may not
// overlap it otherwise.
#pragma once

#include "common/math_operation.h"
#include "core/blocks.h"
#include "planish/array.h"

namespace planish::gpu {

void convert(const Array& source, const Array& destination, bool saturate);

// An array on the GPU or, if that is null, a number.
struct MathInput {
  const Array* array = nullptr;
  float number = 0;
};

// The inputs are broadcast to the output's shape. An operation of one input gets it twice.
void evaluate(MathOperation operation, MathInput first, MathInput second, const Array& output);

// `values` is dense too.
void quantize(const BlockGrid& grid, const BlockFormat& format, const Array& values,
              const BlockParts& parts);
void dequantize(const BlockGrid& grid, const BlockFormat& format, const BlockParts& parts,
                const Array& values);

}  // namespace planish::gpu
