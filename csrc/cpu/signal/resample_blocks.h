// Resampling by overlap-save, with a block in each lane:
//   y = irfft(rfft(block) * gains * exp(2j * pi * frequencies * delay), points_out)[:outputs]
// The gains are the filter's up to the lower Nyquist frequency, and the delay moves the block's
// first output to index 0. So this differs from the sum only by the filter's stop band.
//
// If the ratio of the rates is not that of two short transforms, the inverse gives a signal at
// twice the lower rate, and the outputs are interpolated from that by a short Kaiser window, whose
// droop is divided out of the gains. This is how a non-uniform FFT works (Dutt and Rokhlin, 1993).
// The delays see to it that all blocks want the same places, so the lanes share their weights.
#pragma once

#include <functional>

#include "core/signal/resampling.h"
#include "cpu/fft/kernels.h"

namespace planish::cpu::signal {

// Makes `count` outputs of a line, after `done` of the job's.
using MakeOutputs = std::function<void(int64_t line, int64_t done, int64_t count)>;

// For float32. Does nothing and returns false if it would take longer than `nanoseconds`. Blocks
// with outliers (cpu/conv/outliers.h) go to `sum_directly`.
bool resample_in_blocks(const resampling::Job& job, double nanoseconds,
                        const MakeOutputs& sum_directly);

inline constexpr int kInterpolatedTaps = 8;

// An output that lies between samples: weights for those from `first`.
struct Interpolant {
  int32_t first;
  float weights[kInterpolatedTaps];
};

// Samples lie in work space in pairs, as the points of a real transform.
struct BlockKernels {
  using Block = fft::WorkBlock<float>;

  // Bit l is set if lane l has outliers.
  uint32_t (*find_outliers)(const Block& samples);

  // Bin k of `to` becomes that of `from`, times gains[k] and, if there are any, exp(1j * k * the
  // lane's angle). Bins from `count` on become zeros.
  void (*filter)(const Block& from, const Complex<float>* gains, int count, const float* angles,
                 const Block& to);

  // Sample s is the vector at samples + offsets[s]. Writes `count` vectors.
  void (*interpolate)(const float* samples, const int32_t* offsets, const Interpolant* interpolants,
                      int count, float* outputs);
};

}  // namespace planish::cpu::signal
