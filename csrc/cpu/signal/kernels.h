// The SIMD kernels of short-time transforms.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/signal/stages.h"

namespace planish::cpu::signal {

// Frames of consecutive samples. Those that a kernel writes are a whole number of vectors apart.
template <class T>
struct Rows {
  T* first;
  int64_t pitch;
  int64_t length;
  int count;
};

// A frame in each lane: `count` bins, and room for a vector of each. They are rows of complex
// numbers, `pitch` apart, or else in the FFT's work space, where bin k is at first + offsets[k].
template <class T>
struct Spectra {
  const T* first;
  int64_t pitch;
  const int32_t* offsets;
  int64_t count;
  T* powers;
};

// Overlapping frames, one for each lane, on their way into the FFT's work space. Sample n is
// multiplied by weights[n], and goes to offsets[n]. The hop is at least a vector.
template <class T>
struct FrameLoad {
  int64_t length;
  int64_t hop;
  const T* weights;
  const int32_t* offsets;
};

inline constexpr int kMostLanes = 16;

// Whole vectors of frames. Short ones are transformed many at a time, to repay the calls.
inline int64_t frames_in_call(int64_t length, int64_t lanes) {
  constexpr int64_t kSamples = 4096;
  return lanes * std::max<int64_t>(kSamples / lanes / length, 1);
}

// Bin or mel r of frame f is element r * row_step + offsets[f] from `first`.
template <class T>
struct Columns {
  T* first;
  int64_t row_step;
  int64_t rows;
  int frames;
  bool are_consecutive;  // if so, only the first offset is set
  int64_t offsets[kMostLanes] = {};
};

template <class T>
struct Kernels {
  int lanes;

  // Row r becomes the samples from r * hop, times the window.
  void (*window_frames)(const T* samples, int64_t hop, const T* window, const Rows<T>&);

  void (*load_frames)(const FrameLoad<T>&, const T* samples, T* work);

  void (*reduce)(const Spectra<T>&, const fourier::Reduction&, const Columns<T>&);

  // Adds each row times the window to `sums`, and the window's square to `envelope`, from r * hop.
  void (*overlap_add)(const Rows<T>&, const T* window, int64_t hop, T* sums, T* envelope);
  void (*divide)(const T* sums, const T* envelope, T least_envelope, int64_t count, T* output,
                 int64_t step);

  void (*limit_range)(T* clip, int64_t count, const spectrogram::Range<double>&);
};

}  // namespace planish::cpu::signal
