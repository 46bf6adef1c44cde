// Shows blocks over any of the last axes to kernels that know blocks of rows and columns only.
#pragma once

#include <functional>

#include "core/blocks.h"
#include "planish/array.h"

namespace planish {

using BlockKernel = std::function<void(const BlockGrid&, const Array& input, const Array& output)>;

// `input` and `output` are dense and have one shape. The kernel may get copies of them, with the
// blocks in the same order.
void run_on_blocks(const Array& input, const Array& output, const Dims& block,
                   const BlockKernel& kernel);

}  // namespace planish
