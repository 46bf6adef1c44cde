// The functions of planish.math.
#pragma once

#include "common/portable.h"

namespace planish {

enum class MathOperation : uint32_t {
  add,
  subtract,
  multiply,
  divide,
  pow,
  atan2,
  // pow with a constant exponent: 2, 3, 1/2, -1, -2 or -1/2.
  square,
  cube,
  root,
  inverse,
  inverse_square,
  inverse_root,
  exp,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  erf,
  count,
};

constexpr bool takes_two_inputs(MathOperation operation) {
  return operation == MathOperation::add || operation == MathOperation::subtract ||
         operation == MathOperation::multiply || operation == MathOperation::divide ||
         operation == MathOperation::pow || operation == MathOperation::atan2;
}

}  // namespace planish
