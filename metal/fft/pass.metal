// One pass of an FFT: the whole transform, if a line fits in a group's registers.
//
// A group transforms kLines lines of kPoints points by Stockham's algorithm. Each thread holds the
// points of a few butterflies, about 16, in registers from the load to the store. Threadgroup
// memory only rearranges them between stages. Every transform here is a forward one: an inverse
// conjugates on the way in and out.
#include <metal_stdlib>

#include "fft/exchange.h"
#include "fft/memory.h"
#include "fft/stages.h"
#include "fft/tiles.h"

namespace planish {
namespace fft_pass {

// What one thread works with.
struct Work {
  Buffers buffers;
  Exchange exchange;
  Thread self;
};

PLANISH_INLINE_ON_GPU Registers load_slots(Work work, constant Arguments& arguments,
                                           Arrangement loaded, bool is_edge) {
  Registers held = {};
  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(loaded); ++turn) {
    Butterfly at = butterfly_of(arguments, loaded, work.self, turn);
    at.line.is_edge = is_edge;
    PLANISH_UNROLL
    for (uint k = 0; k < loaded.radix; ++k) {
      if (is_empty(kLoadOptions, loaded, turn, k)) continue;
      held.at[turn * loaded.radix + k] = load(work.buffers, arguments, at, k);
    }
  }
  return held;
}

PLANISH_INLINE Registers load_all(Work work, constant Arguments& arguments) {
  const Arrangement first = shape().before(0);
  const Arrangement loaded = has(kLoadOptions, kFlat) ? shape().flat() : first;

  // Apart, so that the frames inside a clip load without a test for each point.
  Registers held = {};
  bool has_edge = false;
  PLANISH_CONSTANT_IF (has(kFrameOptions, kFramed)) {
    PLANISH_UNROLL
    for (uint turn = 0; turn < shape().turns(loaded); ++turn) {
      has_edge |= butterfly_of(arguments, loaded, work.self, turn).line.is_edge;
    }
    if (has_edge) held = load_slots(work, arguments, loaded, true);
  }
  if (!has_edge) held = load_slots(work, arguments, loaded, false);

  // And only now, so that no load waits for the one before.
  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(loaded); ++turn) {
    const Butterfly at = butterfly_of(arguments, loaded, work.self, turn);
    PLANISH_UNROLL
    for (uint k = 0; k < loaded.radix; ++k) {
      if (is_empty(kLoadOptions, loaded, turn, k)) continue;
      thread Point& value = held.at[turn * loaded.radix + k];
      value = weighted(work.buffers, arguments, at, k, value);
    }
  }

  PLANISH_CONSTANT_IF (has(kLoadOptions, kFlat) || has(kOptions, kRader)) {
    held = rearrange(work.exchange, held, {loaded, kInOrder},
                     {first, has(kOptions, kRader) ? kPermuted : kInOrder}, shape().cells(first));
  }
  return held;
}

// Between the two transforms of a convolution. The point that Rader's algorithm sets aside gives
// bin 0, and adds to every other.
PLANISH_INLINE_ON_GPU void apply_filter(Work work, constant Arguments& arguments,
                                        thread Registers& held) {
  const Arrangement spectrum = shape().after(kStages - 1);
  Point aside = {0.0f, 0.0f};
  PLANISH_CONSTANT_IF (has(kOptions, kRader)) {
    Butterfly at = butterfly_of(arguments, spectrum, work.self, 0);
    if (--at.first_point == 0 && at.exists) {
      aside = weighted(work.buffers, arguments, at, 0, load(work.buffers, arguments, at, 0));
      write(work.buffers, arguments, at.line, at.output(arguments, 0), aside + held.at[0], true);
    }
  }

  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(spectrum); ++turn) {
    const Butterfly at = butterfly_of(arguments, spectrum, work.self, turn);
    device const float2* filter = work.buffers.filter - (has(kOptions, kRader) ? 1 : 0);
    PLANISH_UNROLL
    for (uint k = 0; k < spectrum.radix; ++k) {
      const Index bin = kConvolvesAlone ? at.point(k) : at.input(arguments, k);
      const uint slot = turn * spectrum.radix + k;
      const Point product = held.at[slot] * to_point(filter[bin.times(1)]);
      held.at[slot] = conjugate(slot == 0 ? product + aside : product);
    }
  }
}

// Undoes a convolution's conjugation, and applies Bluestein's last chirp.
PLANISH_INLINE void finish_convolution(Work work, constant Arguments& arguments,
                                       thread Registers& held) {
  const Arrangement result = shape().after(kSteps - 1);
  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(result); ++turn) {
    const Butterfly at = butterfly_of(arguments, result, work.self, turn);
    PLANISH_UNROLL
    for (uint k = 0; k < result.radix; ++k) {
      thread Point& value = held.at[turn * result.radix + k];
      value = conjugate(value);
      if (!has(kStoreOptions, kChirp)) continue;
      value =
          value * chirp_at(work.buffers, arguments, at.point(k), at.output(arguments, k), false);
    }
  }
}

