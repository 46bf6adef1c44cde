// Band-limited interpolation by a Kaiser-windowed sinc, as `ops` hands it to a back end:
//   whole, fraction = divmod(k * down / up, 1)
//   y[k] = sum(x[whole - lead + tap] * weight(fraction, tap) for tap in range(taps))
#pragma once

#include <string>
#include <string_view>

#include "planish/array.h"

namespace planish::resampling {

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

  Position position_of(int64_t output) const;

  // How many outputs lie before this input.
  int64_t outputs_before(int64_t input) const;

  double weight(double fraction, int64_t tap) const;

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
};

}  // namespace planish::resampling
