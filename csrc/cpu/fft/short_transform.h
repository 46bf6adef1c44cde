// Whole transforms of a few points, with a line in each lane. One kernel loads, transforms and
// stores a block of lines in registers, so it needs no work space, no tables and no plan.
#pragma once

#include <array>

#include "core/fft/problem.h"

namespace planish::cpu::fft {

// Runs the problem and returns true, if it has a kernel and enough lines to fill the lanes.
bool run_short(const fourier::Problem& problem);

inline constexpr std::array kShortLengths = {1,  2,  3,  4,  5,  6,  7,  8, 9,
                                             10, 11, 12, 13, 14, 15, 16, 32};

// What is real, on the way in and on the way out.
enum class ShortKind : uint8_t { complex, real_to_complex, real_to_half, half_to_real };

// In parts. The output is rows, whose points are consecutive, or else lines side by side.
struct ShortLayout {
  int64_t line_step;
  int64_t point_step;
};

template <class T>
struct ShortArguments {
  ShortLayout input;
  ShortLayout output;
  T scale;
  bool inverse;
};

template <class T>
struct ShortKernel {
  // For at least `lanes` lines. The last block may overlap the one before it.
  void (*run)(const ShortArguments<T>&, const T* input, T* output, int64_t lines);
  int lanes;
};

template <class T>
struct ShortKernels {
  std::array<std::array<ShortKernel<T>, 4>, kShortLengths.back() + 1>
      by_length;  // and by ShortKind
};

}  // namespace planish::cpu::fft
