// Instruments the subscripts of a checked shader, so that a fault has a place in the source, and an
// array that the compiler's own instrumentation passes over has its bounds checked.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/msl/lines.h"
#include "drivers/msl/outline.h"

namespace planish::msl {

// Numbers the places that a fault can be reported at. Number 0 is none.
class Sites {
 public:
  explicit Sites(const std::vector<Token>& tokens) : tokens_(tokens), locations_(locate(tokens)) {}

  const Location& location_of(const Token& token) const {
    return locations_[&token - tokens_.data()];
  }
  size_t add(const Token& token);

  // The definition of planish_sites.
  std::string table() const;

 private:
  // How many tokens like this one the adapter has added earlier in its line.
  unsigned copies_before(const Token& token) const;

  const std::vector<Token>& tokens_;
  std::vector<Location> locations_;
  std::string rows_ = "{\"\", 0, \"\", 0}";
  size_t count_ = 1;
};

// The rank of each constant array, by its name.
using Tables = std::map<std::string_view, size_t>;

// Whether the array that is named at `at` is used through a pointer, which has no bounds.
bool decays(const Tokens& code, size_t at, size_t rank);

// Turns `a.b[i][j]` into a call of msl::Subscripts, and a table that decays into one of msl::table.
// Lambdas are left to the caller.
void instrument_subscripts(const Tokens& expression, const Tables& tables, Sites& sites);

}  // namespace planish::msl
