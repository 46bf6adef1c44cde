#pragma once

#include <bitset>
#include <functional>

#include "core/fft/cosine.h"
#include "core/fft/problem.h"

namespace planish::cpu::fft {

void run(const fourier::Problem& problem);
void run(const fourier::CosineProblem& problem);

// Does what run() would, with no planning, for operands of the same layouts at these addresses.
// It is empty where that would save little.
using Prepared = std::function<void(std::byte* input, std::byte* output)>;
Prepared prepare(const fourier::Problem& problem);

// A fourier::TableFft.
void transform_table(std::span<Complex<double>> table);

// Fills in the bins past the middle of `real_axis`, which has a stride of 1, from those before it.
void mirror(const Array& spectrum, int real_axis, std::bitset<kMaxRank> transformed);

}  // namespace planish::cpu::fft
