#pragma once

#include <string>

namespace planish {

// Tells the handler of set_warning_handler(), which may take the GIL and may throw.
void warn(const std::string& message);

}  // namespace planish
