// Turns what is Metal's own in a shader into C++, token by token, keeping every line in place.
#pragma once

#include <vector>

#include "drivers/msl/signature.h"
#include "drivers/msl/tokens.h"

namespace planish::msl {

enum class Target { cuda, sim };

// Address spaces, attributes, literals, swizzles and pragmas. `runs` is from code_and_directives.
void rewrite_syntax(const std::vector<Tokens>& runs, Target target);

// Gives `condition ? a_half : a_float` the type float. To C++ it is ambiguous, since each converts
// to the other. Call it after rewrite_syntax. Conditionals that hold others are left as they are.
void rewrite_conditionals(const Tokens& code);

// Lets an integer variable start from a half or a bfloat, which C++ would not convert unasked.
void rewrite_integer_initializers(const Tokens& code);

// Address spaces are erased, so declarations that differ in nothing else would clash. This keeps
// the first of them, which then serves for all.
void merge_address_space_overloads(const Tokens& code);

// Function constants and what is derived from them; instantiations, of which one is wanted.
void rewrite_declarations(const std::vector<Tokens>& declarations, const Signature& signature,
                          Target target);

}  // namespace planish::msl
