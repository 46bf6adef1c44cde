// What quantize, dequantize and planish::formats share.
#pragma once

#include <functional>

#include "core/blocks.h"
#include "planish/array.h"

namespace planish {

// These throw unless values can have this type.
void check_quantizable(std::string_view function, DType dtype);
void check_dequantized(std::string_view function, DType dtype);

// On the device of the arrays.
void quantize_blocks(const BlockGrid& grid, const BlockFormat& format, const Array& values,
                     const BlockParts& parts);
void dequantize_blocks(const BlockGrid& grid, const BlockFormat& format, const BlockParts& parts,
                       const Array& values);

using BlockKernel = std::function<void(const BlockGrid&, const Array& input, const Array& output)>;

// Shows blocks over any of the last axes to a kernel that knows blocks of rows and columns only.
// `input` and `output` are dense and have one shape. The kernel may get copies of them, with the
// blocks in the same order.
void run_on_blocks(const Array& input, const Array& output, const Dims& block,
                   const BlockKernel& kernel);

}  // namespace planish
