#pragma once

#include "common/math_operation.h"
#include "ops/operation.h"

namespace planish::math {

// A function of planish/math.h, of one input or two.
struct Function final : Copyable<Function> {
  Function(std::string_view name, MathOperation operation) : Copyable(name), operation(operation) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::vector<Keyword> keywords() const override;
  std::optional<int> source_axis(Operands inputs, int input, int axis) const override;

  MathOperation operation;
};

}  // namespace planish::math
