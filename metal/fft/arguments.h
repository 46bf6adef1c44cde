// What the FFT shader and its host agree on: how a pass is specialised, and its arguments.
#pragma once

#include "common/portable.h"

namespace planish {
namespace fft_pass {

enum : uint32_t {
  kMaxRadix = 32,
  kMaxStages = 5,
  kRadixBits = 6,
  kRegisters = 32,      // the most points that a thread holds
  kSharedWords = 8192,  // 32 KiB
  kBatchAxes = 3,
};

// How an operand is stored.
enum Form : uint32_t {
  kComplex,
  kReal,
  kPlanes,
  kPairs,  // real samples, read or written as the parts of complex points in turn
};

enum Part : uint32_t { kFloat32, kFloat16, kBFloat16 };

// Options that loading and storing each have.
enum EdgeOption : uint32_t {
  kAcross = 1 << 0,    // neighbouring threads take neighbouring lines, not neighbouring points
  kFlat = 1 << 1,      // they take neighbouring points even across the ends of short lines
  kUnitStep = 1 << 2,  // the points of a line are consecutive
  kBounded = 1 << 3,   // some points lie past the operand's end
  kChirp = 1 << 4,
  kRealProcessing = 1 << 5,  // the real FFT's pre-processing in a load, or post-processing
  kHalfEmpty = 1 << 6,       // the second half of each line lies past the operand's end
};

enum Option : uint32_t {
  kColumns = 1 << 0,     // this is one of several passes, over the columns of longer lines
  kBatchFirst = 1 << 1,  // and lines are neighbours along the batch before they are as columns
  kTwiddle = 1 << 2,     // and it is not the first of its transform
  kFilter = 1 << 3,      // multiply by a filter, conjugate, and transform again
  kRader = 1 << 4,       // on all points but the first, permuted
  kConvolved = 1 << 5,   // the result is the conjugate of a convolution
  kHalveFirst = 1 << 6,  // point 0 reads as half of its real part
  kFromReal = 1 << 7,    // the pass only post-processes, as it loads, what others transformed
  kPointMajor = 1 << 8,  // in threadgroup memory
  kPaired = 1 << 9,      // lines 2u and 2u + 1 are columns u and columns - u, to be post-processed
};

constexpr bool has(uint32_t options, uint32_t option) { return (options & option) != 0; }

struct Operand {
  int64_t offset;            // all of these count elements
  int64_t imaginary_offset;  // of the second plane
  int64_t step;
  int64_t strides[kBatchAxes];  // innermost first
  uint32_t length;
  uint32_t unused;
};

// A pass is one stage of Stockham's algorithm with a very large radix P. Column c reads points
// c + p * columns, and writes c / span * span * P + c % span + k * span.
struct Arguments {
  Operand input;
  Operand output;
  int64_t first_position;  // of the dispatch, along the innermost axis of the batch
  uint64_t twiddle_phase;  // 2^64 / (P times the span of the passes before)
  uint64_t real_phase;     // 2^64 / (2 * points)
  uint32_t lines;          // columns times the batch
  uint32_t batch[kBatchAxes - 1];
  uint32_t length;  // P, which differs from the points that the pass holds if it convolves them
  uint32_t columns;
  uint32_t twiddle_span;
  uint32_t output_span;
  uint32_t points;  // of the whole complex transform: half the length of a real one
  // Unless 0, groups count down from this one. So a pass can start with the lines that the one
  // before has left in cache, and can take several dispatches.
  uint32_t last_group;
  float input_sign;  // of imaginary parts: -1 makes the transform an inverse one
  float output_sign;
  float scale;
};

constexpr uint32_t paired_lines(uint32_t columns) { return columns / 2 * 2 + 2; }

}  // namespace fft_pass
}  // namespace planish
