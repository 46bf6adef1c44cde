#pragma once

#include "common/kaldi_frames.h"
#include "core/signal/stages.h"

namespace planish::cpu::signal {

template <class T>
struct KaldiFraming {
  kaldi::Frames<T> frames;
  T* energies;  // dense (clips, frames)
};

// As analyse(), of dense audio. Its frames are Kaldi's, and the window is as long as they are.
template <class T>
void analyse_as_kaldi(const fourier::Analysis& analysis, const KaldiFraming<T>& kaldi);

template <class T>
struct KaldiKernels {
  // Prepares the frames from `first`, and writes the logarithm of each one's energy. There are at
  // most kMostLanes of them. Rows are whole vectors, and there is one to spare.
  void (*prepare)(const kaldi::Frames<T>&, const T* audio, const T* window, int64_t first,
                  int64_t count, T* rows, T* energies);
};

}  // namespace planish::cpu::signal
