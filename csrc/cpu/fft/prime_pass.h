#pragma once

#include <memory>
#include <vector>

#include "cpu/fft/pass_kernels.h"

namespace planish::cpu::fft {

// A pass whose radix is a prime with no kernel of its own, by whichever method is cheaper.
template <class T>
class PrimePass {
 public:
  explicit PrimePass(int prime);

  void run(const PassArguments<T>& pass) const;
  size_t bytes() const;

 private:
  const PrimeKernels<T>* kernels_;
  std::vector<Complex<T>> factors_;  // the roots of the direct sum, or Rader's filter

  // Only for Rader's algorithm.
  std::vector<int32_t> powers_;
  std::shared_ptr<const LaneTransform<T>> transform_;
};

}  // namespace planish::cpu::fft
