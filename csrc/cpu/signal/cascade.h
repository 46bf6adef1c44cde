// Second-order sections on the CPU, and their SIMD kernel. All arithmetic is in float64.
#pragma once

#include "core/signal/cascade.h"

namespace planish::cpu::signal {

void run_cascade(const cascade::Pass& pass);

// A segment in each lane, all of one length.
template <class T>
struct Segments {
  static constexpr int kMostLanes = 8;

  const Biquad<double>* sections;
  int64_t section_count;
  double* states;  // (sections, 2, lanes)
  int64_t length;
  int written = 0;  // how many lanes have an output
  const T* inputs[kMostLanes] = {};
  T* outputs[kMostLanes] = {};
};

template <class T>
struct CascadeKernels {
  int lanes;
  void (*filter)(const Segments<T>&);
};

}  // namespace planish::cpu::signal
