// The spectra of core/fft/filters.h's taps, in double, for GPU plans.
#pragma once

#include "core/fft/filters.h"

namespace planish::cpu::fft {

using fourier::chirp_table;

Table<Complex<double>> bluestein_filter(int64_t length, int64_t outputs, int64_t points,
                                        bool inverse);
Table<Complex<double>> rader_filter(std::span<const int32_t> powers, bool inverse);

}  // namespace planish::cpu::fft
