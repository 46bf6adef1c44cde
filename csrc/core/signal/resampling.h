// Band-limited interpolation by a Kaiser-windowed sinc, as `ops` hands it to a back end:
//   whole, fraction = divmod(k * down / up, 1)
//   y[k] = sum(x[whole - lead + tap] * weight(fraction, tap) for tap in range(taps))
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "planish/array.h"

namespace planish::resampling {

// I0(sqrt(square)), of which Kaiser's window is made.
double bessel_i0(double square);

// Frequencies are fractions of the lower Nyquist frequency, and times are samples at that rate.
struct Design {
  double cutoff;
  double half_width;
  double beta;
};

// An output lies `remainder / up` of a sample after the input `whole`.
struct Position {
  int64_t whole;
  int64_t remainder;
};

struct Filter {
  // Throws unless the rates make sense.
  Filter(std::string_view function, double orig_sr, double target_sr, const Design& design);

  // The lower rate over the input's.
  double bandwidth() const;

  Position position_of(int64_t output) const;

  // How many outputs lie before this input.
  int64_t outputs_before(int64_t input) const;

  double weight(double fraction, int64_t tap) const;

  // At the first `count` multiples of a frequency, which is in cycles for each input sample.
  std::vector<double> gains(int64_t count, double spacing) const;

  // Tells this filter's tables from those of others.
  std::string key() const;

  int64_t up;
  int64_t down;
  int64_t lead;
  int64_t taps;
  Design design;
};

// Weights for every position, in bounded memory. A sample's interval is cut into `phases`, and in
// each a weight is a polynomial of the place in it, from 0 to 1. If there are few enough positions,
// each is a phase, and has one term.
struct PhaseTable {
  static constexpr int kCubicTerms = 4;

  Array values;  // (phases, terms, taps), lowest power first
  int64_t phases;
  int terms;

  size_t bytes() const { return values.size() * bits_of(values.dtype()) / 8; }
};

bool has_exact_phases(const Filter& filter);

// On `cpu`.
PhaseTable phase_table(const Filter& filter, DType dtype);

// From dense (lines, samples) to dense (lines, outputs), which is not empty. The rows start at
// these places in their signals, and samples outside `input` are zeros.
struct Job {
  const Filter& filter;
  const Array& input;
  const Array& output;
  int64_t first_input;
  int64_t first_output;

  // Where `count` samples of a line lie, from this place in its signal, unless some are padding.
  template <class T>
  T* find_samples(int64_t line, int64_t first, int64_t count) const {
    const int64_t length = input.shape()[1];
    first -= first_input;
    return first >= 0 && first + count <= length ? input.data<T>() + line * length + first
                                                 : nullptr;
  }

  // The same samples, with their padding.
  template <class T>
  void copy_samples(int64_t line, int64_t first, int64_t count, T* target) const {
    const int64_t length = input.shape()[1];
    first -= first_input;
    const int64_t begin = std::clamp<int64_t>(-first, 0, count);
    const int64_t end = std::clamp(length - first, begin, count);
    std::fill_n(target, begin, T{0});
    if (begin < end) {
      std::copy_n(input.data<T>() + line * length + first + begin, end - begin, target + begin);
    }
    std::fill(target + end, target + count, T{0});
  }
};

}  // namespace planish::resampling
