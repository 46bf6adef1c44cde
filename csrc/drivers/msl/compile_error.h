// Cuts what GCC, Clang or NVRTC printed down to the first error, in the user's own lines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "drivers/msl/adapt.h"

namespace planish::msl {

// The error for a user's header or body whose braces do not pair up. A compiler notices that only
// in what we put after it.
std::optional<std::string> unmatched_brace(std::string_view source);

// The whole output if it has no error that leads to a line of the user's.
std::string first_error(std::string_view output, const Adapted& adapted);

}  // namespace planish::msl