// Writes two bins of a real signal's spectrum, from the half-length transform at a point in its
// lower half and at the mirror image of that.
PLANISH_INLINE void write_untangled(Buffers buffers, constant Arguments& arguments, Line line,
                                    Index index, Point low, Point high) {
  const Index mirror = index.mirrored_in(int(arguments.points));
  BinPair<float> bins = untangle_after(buffers, arguments, index, low, high);
  if (index.k == 0 && index.first == 0)
    bins = {{2 * (low.re + low.im), 0.0f}, {2 * (low.re - low.im), 0.0f}};
  write(buffers, arguments, line, index, bins.low, index.value() <= mirror.value());
  write(buffers, arguments, line, mirror, bins.high, index.value() < mirror.value());
}

PLANISH_INLINE void store_all(Work work, constant Arguments& arguments, thread Registers& held) {
  const Arrangement result = shape().after(kSteps - 1);
  const Arrangement stored = has(kStoreOptions, kFlat) ? shape().flat() : result;
  const Cells cells = shape().cells(result);

  Registers mirrored = {};
  PLANISH_CONSTANT_IF (has(kStoreOptions, kUntangle)) {
    mirrored = rearrange(work.exchange, held, {result, kUpperHalf}, {stored, kMirrored}, cells);
  }
  PLANISH_CONSTANT_IF (has(kStoreOptions, kFlat) || has(kOptions, kRader)) {
    held = rearrange(work.exchange, held, {result, has(kOptions, kRader) ? kRestored : kInOrder},
                     {stored, kInOrder}, cells);
  }

  // Others may still be reading the tile's memory or, if nothing was exchanged, this line's input.
  if (kTiled || kStages == 1) group_barrier();
  PLANISH_UNROLL
  for (uint turn = 0; turn < shape().turns(stored); ++turn) {
    const Butterfly at = butterfly_of(arguments, stored, work.self, turn);
    if (!at.exists || at.line.is_twin) continue;
    PLANISH_UNROLL
    for (uint k = 0; k < stored.radix; ++k) {
      if (is_empty(kStoreOptions, stored, turn, k)) continue;
      const Index index = at.output(arguments, k);
      const uint slot = turn * stored.radix + k;
      PLANISH_CONSTANT_IF (has(kStoreOptions, kUntangle)) {
        if (!is_exchanged({stored, kMirrored}, turn, k)) continue;
        write_untangled(work.buffers, arguments, at.line, index, held.at[slot], mirrored.at[slot]);
      } else {
        const bool is_padding = kConvolvesAlone && has(kStoreOptions, kChirp) &&
                                at.point(k).value() >= int(arguments.length);
        write(work.buffers, arguments, at.line, index, held.at[slot], !is_padding);
      }
    }
  }
}

// The steps are not a loop, whose body would be too large for a compiler to unroll before it is
// specialised.
template <uint Step>
PLANISH_INLINE void run_steps_from(Work work, constant Arguments& arguments,
                                   thread Registers& held) {
  PLANISH_CONSTANT_IF (Step < kSteps) {
    PLANISH_CONSTANT_IF (Step == kStages) apply_filter(work, arguments, held);
    PLANISH_CONSTANT_IF (Step != 0 && Step != kStages) {
      held = rearrange(work.exchange, held, {shape().after(Step - 1), kInOrder},
                       {shape().before(Step), kInOrder}, shape().cells_before(Step));
    }
    run_stage(held, work.buffers.twiddles, Step, work.self.index);
    run_steps_from<Step + 1>(work, arguments, held);
  }
}

template <>
PLANISH_INLINE void run_steps_from<2 * kMaxStages>(Work, constant Arguments&, thread Registers&) {}

PLANISH_INLINE void transform(Work work, constant Arguments& arguments) {
  Registers held = load_all(work, arguments);
  run_steps_from<0>(work, arguments, held);
  PLANISH_CONSTANT_IF (has(kOptions, kConvolved)) finish_convolution(work, arguments, held);
  store_all(work, arguments, held);

  if (kTiled) group_barrier();
  PLANISH_CONSTANT_IF (has(kFrameOptions, kMel)) store_mels(work.buffers, arguments, work.self);
  PLANISH_CONSTANT_IF (has(kFrameOptions, kOverlapAdd)) {
    store_samples(work.buffers, arguments, work.self);
  }
}

}  // namespace fft_pass
}  // namespace planish

kernel void fft_pass(
    device const float* input [[buffer(0)]], device const float* input_imaginary [[buffer(1)]],
    device float* output [[buffer(2)]], device float* output_imaginary [[buffer(3)]],
    device const float2* twiddles [[buffer(4)]], device const float2* filter [[buffer(5)]],
    device const float2* chirp [[buffer(6)]], device const uint* powers [[buffer(7)]],
    device const float* window [[buffer(8)]],
    device const planish::spectrogram::Band* bands [[buffer(9)]],
    device const float* weights [[buffer(10)]],
    constant planish::fft_pass::Arguments& arguments [[buffer(11)]],
    threadgroup float2* shared [[threadgroup(0)]], uint group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  planish::fft_pass::transform(
      {{input, input_imaginary, output, output_imaginary, twiddles, filter, chirp, window, bands,
        weights, (threadgroup float*)shared},
       {shared, powers, arguments.points, thread_index},
       {arguments.last_group == 0 ? group : arguments.last_group - group, thread_index}},
      arguments);
}
