// Finds the calls at which a thread may wait for others: barriers, SIMD-group functions, and every
// function that leads to one. Only the branches and loops around those need to be followed.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "drivers/msl/outline.h"

namespace planish::msl {

class Collectives {
 public:
  // Functions are known by their names alone, so overloads count as one.
  explicit Collectives(const std::vector<Function>& functions);

  bool are_called_in(const Tokens& code) const;

  // Whether an operator other than () leads to one. Any statement may then call it unseen.
  bool hide_in_operators() const { return names_.contains("operator"); }

  // Puts each operand of ?:, && and || that calls one under an msl::Operand. False if none does.
  bool scope_operands(const Tokens& expression) const;

 private:
  std::set<std::string_view> names_;
};

}  // namespace planish::msl
