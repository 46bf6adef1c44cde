// Copies, casts, and block-scaled formats. Results are the same, bit for bit, on every device.
#pragma once

#include "planish/array.h"

namespace planish {

// A dense, row-major copy.
PLANISH_API Array copy(const Array& x, const Placement& placement = {});

// Floats round once, to nearest even. Overflow in a float of 8 bits or fewer gives its largest
// finite value if `saturate`. Floats become integers by truncating and clamping; integers wrap.
// A new result has its axes in memory in the order of those of `x`.
PLANISH_API Array cast(const Array& x, DType dtype, bool saturate = true,
                       const Placement& placement = {});

struct Quantized {
  Array codes;   // has the shape of the values
  Array scales;  // one for each block
};

// `block` has the lengths of a block on the last axes, and `dtype` is float8_e4m3fn, float8_e5m2,
// float4_e2m1fn, int8 or int4. Scales are any float of 8 bits or more; float8_e8m0fnu gives OCP MX.
// placement.out receives the codes, and `scales_out` the scales.
PLANISH_API Quantized quantize(const Array& x, DType dtype, const Dims& block,
                               DType scale_dtype = DType::float32, const Placement& placement = {},
                               const Array* scales_out = nullptr);

// code * scale, in float64 if that is `dtype`, else in float32. `scales` may be any float,
// and may leave out axes of length 1.
PLANISH_API Array dequantize(const Array& codes, const Array& scales, const Dims& block,
                             DType dtype, const Placement& placement = {});

}  // namespace planish
