// Second-order sections on the CPU, and their SIMD kernel. All arithmetic is in float64.
#pragma once

#include "core/signal/cascade.h"

namespace planish::cpu::signal {

void run_cascade(const cascade::Pass& pass);

// Whether they fill the lanes of several threads as they are, with no segments.
bool are_enough_lines(int64_t lines);

// What run_cascade does for a pass from rest that writes nothing, but sooner. It leaves out each
// line's last segment. Segments are whole vectors.
void find_end_states(const cascade::Pass& pass);

// From rest, a segment's final states are sums of its samples by weights.
template <class T>
struct StateSums {
  static constexpr int kSegments = 3;  // share each load of weights

  const double* weights;  // (vectors along a segment, states, lanes)
  int64_t order;          // the number of states
  int64_t length;         // whole vectors
  const T* inputs[kSegments] = {};
  double* states[kSegments] = {};
};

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
  void (*sum_states)(const StateSums<T>&);
};

}  // namespace planish::cpu::signal
