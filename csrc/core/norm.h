// A norm as the CPU and the GPUs get it: checked, dense, and on one device.
#pragma once

#include <optional>

#include "planish/array.h"

namespace planish::norms {

// The data is (outer, length, inner), and a line runs along the middle axis: it is a row if `inner`
// is 1, and else a column. Lines are numbered outer * inner. Each `group` neighbours share their
// mean and variance.
struct Shape {
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t group = 1;

  int64_t lines() const { return outer * inner; }
  bool has_rows() const { return inner == 1; }
};

// With one value for each line, such that the norm is (x - centre) * scale + shift.
struct FactorArrays {
  Array centre;
  Array scale;
  Array shift;
};

// Nothing is empty. On `cpu`, weights and biases are float64 if x is, and else float32.
struct Job {
  Shape shape;
  double eps;
  bool subtracts_mean;
  // Line i takes weight i % weight_period. With a period of 0, each position along a line has one.
  int64_t weight_period;
  Array x;
  std::optional<Array> weight;
  std::optional<Array> bias;

  // One of these is given. y may be exactly x.
  const Array* y = nullptr;
  const FactorArrays* factors = nullptr;
};

}  // namespace planish::norms
