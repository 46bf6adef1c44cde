// Cosine and sine transforms, as recipes for every device: an FFT between two sets of sweeps, which
// reorder and twiddle.
#pragma once

#include <array>
#include <vector>

#include "core/fft/numbers.h"
#include "core/fft/problem.h"
#include "planish/fft.h"

namespace planish::fourier {

// A forward transform of one line.
struct CosineKey {
  int64_t length;
  uint8_t type;
  bool is_sine;
  bool is_orthogonal;
  Norm norm;
  uint8_t unused[4] = {};
};

// The operands are real, of one dtype, and have the same shape but for `axis`, along which the
// input is cropped or padded with zeros. The output is not empty. They do not overlap, unless
// exactly.
struct CosineProblem {
  CosineKey key;
  int axis;
  const Array& input;
  const Array& output;

  int64_t points_in() const { return std::min(input.shape()[axis], key.length); }
};

// first, first + step, and so on. As places in a line, they count real and imaginary parts.
struct Walk {
  int64_t first = 0;
  int64_t step = 0;

  int64_t at(int64_t index) const { return first + index * step; }
  bool operator==(const Walk&) const = default;
};

// For each k under `count`:
//   z = (x[from[0][k]] + 1j * x[from[1][k]]) * exp(-2j * pi * powers[k] / order)
//   y[to[0][k]], y[to[1][k]] = weights[0] * z.real, weights[1] * z.imag
// A walk by 2 or -2 stays among whole pairs of places, 2 i and 2 i + 1. Those in `to` either step
// by 1 or -1, or fill such pairs between them.
struct Sweep {
  int64_t count;
  std::array<Walk, 2> from;
  std::array<Walk, 2> to;
  std::array<double, 2> weights = {1, 1};
  Walk powers = {};

  bool has_twiddles() const { return powers != Walk{}; }
};

// One k of a sweep: y[to] = matrix @ x[from].
template <class T>
struct Rotation {
  int32_t from[2];
  int32_t to[2];
  T matrix[2][2];
};

// The forward FFT under a transform.
struct InnerFft {
  Kind kind;
  int64_t length;

  int64_t parts_in() const { return kind == Kind::from_real ? length : 2 * bins(); }
  int64_t parts_out() const { return kind == Kind::to_real ? length : 2 * bins(); }
  int64_t bins() const { return kind == Kind::complex ? length : length / 2 + 1; }
};

InnerFft fft_under(const CosineKey& key);

struct CosineRecipe {
  int64_t order;  // of all twiddles
  std::vector<Sweep> before;
  std::vector<Sweep> after;
  InnerFft fft = {};
};

// Before an FFT to real data, the first sweep makes bin 0 and nothing else.
CosineRecipe recipe_for(const CosineKey& key);

// Calls body(k, twiddle) for each k of a sweep.
template <class Body>
void for_each_twiddle(const Sweep& sweep, const Roots& roots, int64_t order, const Body& body) {
  for (int64_t k = 0, power = sweep.powers.first % order; k < sweep.count; ++k) {
    body(k, roots.at(power));
    power += sweep.powers.step;
    while (power >= order) power -= order;
  }
}

template <class T>
std::vector<Rotation<T>> rotations_of(const std::vector<Sweep>& sweeps, int64_t order);

}  // namespace planish::fourier
