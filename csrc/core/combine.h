#pragma once

#include <cstdint>

namespace planish::conv {

// The arithmetic that a convolution can fuse, with the convolution's values on the left.
enum class Combine : uint8_t { none, add, subtract, multiply, divide };

}  // namespace planish::conv
