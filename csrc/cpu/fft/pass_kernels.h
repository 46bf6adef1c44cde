// What the FFT's arithmetic kernels take.
//
// They work on slots. A slot is one complex number in each lane: a vector of real parts, then one
// of imaginary parts. Lanes never meet inside a pass, so they may be different lines of a batch, or
// neighbouring columns of one long line.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/complex.h"

namespace planish::cpu::fft {

// Radices with a kernel of their own. Those above kLargestTwiddledRadix serve only as a first pass.
inline constexpr std::array kRadices = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                        12, 13, 14, 15, 16, 20, 24, 25, 30, 32};
inline constexpr int kLargestTwiddledRadix = 16;

constexpr bool has_kernel(int64_t radix) {
  return radix <= kLargestTwiddledRadix || std::ranges::binary_search(kRadices, radix);
}

// Whether a radix has a kernel that does a grid's turn too.
constexpr bool can_turn(int radix, int lanes) { return radix >= 8 && radix % lanes == 0; }

// Other primes share two kernels: Rader's algorithm, and for those up to this one a direct sum,
// whose cost for each point grows with the prime.
inline constexpr int kLargestSummedPrime = 127;

// The direct sum works out this many pairs of outputs at a time.
inline constexpr int kPrimeOutputsAtOnce = 3;

// A pass prefetches a slot's worth of memory for each point of each butterfly.
template <class T>
struct Prefetches {
  const T* base = nullptr;
  int64_t butterfly_step = 0;
  int64_t point_step = 0;
  int64_t block_step = 0;
};

// Point j of butterfly i in block b is at base + starts[i] * unit + j * step + b * block_step.
template <class T>
struct Walk {
  T* base;
  const int32_t* starts;
  int64_t unit;
  int64_t step;
  int64_t block_step;
  int64_t to_imaginary;  // from a slot's real parts, which lets two planes pass for slots
};

template <class T>
class LaneTransform;

// Runs `transform` on the slots at `work`.
template <class T>
void run_in_place(const LaneTransform<T>& transform, T* work);

// A butterfly of prime size as a circular convolution (fourier::rader_taps).
template <class T>
struct RaderArguments {
  const int32_t* powers;
  const LaneTransform<T>* transform;
  int points;  // of that transform
  const int32_t* input_slots;
  const int32_t* output_slots;
  const Complex<T>* filter;
  T* signal;  // work space for the transform
  T* spectrum;
};

template <class T>
struct PassArguments {
  int radix;
  int butterflies;
  int blocks;  // independent transforms, which spread the cost of a call
  bool inverse;
  const Complex<T>* twiddles;  // radix - 1 for each butterfly; null in a first pass
  Walk<T> source;
  Walk<T> target;
  T scale;  // of an interleaved target
  Prefetches<T> ahead;
};

// Multiplies a block of columns by its twiddles, and transposes it, square by square.
template <class T>
struct TurnArguments {
  const T* work;
  const int32_t* slots;  // where each row is in `work`
  int rows;
  int columns;  // how many lanes hold one

  // A slot for each row. Or, with `square_slots`, for each row of one square; square s is then also
  // multiplied by square_slots[s] * square_scalars[s].
  const T* twiddles;
  const T* square_slots;
  const Complex<T>* square_scalars;

  T* target;  // column c of square s goes to the slot at target + s * square_step + c * column_step
  int64_t square_step;
  int64_t column_step;
};

// The whole first step of a grid whose columns are one butterfly long: a pass over dense lines,
// then the turn. Its rows are at least a vector long.
template <class T>
struct TurnedPassArguments {
  const T* source;
  int64_t line_step;
  int lines;
  int columns;
  bool inverse;
  const T* twiddles;  // a slot for each row of each block of columns
  T* target;          // the middle of each line in turn
  const T* ahead;     // lines of the same size to prefetch, `ahead_step` apart
  int64_t ahead_step;
};

template <class T>
struct PassKernels {
  using Pass = void (*)(const PassArguments<T>&);

  // Indexed by whether the source, and the target, is interleaved and not slots.
  struct Radix {
    Pass first[2][2];
    Pass later[2];
    void (*turned)(const TurnedPassArguments<T>&);
  };

  int lanes;
  int registers;
  std::array<Radix, kRadices.back() + 1> radices;
  void (*turn)(const TurnArguments<T>&);

  // target[target_slots[i]] = source[source_slots[i]] * factors[i], all of them slots.
  void (*multiply)(const T* source, const int32_t* source_slots, const T* factors, T* target,
                   const int32_t* target_slots, int count);
};

// Passes of a prime radix, from slots to slots.
template <class T>
struct PrimeKernels {
  // `roots` is [group of outputs][input pair][output].
  void (*summed)(const PassArguments<T>&, const Complex<T>* roots);
  void (*rader)(const PassArguments<T>&, const RaderArguments<T>&);
};

}  // namespace planish::cpu::fft
