#pragma once

#include "core/fft/problem.h"
#include "core/memory.h"
#include "cpu/fft/kernels.h"

namespace planish::cpu::fft {

using fourier::Kind;

// The step between a real transform of length 2 * half and the complex one of length `half` that
// does most of its work (common/real_spectrum.h). It comes first on the way to real data, else
// last.
template <class T>
class Untangling {
 public:
  Untangling(Kind kind, int64_t half, bool inverse);

  bool comes_first() const { return to_real_; }
  size_t bytes() const { return fine_turns_.bytes() + coarse_turns_.bytes(); }

  // See LineKernels.
  void run(const Lines<T>& from, const Lines<T>& to, int count) const;
  void run(const Slots<T>& slots, const Signal<T>* spectra) const {
    kernels_->untangle_slots(slots, turns_, to_real_, spectra);
  }

 private:
  const LineKernels<T>* kernels_;
  bool to_real_;
  int64_t half_;
  Table<T> fine_turns_;
  Table<Complex<T>> coarse_turns_;
  Turns<T> turns_;
};

}  // namespace planish::cpu::fft
