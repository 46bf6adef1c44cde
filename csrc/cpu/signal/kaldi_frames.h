#pragma once

#include "common/kaldi_frames.h"

namespace planish::cpu::signal {

template <class T>
struct KaldiKernels {
  // Prepares the frames from `first`, and writes the logarithm of each one's energy. `rows` has one
  // to spare.
  void (*prepare)(const kaldi::Frames<T>&, const T* audio, const T* window, int64_t first,
                  int64_t count, T* rows, T* energies);
};

}  // namespace planish::cpu::signal
