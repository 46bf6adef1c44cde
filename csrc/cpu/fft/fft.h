#pragma once

#include "core/fft/problem.h"

namespace planish::cpu::fft {

void run(const fourier::Problem& problem);

// A fourier::TableFft.
void transform_table(std::span<Complex<double>> table);

}  // namespace planish::cpu::fft
