// Cuts what GCC, Clang or NVRTC printed down to the first error, in the user's own lines.
#pragma once

#include <string>
#include <string_view>

#include "drivers/msl/adapt.h"

namespace planish::msl {

// The whole output if it has no error that leads to a line of the user's.
std::string first_error(std::string_view output, const Adapted& adapted);

}  // namespace planish::msl
