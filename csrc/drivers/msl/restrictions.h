// What C++ allows and Metal does not, so that a kernel that passes here does not fail on a Mac.
#pragma once

#include <string_view>
#include <vector>

#include "drivers/msl/lines.h"

namespace planish::msl {

struct Refusal {
  Location location;
  std::string_view reason;
};

// Spoils each token that Metal would refuse, so that the compiler stops there unless the
// preprocessor drops it. Call it after rewrite_syntax.
std::vector<Refusal> refuse_what_metal_lacks(const std::vector<Token>& tokens,
                                             const std::vector<Tokens>& runs);

}  // namespace planish::msl
