#pragma once

#include <bitset>

#include "core/fft/cosine.h"
#include "core/fft/problem.h"

namespace planish::cpu::fft {

void run(const fourier::Problem& problem);
void run(const fourier::CosineProblem& problem);

// A fourier::TableFft.
void transform_table(std::span<Complex<double>> table);

// Fills in the bins past the middle of `real_axis`, which has a stride of 1, from those before it.
void mirror(const Array& spectrum, int real_axis, std::bitset<kMaxRank> transformed);

}  // namespace planish::cpu::fft
