// The kernels whose vectors run across channels.
#pragma once

#include <array>

#include "cpu/conv/simd/sums.h"

namespace planish::cpu::PLANISH_ISA::conv {

inline constexpr Registers kUsualBlock{0, kRows, kVectors};
inline constexpr int kPanelVectors = most_panel_vectors(kUsualBlock);

constexpr int rows_for(int vectors) { return static_cast<int>(panel_rows(kUsualBlock, vectors)); }

// Far enough ahead to cover the latency of the last cache, at a block's rate of use.
template <class T>
inline constexpr int kWeightsAhead = 2048 / sizeof(T);

template <class T, int Vectors>
PLANISH_INLINE void load_weights(const T* weights, Vec<T>* vectors) {
  PLANISH_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    vectors[vector] = load<Vec<T>>(weights + vector * kLanes<T>);
    if (vector * kVectorBytes % 64 == 0) {
      __builtin_prefetch(weights + vector * kLanes<T> + kWeightsAhead<T>);
    }
  }
}

// Only the first block of rows waits for weights that come from far away, and the memory would then
// be idle. So each block fetches a share of the weights that follow its own, a little in each step.
// There are at least two blocks, so a share is at most half of a row.
struct NextWeights {
  template <int Vectors>
  PLANISH_INLINE void fetch() {
    __builtin_prefetch(address, 0, 2);
    if (Vectors * kVectorBytes > 128) __builtin_prefetch(address + 64, 0, 2);
    address += step;
  }

  const char* address;
  int64_t step;
};

struct NoNextWeights {
  template <int Vectors>
  void fetch() {}
};

// The weights of a shallower product mostly lie in the second-level cache already.
inline constexpr int64_t kLeastFetchingDepth = 96;

// Rows [first_row, first_row + Rows) of a product.
template <class T, int Rows, int Vectors>
PLANISH_INLINE void multiply_block(const Product<T>& product, int64_t first_row, bool adds,
                                   auto& next) {
  using V = Vec<T>;
  Sums<T, Rows, Vectors> sums;
  V factors[Vectors] = {};
  if (product.bias != nullptr) load_weights<T, Vectors>(product.bias, factors);
  sums.each([&](int row, int vector) { sums.at[row][vector] = factors[vector]; });

  const T* rows[Rows];
  PLANISH_UNROLL
  for (int row = 0; row < Rows; ++row) {
    rows[row] = product.input + product.row_offsets[first_row + row];
  }

  const T* weights = product.weights;
  const int64_t pitch = product.weight_pitch;
  for (int64_t tap = 0; tap < product.taps; ++tap) {
    int64_t k = tap * product.tap_stride;
    const int64_t end = k + product.depth;
    if constexpr (kIsa == Isa::neon) {
      for (; k + kLanes<T> <= end; k += kLanes<T>) {
        V inputs[Rows];
        PLANISH_UNROLL
        for (int row = 0; row < Rows; ++row) inputs[row] = keep_in_register(load<V>(rows[row] + k));
        PLANISH_UNROLL
        for (int lane = 0; lane < kLanes<T>; ++lane, weights += pitch) {
          load_weights<T, Vectors>(weights, factors);
          next.template fetch<Vectors>();
          sums.each([&](int row, int vector) {
            sums.at[row][vector] += factors[vector] * inputs[row][lane];
          });
        }
      }
    }
    for (; k < end; ++k, weights += pitch) {
      load_weights<T, Vectors>(weights, factors);
      next.template fetch<Vectors>();
      sums.each(
          [&](int row, int vector) { sums.at[row][vector] += factors[vector] * rows[row][k]; });
    }
  }
  sums.write(product.out + first_row * product.out_pitch, product.out_pitch, product.columns, adds);
}

