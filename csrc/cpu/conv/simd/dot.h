// The kernel whose vectors run along the sum itself.
#pragma once

#include "cpu/conv/simd/sums.h"
#include "cpu/lane_sum.h"

namespace planish::cpu::PLANISH_ISA::conv {

inline constexpr int kDotOutputs = 4;
inline constexpr int kDotFrames = kVectorRegisters == 32 ? 4 : 2;

// Past the last output, a block repeats that one.
template <class T, int Frames>
void dot_block(const Dots<T>& job, int64_t first_output, int64_t first_frame) {
  using V = Vec<T>;
  const T* weights[kDotOutputs];
  for (int row = 0; row < kDotOutputs; ++row) {
    weights[row] = job.weights + std::min(first_output + row, job.outputs - 1) * job.depth;
  }
  const T* windows = job.windows + first_frame * job.window_pitch;

  Sums<T, kDotOutputs, Frames> sums;
  const auto add = [&](int64_t k, const auto& read) __attribute__((always_inline)) {
    V inputs[Frames];
    V factors[kDotOutputs];
    PLANISH_UNROLL
    for (int frame = 0; frame < Frames; ++frame) {
      inputs[frame] = keep_in_register(read(windows + frame * job.window_pitch + k));
    }
    PLANISH_UNROLL
    for (int row = 0; row < kDotOutputs; ++row)
      factors[row] = keep_in_register(read(weights[row] + k));
    sums.each([&](int row, int frame) { sums.at[row][frame] += factors[row] * inputs[frame]; });
  };

  // Each lane's sum is kept short, and the pieces are added in double.
  constexpr int64_t kPiece = kLongestSum * kLanes<T>;
  double totals[kDotOutputs][Frames] = {};
  for (int64_t first = 0; first < job.depth; first += kPiece) {
    const int64_t end = std::min(first + kPiece, job.depth);
    sums.each([&](int row, int frame) { sums.at[row][frame] = V{}; });
    int64_t k = first;
    for (; k + kLanes<T> <= end; k += kLanes<T>) add(k, [](const T* at) { return load<V>(at); });
    if (k < end) add(k, [&](const T* at) { return load_first<V>(at, end - k); });
    sums.each([&](int row, int frame) { totals[row][frame] += sum_of_lanes(sums.at[row][frame]); });
  }

  sums.each([&](int row, int frame) {
    const int64_t output = std::min(first_output + row, job.outputs - 1);
    job.out[output * job.frames + first_frame + frame] =
        static_cast<T>(totals[row][frame]) + (job.bias != nullptr ? job.bias[output] : 0);
  });
}

template <class T>
void dot(const Dots<T>& job) {
  for (int64_t output = 0; output < job.outputs; output += kDotOutputs) {
    for (int64_t frame = 0; frame < job.frames; frame += kDotFrames) {
      unrolled<kDotFrames>([&](auto extra) {
        if (std::min<int64_t>(job.frames - frame, kDotFrames) != extra + 1) return;
        dot_block<T, extra + 1>(job, output, frame);
      });
    }
  }
}

}  // namespace planish::cpu::PLANISH_ISA::conv
