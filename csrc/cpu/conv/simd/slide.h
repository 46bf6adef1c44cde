// The kernel whose vectors run across frames.
#pragma once

#include "cpu/conv/simd/sums.h"

namespace planish::cpu::PLANISH_ISA::conv {

// Reads the vectors of a block. One that is ragged is a single vector, of `count` values.
template <class T, bool IsRagged>
struct LineReader {
  PLANISH_INLINE Vec<T> operator()(const T* at) const {
    return keep_in_register(IsRagged ? load_up_to<Vec<T>>(at, count) : load<Vec<T>>(at));
  }

  int64_t count;
};

// Adds `Taps` taps that lie a vector apart. They read the same vectors of input, each one sum
// further on, which saves most of the loads: those are unaligned, and cost more than the products.
template <int Taps, class T, int Vectors, class Read>
PLANISH_INLINE void add_spaced_taps(Sums<T, 1, Vectors>& sums, Read read, const T* line,
                                    const T* weights, int64_t tap_stride) {
  using V = Vec<T>;
  V factors[Taps];
  PLANISH_UNROLL
  for (int tap = 0; tap < Taps; ++tap)
    factors[tap] = splat<V>(weights[tap * kLanes<T> * tap_stride]);
  PLANISH_UNROLL
  for (int vector = 0; vector < Vectors + Taps - 1; ++vector) {
    const V input = read(line + vector * kLanes<T>);
    PLANISH_UNROLL
    for (int tap = 0; tap < Taps; ++tap) {
      if (tap <= vector && vector - tap < Vectors) sums.at[0][vector - tap] += factors[tap] * input;
    }
  }
}

// Adds taps t, t + lanes, t + 2 lanes and t + 3 lanes together. Near the filter's end fewer of
// those exist, so the groups shrink from four taps to one.
template <class T, int Vectors, class Read>
PLANISH_INLINE void add_consecutive_taps(Sums<T, 1, Vectors>& sums, Read read, const T* line,
                                         const T* weights, int64_t taps, int64_t stride) {
  constexpr int lanes = kLanes<T>;
  constexpr int kMost = 4;
  for (int64_t first = 0; first < taps; first += kMost * lanes) {
    int64_t tap = first;
    unrolled<kMost>([&](auto fewer) __attribute__((always_inline)) {
      constexpr int kTaps = kMost - fewer;
      const int64_t end = std::min(first + lanes, taps - (kTaps - 1) * lanes);
      for (; tap < end; ++tap)
        add_spaced_taps<kTaps>(sums, read, line + tap, weights + tap * stride, stride);
    });
  }
}

template <class T, int Outputs, int Vectors, bool IsLong, bool IsRagged = false>
PLANISH_INLINE void slide_block(const Slide<T>& job, int64_t output, int64_t frame, bool adds) {
  using V = Vec<T>;
  Sums<T, Outputs, Vectors> sums;
  sums.each([&](int row, int vector) {
    sums.at[row][vector] =
        job.bias != nullptr ? splat<V>(job.bias[(output + row) * job.bias_stride]) : V{};
  });

  // A write that misses the cache holds up later reads of the same place in another page.
  constexpr int kAhead = Outputs > 2 ? 0 : 2048 / sizeof(T);
  sums.expect(job.out + output * job.out_pitch + frame + kAhead, job.out_pitch);
  const LineReader<T, IsRagged> read{job.frames - frame};
  const int64_t output_stride = job.output_stride;
  for (int64_t channel = 0; channel < job.inputs; ++channel) {
    const T* line = job.lines + channel * job.channel_pitch + frame;
    const T* weights = job.weights + output * output_stride + channel * job.input_stride;
    if constexpr (IsLong) {
      add_consecutive_taps(sums, read, line, weights, job.taps, job.tap_stride);
      continue;
    }
    for (int64_t tap = 0; tap < job.taps; ++tap, weights += job.tap_stride) {
      const T* window =
          line + (job.tap_offsets != nullptr ? job.tap_offsets[tap] : tap * job.tap_distance);
      if constexpr (Outputs == 1) {
        add_spaced_taps<1>(sums, read, window, weights, 0);
        continue;
      }
      V inputs[Vectors];
      PLANISH_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) {
        inputs[vector] = read(window + vector * kLanes<T>);
      }
      sums.each([&](int row, int vector) {
        sums.at[row][vector] += inputs[vector] * weights[row * output_stride];
      });
    }
  }
  sums.write(job.out + output * job.out_pitch + frame, job.out_pitch,
             IsRagged ? job.frames - frame : Vectors * kLanes<T>, adds);
}

// All frames of `Outputs` outputs. A long filter has one output, and more consecutive taps than a
// vector has lanes. It has a function to itself, or its registers would spill the sums of others.
template <class T, int Outputs, int Vectors, bool IsLong = false>
[[gnu::noinline]] void slide_outputs(const Slide<T>& job, int64_t output, bool adds) {
  constexpr int lanes = kLanes<T>;
  int64_t frame = 0;
  for (; frame + Vectors * lanes <= job.frames; frame += Vectors * lanes) {
    slide_block<T, Outputs, Vectors, IsLong>(job, output, frame, adds);
  }
  if constexpr (Vectors >= 8) {
    for (; frame + 3 * lanes <= job.frames; frame += 3 * lanes) {
      slide_block<T, Outputs, 3, IsLong>(job, output, frame, adds);
    }
  }
  for (; frame < job.frames; frame += lanes)
    slide_block<T, Outputs, 1, IsLong, true>(job, output, frame, adds);
}

template <class T>
void slide(const Slide<T>& job, bool adds) {
  int64_t output = 0;
  if constexpr (kIsa == Isa::avx512) {
    for (; output + 8 <= job.outputs; output += 8) slide_outputs<T, 8, 3>(job, output, adds);
  }
  // A lone output shares no loads, so five are three and two.
  for (; output + 4 <= job.outputs && job.outputs - output != 5; output += 4) {
    slide_outputs<T, 4, kVectorRegisters == 32 ? 4 : 3>(job, output, adds);
  }
  for (; output + 3 <= job.outputs; output += 3) slide_outputs<T, 3, 3>(job, output, adds);
  for (; output + 2 <= job.outputs; output += 2) {
    slide_outputs<T, 2, kLeastSums / 2>(job, output, adds);
  }
  if (output == job.outputs) return;
  if (job.tap_offsets == nullptr && job.tap_distance == 1 && job.taps > kLanes<T>) {
    return slide_outputs<T, 1, kLeastSums, true>(job, output, adds);
  }
  slide_outputs<T, 1, kLeastSums>(job, output, adds);
}

}  // namespace planish::cpu::PLANISH_ISA::conv
