// Lines with gaps between their points, and too few or too long to be done side by side, as the
// channels of interleaved stereo are. They go through dense rows, a slab of lines at a time.
#pragma once

#include "core/fft/problem.h"

namespace planish::cpu::fft {

struct Regrouped {
  bool input;
  bool output;
};

// Calls run(slab) on problems that cover this one, in which those operands are dense rows.
void run_in_slabs(const fourier::Problem& problem, Regrouped regrouped,
                  void (*run)(const fourier::Problem&));

}  // namespace planish::cpu::fft
