// Element-wise operations on host arrays. Inputs may be exactly the output, and may not overlap it
// otherwise.
#pragma once

#include "common/math_operation.h"
#include "core/blocks.h"
#include "planish/array.h"

namespace planish::cpu {

void convert(const Array& source, const Array& destination, bool saturate);

// The inputs are broadcast to the output's shape. An operation of one input gets it twice.
void evaluate(MathOperation operation, const Array& first, const Array& second,
              const Array& output);

// `values` is dense too.
void quantize(const BlockGrid& grid, const BlockFormat& format, const Array& values,
              const BlockParts& parts);
void dequantize(const BlockGrid& grid, const BlockFormat& format, const BlockParts& parts,
                const Array& values);

}  // namespace planish::cpu
