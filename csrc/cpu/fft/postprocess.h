// The post-processing of a real FFT of length n = 2 * half (Sorensen et al., 1987):
//   z = fft(x[0::2] + 1j * x[1::2]); mirrored = conj(z[-k])
//   2 * rfft(x)[k] = (z[k] + mirrored) - 1j * exp(-2j * pi * k / n) * (z[k] - mirrored)
// On the way to real data the same step, with other twiddles, comes before the complex transform.
#pragma once

#include "core/fft/problem.h"
#include "core/memory.h"
#include "cpu/fft/kernels.h"

namespace planish::cpu::fft {

using fourier::Kind;

template <class T>
class Postprocess {
 public:
  Postprocess(Kind kind, int64_t half, bool inverse);

  bool comes_first() const { return arguments_.to_real; }
  size_t bytes() const { return fine_.bytes() + coarse_.bytes(); }

  // See RealKernels.
  void run(const Lines<T>& from, const Lines<T>& to, int count) const;
  void run(const WorkBlock<T>& block, const Signal<T>* spectra) const {
    kernels_->postprocess_block(arguments_, block, spectra);
  }

 private:
  const RealKernels<T>* kernels_;
  Table<T> fine_;
  Table<Complex<T>> coarse_;
  RealArguments<T> arguments_;
};

}  // namespace planish::cpu::fft
