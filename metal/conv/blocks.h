// The blocks of overlap-save: where their input lies, and where their results go.
//
// A dilated filter is a dense one on each of `dilation` interleaved sequences, and a strided one
// keeps some of the results of a stride of 1. So a block is a plain correlation:
//
//   block[i] = x[input_start + first + i * dilation]
//   y[(first + j * dilation) / stride] = sum(block[j + k] * w[k] for k in range(taps)),  j < hop
//
// A threadgroup works on a tile of 4096 values, of which thread t holds t, t + 256, and so on.
#pragma once

#include "conv/operands.h"

constant bool kIsDilated [[function_constant(9)]];

namespace planish {

inline long dilation_of(constant ConvArguments& args) { return kIsDilated ? args.dilation : 1; }

// The `first` above, for a line's blocks that are `hop` apart. Sequences vary fastest.
inline long first_of_block(constant ConvArguments& args, constant ConvBlocks& blocks, long index,
                           uint hop) {
  if (!kIsDilated) return index * hop;
  return index % blocks.sequences + index / blocks.sequences * hop * args.dilation;
}

// One channel's block.
template <class T>
struct InputBlock {
  Operands<T> operands;
  uint channel;
  long first;

  InputRun run_from(long index) const thread {
    constant ConvArguments& args = *operands.args;
    return operands.input_run(operands.input_line(channel),
                              args.input_start + first + index * dilation_of(args));
  }

  // Values index, index + 256, and so on.
  PLANISH_INLINE void read(thread float* values, long index) const thread {
    const InputRun run = run_from(index);
    PLANISH_UNROLL
    for (uint i = 0; i < kBlockSlots; ++i) {
      values[i] = operands.read(run, i * kBlockThreads * dilation_of(*operands.args));
    }
  }

  // A bit for each of those values that is not a zero of the padding.
  uint slots_inside(long index) const thread {
    if (kPaddingMode != kPadZeros) return ~0u;
    const long step = dilation_of(*operands.args);
    const long start = run_from(index).start;
    return slots_under(operands.args->x_frames - start, step) & ~slots_under(-start, step);
  }

  static uint slots_under(long distance, long step) {
    const ulong within = ulong(metal::clamp(distance, long(0), kBlockTile * step));
    const ulong apart = ulong(kBlockThreads * step);
    return (1u << uint((within + apart - 1) / apart)) - 1;
  }
};

// Writes a thread's results of one tile, which has `count` of them and starts at `first`.
template <class T>
PLANISH_INLINE void write_tile(Operands<T> operands, uint group, uint column, long first,
                               uint count, thread const float* sums, uint t) {
  const long step = dilation_of(*operands.args);
  const long own = first + t * step;
  const OutputLine line = operands.output_line(group, column, own / kStride);
  Terms terms[kBlockSlots];
  PLANISH_UNROLL
  for (uint i = 0; i < 2 * kBlockSlots; ++i) {
    const uint slot = i % kBlockSlots;
    const long distance = own % kStride + slot * kBlockThreads * step;
    const bool exists = t + slot * kBlockThreads < count && distance % kStride == 0;
    if (i < kBlockSlots) {
      terms[slot] = exists ? operands.terms_at(line, distance / kStride) : Terms{0, 0};
    } else if (exists) {
      operands.write(line, distance / kStride, sums[slot], terms[slot]);
    }
  }
}

}  // namespace planish
