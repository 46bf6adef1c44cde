// Runs a transform's steps on the device that its operands are on.
#pragma once

#include <span>

#include "core/fft/problem.h"
#include "planish/fft.h"

namespace planish::fourier {

// One axis of a transform.
struct Step {
  Kind kind;
  int axis;
  int64_t length;

  int64_t points_out() const { return kind == Kind::from_real ? length / 2 + 1 : length; }
};

struct Direction {
  bool inverse;
  Norm norm;
};

Problem problem_of(const Step& step, Direction direction, Operand input, Operand output);

void run_step(const Step& step, Direction direction, Operand input, Operand output);

// The arrays do not overlap, unless exactly.
void run_steps(std::span<const Step> steps, Direction direction, const Array& input,
               const Array& output);

}  // namespace planish::fourier
