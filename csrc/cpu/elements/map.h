// The one strided loop under copy, cast and math:
//
//   for index in np.ndindex(output.shape):
//       output[index] = stages(first[index], second[index])
//
// Dense operands go straight to the inner loop. Others are cut into tiles, and a tile that is not
// made of long dense rows is gathered into a buffer, or scattered from one.
#pragma once

#include "cpu/elements/inner_loop.h"
#include "planish/array.h"

namespace planish::cpu {

// An input, seen with the output's shape.
struct MapInput {
  const Array& array;
  const Dims& strides;
};

// An input may be exactly the output, but may not overlap it otherwise. For one input, pass it
// twice.
void map(const ElementStages& stages, const Array& output, const MapInput& first,
         const MapInput& second);

}  // namespace planish::cpu
