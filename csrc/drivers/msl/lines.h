// Places in a shader's source, in a form that outlives rewriting and preprocessing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "drivers/msl/tokens.h"

namespace planish::msl {

// Rewriting keeps lines but moves columns, so a place in a line is known by the token there.
struct Location {
  std::string_view file;
  unsigned line = 0;
  std::string_view token = {};
  unsigned occurrence = 0;  // how many tokens like it come earlier in the line
};

// Where each token is, by the #line directives or a preprocessor's line markers.
std::vector<Location> locate(const std::vector<Token>& tokens);

// Whether a file belongs to the stand-in library, or to what goes before every user's kernel.
bool is_library_file(std::string_view file);

// The text of a line. It is empty if `source` has no such line.
std::string_view line_at(std::string_view source, const Location& location);

// The column, from 0, of a location's token. If a macro made it, that of the line's first token.
size_t column_in(std::string_view line, const Location& location);

// The numbered line, with a caret under the column.
std::string excerpt(std::string_view line, unsigned number, size_t column);

}  // namespace planish::msl