// With few inputs a block is so short that the cost of a call would show.
template <class T, int Rows, int Vectors>
void multiply_blocks(const Product<T>& job, int64_t first_row, int64_t end, bool adds,
                     NextWeights& next) {
  const Product<T> product = job;
  const auto run = [&](auto own) __attribute__((always_inline)) {
    for (int64_t row = first_row; row < end; row += Rows) {
      if (product.ahead != nullptr) product.ahead->fetch();
      multiply_block<T, Rows, Vectors>(product, row, adds, own);
    }
    return own;
  };
  if constexpr (2 * Rows >= rows_for(Vectors)) {
    if (next.address != nullptr) {
      next = run(next);
      return;
    }
  }
  run(NoNextWeights{});
}

template <class T, int Vectors>
void multiply_panel(const Product<T>& product, bool adds) {
  constexpr int kMost = rows_for(Vectors);
  static constexpr auto by_rows = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{multiply_blocks<T, I + 1, Vectors>...};
  }(std::make_integer_sequence<int, kMost>{});

  NextWeights next{};
  const int64_t depth = product.taps * product.depth;
  if (product.rows > kMost && depth >= kLeastFetchingDepth) {
    const int64_t blocks = (product.rows + kMost - 1) / kMost;
    next = {reinterpret_cast<const char*>(product.weights + depth * product.weight_pitch),
            static_cast<int64_t>(product.weight_pitch * sizeof(T) + blocks - 1) / blocks};
  }

  // The last two blocks share their rows, since a thin block waits on its own sums.
  const int64_t thin = product.rows % kMost;
  int64_t row = thin == 0 ? product.rows : std::max<int64_t>(product.rows - thin - kMost, 0);
  if (row > 0) by_rows[kMost - 1](product, 0, row, adds, next);
  while (row < product.rows) {
    const int64_t left = product.rows - row;
    const int64_t rows = left > kMost ? (left + 1) / 2 : left;
    by_rows[rows - 1](product, row, row + rows, adds, next);
    row += rows;
  }
}

template <class T>
void multiply(const Product<T>& product, bool adds) {
  const int64_t vectors = (product.columns + kLanes<T> - 1) / kLanes<T>;
  unrolled<kPanelVectors>([&](auto extra) {
    if (vectors == extra + 1) multiply_panel<T, extra + 1>(product, adds);
  });
}

template <class T, int Frames>
void depthwise_block(const Depthwise<T>& job, int64_t first_frame, bool adds) {
  using V = Vec<T>;
  const int64_t frame_stride = job.frame_stride;
  for (int64_t channel = 0; channel < job.channels; channel += kLanes<T>) {
    const int64_t channels = job.channels - channel;
    const V bias = job.bias != nullptr ? load_up_to<V>(job.bias + channel, channels) : V{};
    Sums<T, Frames, 1> sums;
    sums.each([&](int frame, int) { sums.at[frame][0] = bias; });

    const T* input = job.input + first_frame * frame_stride + channel;
    for (int64_t tap = 0; tap < job.taps; ++tap, input += job.tap_stride) {
      const V weight = load<V>(job.weights + tap * job.weight_pitch + channel);
      sums.each([&](int frame, int) {
        sums.at[frame][0] += weight * load<V>(input + frame * frame_stride);
      });
    }
    sums.write(job.out + first_frame * job.out_pitch + channel, job.out_pitch, channels, adds);
  }
}

template <class T>
void depthwise(const Depthwise<T>& job) {
  Depthwise<T> piece = job;
  int64_t tap = 0;
  do {
    piece.taps = std::min(job.taps - tap, kLongestSum);
    piece.input = job.input + tap * job.tap_stride;
    piece.weights = job.weights + tap * job.weight_pitch;
    int64_t frame = 0;
    for (; frame + kLeastSums <= job.frames; frame += kLeastSums) {
      depthwise_block<T, kLeastSums>(piece, frame, tap > 0);
    }
    for (; frame < job.frames; ++frame) depthwise_block<T, 1>(piece, frame, tap > 0);
    piece.bias = nullptr;
    tap += kLongestSum;
  } while (tap < job.taps);
}

}  // namespace planish::cpu::PLANISH_ISA::conv
