// Resampling on the CPU, and its SIMD kernels.
#pragma once

#include "core/signal/resampling.h"

namespace planish::cpu::signal {

void resample(const resampling::Job& job);

// The same vector of outputs in each of several periods. For each of `width` samples, `weights` has
// a vector: what that sample gives to each output, which is zero beyond the output's own taps.
template <class T>
struct BandProduct {
  const T* weights;
  int64_t width;
  const T* samples;
  int64_t sample_step;
  T* outputs;
  int64_t output_step;
  int64_t periods;
};

// Consecutive outputs, each a sum along its taps. The position counts from `samples`.
template <class T>
struct PhaseSums {
  const resampling::Filter* filter;
  const T* table;
  int64_t phases;
  int terms;
  const T* samples;
  int64_t remainder;
  T* outputs;
  int64_t count;
};

template <class T>
struct ResampleKernels {
  int lanes;
  // Returns whether every output is finite.
  bool (*multiply_band)(const BandProduct<T>&);
  void (*sum_phases)(const PhaseSums<T>&);
};

}  // namespace planish::cpu::signal
