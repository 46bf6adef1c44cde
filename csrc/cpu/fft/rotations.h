// Kernels that map pairs of real values to other pairs (core/fft/cosine.h).
#pragma once

#include <span>

#include "core/fft/cosine.h"

namespace planish::cpu::fft {

using fourier::Rotation;
using fourier::Sweep;

// Real vectors, with a line in each lane: place p of block b is at base + p * step + b *
// block_step.
template <class T>
struct Vectors {
  T* base;
  int64_t step;
  int64_t block_step;
};

// A sweep along dense lines.
template <class T>
struct SweepArguments {
  const Sweep& sweep;
  const T* twiddles;  // the real parts, and then the imaginary ones; or null
  const T* source;
  int64_t source_step;  // between lines
  T* target;
  int64_t target_step;
  int lines;
  const T* ahead;  // lines to prefetch, two parts for each k
  int64_t ahead_step;
};

// A sweep whose outputs fill each pair from opposite ends takes its own ends together, so that k
// runs over only half of it.
constexpr bool is_mirrored(const Sweep& sweep) {
  return sweep.to[0].step == 2 && sweep.to[1].step == -2;
}

template <class T>
struct RotationKernels {
  // `to` may be `from`, if no rotation reads what an earlier one wrote.
  void (*rotate)(std::span<const Rotation<T>>, Vectors<T> from, Vectors<T> to, int blocks);

  // For k from `begin` to `end`.
  void (*sweep)(const SweepArguments<T>&, int64_t begin, int64_t end);
};

}  // namespace planish::cpu::fft
