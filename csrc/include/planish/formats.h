// The quantized formats of GGUF and MLX, with their parts laid out as those libraries store them.
// docs/formats.md describes each. Results are the same on every device.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "planish/array.h"

namespace planish::formats {

// "gguf_q8_0", "mlx_affine4", and so on.
PLANISH_API std::vector<std::string_view> names();

// Blocks run along the last axis, which must be a whole number of them. placement.out receives the
// first part, and `other_outs` those after it; any of these may be null or absent.
PLANISH_API std::vector<Array> encode(const Array& x, std::string_view format,
                                      const Placement& placement = {},
                                      std::span<const Array* const> other_outs = {});

PLANISH_API Array decode(std::span<const Array> parts, std::string_view format,
                         DType dtype = DType::float32, const Placement& placement = {});

}  // namespace planish::formats
