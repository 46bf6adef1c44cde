// What the FFT's SIMD kernels take.
//
// They work on slots. A slot is one complex number in each lane: a vector of real parts, then one
// of imaginary parts. Lanes never meet inside a pass, so they may be different lines of a batch, or
// neighbouring columns of one long line.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "common/complex.h"
#include "planish/dtype.h"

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

// A line of complex points in the caller's memory. Steps count parts, not bytes.
template <class T>
struct Signal {
  std::byte* re;
  std::byte* im;
  DType part;
  int64_t step;

  // Points past these read as zero, and are not written. im_length is 0 for real data, and is
  // otherwise re_length or one less.
  int64_t re_length;
  int64_t im_length;

  T scale = 1;                          // of what is written
  const Complex<T>* factors = nullptr;  // one for each point, on reading or writing
  const T* window = nullptr;  // one for each part, where read_lines reads consecutive parts
  bool halves_first = false;  // point 0 reads as half of its real part

  static constexpr DType kNativePart = sizeof(T) == 8 ? DType::float64 : DType::float32;

  static Signal of(Complex<T>* points, int64_t length) {
    auto* bytes = reinterpret_cast<std::byte*>(points);
    return {bytes, bytes + sizeof(T), kNativePart, 2, length, length};
  }

  static Signal of(T* samples, int64_t length) {
    auto* bytes = reinterpret_cast<std::byte*>(samples);
    return {bytes, bytes, kNativePart, 1, length, 0};
  }

  // Lane 0 of consecutive slots.
  static Signal in_slots(T* slots, int lanes, int64_t length) {
    auto* bytes = reinterpret_cast<std::byte*>(slots);
    return {bytes, bytes + lanes * sizeof(T), kNativePart, 2 * lanes, length, length};
  }

  // The same points of a line that lies `parts` further on.
  Signal moved(int64_t parts) const {
    Signal other = *this;
    const int64_t bytes = parts * (part == kNativePart ? sizeof(T) : 2);
    other.re += bytes;
    other.im += bytes;
    return other;
  }

  // Whether its first `length` points are whole Complex<T> values that need nothing done to them.
  bool is_plain(int64_t length) const {
    return part == kNativePart && im == re + sizeof(T) && im_length >= length &&
           factors == nullptr && window == nullptr && !halves_first;
  }

  bool is_dense(int64_t length) const { return step == 2 && is_plain(length); }
  bool is_dense_planes(int64_t length) const {
    return part == kNativePart && step == 1 && im_length >= length && factors == nullptr &&
           !halves_first;
  }
  int64_t to_imaginary() const { return (im - re) / static_cast<int64_t>(sizeof(T)); }
  T* parts() const { return reinterpret_cast<T*>(re); }
};

// Neighbouring lines: line l lies l * line_step parts after `signal`.
template <class T>
struct Lines {
  Signal<T> signal;
  int64_t line_step;

  Lines from(int64_t line) const { return {signal.moved(line * line_step), line_step}; }
};

// Where the points of a transform are in a block of slots.
template <class T>
struct Slots {
  T* work;
  const int32_t* of_point;
  int points;
  int lanes;                   // how many are in use
  bool is_prefetched = false;  // a pass prefetches the next rows, so that staging need not
};

// The `turn` of untangle() for bin k is fine[k % kFineTurns] * coarse[k / kFineTurns], counting k
// from 1. The parts of `fine` are apart.
inline constexpr int kFineTurns = 1024;

template <class T>
struct Turns {
  Complex<T> first;  // for bin 0
  const T* fine_re;
  const T* fine_im;
  const Complex<T>* coarse;
};

// Kernels that move data between signals and slots, converting and padding as they go.
template <class T>
struct StagingKernels {
  // Lane l is the line that lies l * line_step further on.
  void (*read_lines)(const Signal<T>&, int64_t line_step, const Slots<T>&);
  void (*write_lines)(const Signal<T>&, int64_t line_step, const Slots<T>&);

  // Lane l of point p is the signal's point first + p * pitch + l.
  void (*read_columns)(const Signal<T>&, int64_t first, int64_t pitch, const Slots<T>&);
  void (*write_columns)(const Signal<T>&, int64_t first, int64_t pitch, const Slots<T>&);
};

// Kernels that work along one line, or on the lines in a block of slots.
template <class T>
struct LineKernels {
  // One of the two has parts of type T.
  void (*copy_line)(const Signal<T>& from, const Signal<T>& to, int64_t length);

  // `to` gets the conjugates of `from`, last first.
  void (*reflect)(Complex<T>* from, Complex<T>* to, int64_t count);

  // In each of `count` lines, untangles bins k and half - k for k from `begin` to `end`, where
  // begin - 1 is a multiple of kFineTurns. The range from 1 also takes bins 0 and `half`, which
  // exists on the spectrum's side only. `to` has parts of type T and no scale, and may be `from`.
  void (*untangle_lines)(const Lines<T>& from, const Lines<T>& to, int count, const Turns<T>&,
                         bool to_real, int64_t half, int64_t begin, int64_t end);

  // The same for all bins, of which `slots` has half + 1. They stay there, unless `spectra` is
  // given: plain lines that are side by side and fill the lanes, which are then read or written
  // directly.
  void (*untangle_slots)(const Slots<T>& slots, const Turns<T>&, bool to_real,
                         const Signal<T>* spectra);
};

}  // namespace planish::cpu::fft
