// What the FFT's arithmetic kernels take.
//
// Their points are complex vectors: one complex number in each lane. Lanes never meet inside a
// pass, so they may be different lines of a batch, or neighbouring columns of one long line.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/complex.h"

namespace planish::cpu::fft {

// How a complex vector is stored: as a vector of real parts and one of imaginary parts, as it is in
// work space, as whole numbers, one after another, or as real parts alone.
enum class Form : uint8_t { split, interleaved, real };

// Radices with a kernel of their own. Those above kLargestTwiddledRadix serve only as a first pass.
inline constexpr std::array kRadices = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                        12, 13, 14, 15, 16, 20, 24, 25, 30, 32};
inline constexpr int kLargestTwiddledRadix = 16;

constexpr bool has_kernel(int64_t radix) {
  return radix <= kLargestTwiddledRadix || std::ranges::binary_search(kRadices, radix);
}

// Whether a radix has a kernel that does the whole first step of a four-step transform.
constexpr bool can_fuse(int radix, int lanes) { return radix >= 8 && radix % lanes == 0; }

// Other primes share two kernels: Rader's algorithm, and for those up to this one a direct sum,
// whose cost for each point grows with the prime.
inline constexpr int kLargestSummedPrime = 127;

// The direct sum works out this many pairs of outputs at a time.
inline constexpr int kPrimeOutputsAtOnce = 3;

// A pass prefetches a complex vector for each point of each butterfly.
template <class T>
struct Prefetches {
  const T* base = nullptr;
  int64_t butterfly_step = 0;
  int64_t point_step = 0;
  int64_t block_step = 0;
};

// Point j of butterfly i in block b is at base + starts[i] * unit + j * step + b * block_step.
template <class T>
struct ButterflyLayout {
  T* base;
  const int32_t* starts;
  int64_t unit;
  int64_t step;
  int64_t block_step;
  int64_t to_imaginary;  // of split points, which may so lie in two planes
};

template <class T>
class LaneTransform;

// Runs `transform` on the points at `work`.
template <class T>
void run_in_place(const LaneTransform<T>& transform, T* work);

// A butterfly of prime size as a circular convolution (fourier::rader_taps).
template <class T>
struct RaderArguments {
  const int32_t* powers;
  const LaneTransform<T>* transform;
  int points;  // of that transform
  const int32_t* input_positions;
  const int32_t* output_positions;
  const Complex<T>* filter;
  T* signal;  // work space for the transform
  T* spectrum;
};

template <class T>
struct PassArguments {
  int radix;
  int butterflies;
  int blocks;  // independent transforms, which spread the cost of a call
  bool is_first;
  bool is_real;                // of a first pass: the imaginary parts are zero, and are not stored
  const Complex<T>* twiddles;  // radix - 1 for each butterfly; null in a first pass
  ButterflyLayout<T> source;
  ButterflyLayout<T> target;

  // An inverse butterfly is a forward one whose outputs, but for the first, are written backwards.
  // Its target's step is negated, and the other outputs lie this much further on.
  int64_t to_origin;
  T scale;  // of an interleaved target
  Prefetches<T> ahead;
};

// Multiplies a block of columns by its twiddles, and transposes it, tile by tile.
template <class T>
struct TransposeArguments {
  const T* work;
  const int32_t* positions;  // where each row is in `work`
  int rows;
  int columns;  // how many lanes hold one

  // A vector for each row. Or, with `tile_vectors`, for each row of one tile; tile s is then also
  // multiplied by tile_vectors[s] * tile_scalars[s].
  const T* twiddles;
  const T* tile_vectors;
  const Complex<T>* tile_scalars;

  T* target;  // column c of tile s goes to target + s * tile_step + c * column_step
  int64_t tile_step;
  int64_t column_step;
};

// The whole first step of a matrix whose columns are one butterfly long: a pass over dense lines,
// the twiddles and the transposition. Its rows are at least a vector long.
template <class T>
struct FusedStepArguments {
  const T* source;
  int64_t line_step;
  int lines;
  int columns;
  bool inverse;
  const T* twiddles;  // a vector for each row of each block of columns
  T* target;          // each transposed matrix, one after another
  const T* ahead;     // lines of the same size to prefetch, `ahead_step` apart
  int64_t ahead_step;
};

template <class T>
struct PassKernels {
  using Pass = void (*)(const PassArguments<T>&);

  // Indexed by the Form of the source, and of the target.
  struct Radix {
    Pass first[2][2];
    Pass later[2];
    Pass real;  // a first pass of odd radix in work space, which gives bins 0 to radix / 2
    void (*fused_step)(const FusedStepArguments<T>&);
  };

  int lanes;
  int registers;
  std::array<Radix, kRadices.back() + 1> radices;
  void (*twiddle_and_transpose)(const TransposeArguments<T>&);

  // target[target_positions[i]] = source[source_positions[i]] * factors[i], in split vectors.
  void (*multiply)(const T* source, const int32_t* source_positions, const T* factors, T* target,
                   const int32_t* target_positions, int count);
};

// Passes of a prime radix, on split points.
template <class T>
struct PrimeKernels {
  // `roots` is [group of outputs][input pair][output].
  void (*summed)(const PassArguments<T>&, const Complex<T>* roots);
  void (*rader)(const PassArguments<T>&, const RaderArguments<T>&);
};

}  // namespace planish::cpu::fft
