// The inner loops of a convolution, which conv_simd.cpp builds for each instruction set.
// T is the type of the sums: float or double. Strides count elements.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/combine.h"
#include "cpu/conv/lookahead.h"
#include "planish/dtype.h"

namespace planish::cpu::conv {

using planish::conv::Combine;

// A kernel may read this many bytes past the values that it uses, so scratch and packed weights
// end in as many zeros.
inline constexpr int64_t kOverreadBytes = 512;

// The most terms that a kernel adds one after another (see long_sums.h). Equal terms, as in a
// moving average, are the worst case. A product's weights are seldom equal, so it takes more.
inline constexpr int64_t kLongestSum = 128;
inline constexpr int64_t kLongestProduct = 256;

// Channels by frames of any float dtype, with any strides.
struct Grid {
  void* data;
  DType dtype;
  int64_t channel_stride;
  int64_t frame_stride;
};

// Channels by frames in scratch. One of the strides is 1.
template <class T>
struct Block {
  T* data;
  int64_t channels;
  int64_t frames;
  int64_t channel_stride;
  int64_t frame_stride;

  bool has_channels_fastest() const { return frame_stride != 1; }

  // The block as contiguous runs, or as one if it has no gaps.
  struct Runs {
    int64_t count, length, pitch;
  };
  Runs runs(bool may_join = true) const {
    const Runs apart = has_channels_fastest() ? Runs{frames, channels, frame_stride}
                                              : Runs{channels, frames, channel_stride};
    return may_join && apart.length == apart.pitch ? Runs{1, channels * frames, 0} : apart;
  }

  Block frames_between(int64_t begin, int64_t end) const {
    return {data + begin * frame_stride, channels, end - begin, channel_stride, frame_stride};
  }
};

// Its parameters are one for each channel of the block, or one for all.
template <class T>
struct BlockActivation {
  uint32_t code;  // an ActivationCode
  const T* alphas;
  const T* gains;
  bool is_by_channel;
  const T* source;  // laid out as the block is, and maybe the block itself
};

// Rows of input times one panel of weights, with vectors running across output channels:
//
//   out[row, column] = bias[column] + the sum over tap and k of
//       input[row_offsets[row] + tap * tap_stride + k] * weights[tap * depth + k, column]
template <class T>
struct Product {
  const T* input;
  const int64_t* row_offsets;
  int64_t rows;
  int64_t taps;
  int64_t tap_stride;
  int64_t depth;
  const T* weights;
  int64_t weight_pitch;
  int64_t columns;  // at most a panel's
  const T* bias;    // may be null
  T* out;
  int64_t out_pitch;
  Lookahead* ahead;  // may be null
};

// One filter for each channel, with vectors running across channels:
//
//   out[frame, c] = bias[c] + the sum over tap of
//       input[frame * frame_stride + tap * tap_stride + c] * weights[tap, c]
template <class T>
struct Depthwise {
  const T* input;
  int64_t frames;
  int64_t frame_stride;
  int64_t taps;
  int64_t tap_stride;
  const T* weights;
  int64_t weight_pitch;
  int64_t channels;
  const T* bias;  // may be null
  T* out;
  int64_t out_pitch;
};

// Weights as the caller has them, with vectors running across frames. Reads nothing that it does
// not use:
//
//   out[o, frame] = bias[o] + the sum over c and tap of
//       lines[c * channel_pitch + tap_offsets[tap] + frame] * weights[o, c, tap]
template <class T>
struct Slide {
  const T* lines;
  int64_t channel_pitch;
  const int64_t* tap_offsets;  // null if tap_offsets[tap] == tap * tap_distance
  int64_t tap_distance = 1;
  int64_t frames;
  const T* weights;
  int64_t outputs;
  int64_t output_stride;
  int64_t inputs;
  int64_t input_stride;
  int64_t taps;
  int64_t tap_stride;
  int64_t inputs_together;  // the most lines that are read side by side
  int64_t bias_stride = 1;
  const T* bias;  // may be null
  T* out;
  int64_t out_pitch;
};

// As many lines as the hardware can fetch ahead at once.
inline constexpr int64_t kStreamedInputs = 8;

// Weights as the caller has them, with vectors running along each sum:
//
//   out[o, frame] = bias[o] + the sum over k of windows[frame, k] * weights[o, k]
template <class T>
struct Dots {
  const T* windows;
  int64_t frames;
  int64_t window_pitch;
  const T* weights;
  int64_t outputs;
  int64_t depth;
  const T* bias;  // may be null
  T* out;
};

// Moves tiles between their frames and their planes (see tiles.h), for a run of channels. Frames
// are [step][line], and a tile covers steps of one line, from `strip * outputs` on. Tiles are
// [strip][line].
template <class T>
struct TileTransform {
  T* frames;
  int64_t line_stride;
  int64_t lines;
  int64_t strips;
  T* planes;
  int64_t plane_stride;
  int64_t tile_stride;
  int64_t channels;
  int64_t outputs;
  // From planes only. The residual may be null, and has the frames' strides.
  const T* bias;
  const T* residual;
};

template <class T>
struct TileKernels {
  void (*to_planes)(const TileTransform<T>&);
  // Returns false if a result may be NaN or infinite.
  bool (*from_planes)(const TileTransform<T>&);
};

// The frames in a tile, by kind. The first is Toom-Cook, and the others are FFTs.
inline constexpr int kTileLengths[] = {8, 16, 32, 64};
inline constexpr int kTileKinds = 4;

// About the logarithm of a magnitude: the exponent and first bits of its encoding. Zero's is 0, and
// NaN's at least infinity's. That of a run of values is the greatest of theirs.
using Level = int32_t;
inline constexpr Level kOctave = 16;

template <class T>
inline constexpr int kLevelShift = sizeof(T) == 4 ? 19 : 16;  // of the high 32 bits

template <class T>
inline constexpr Level kInfiniteLevel = (sizeof(T) == 4 ? 0xff : 0x7ff) * kOctave;

inline Level level_of(float value) {
  return (std::bit_cast<int32_t>(value) & INT32_MAX) >> kLevelShift<float>;
}

inline Level level_of(double value) {
  return static_cast<Level>((std::bit_cast<int64_t>(value) & INT64_MAX) >>
                            (32 + kLevelShift<double>));
}

inline constexpr int64_t kWidestVector = 16;  // of levels

struct LevelRange {
  void include(Level level) {
    least = std::min(least, level);
    greatest = std::max(greatest, level);
  }

  Level least = INT32_MAX;
  Level greatest = 0;
};

// The block of results that stays in registers.
struct Registers {
  int64_t lanes;
  int64_t rows;
  int64_t vectors;
};

template <class T>
struct Kernels {
  Registers registers;

  // The grid has T's dtype, or a half type if T is float.
  void (*load)(const Grid& from, const Block<T>& to, bool adds);
  void (*store)(const Block<T>& from, const Grid& to);
  void (*activate)(const BlockActivation<T>& activation, const Block<T>& block);
  // `operand` lies as the block does, and has its frames or just one.
  void (*combine)(Combine, const Block<T>& block, const Block<T>& operand);

  // For short sums. They write `out`, or add to it.
  void (*multiply)(const Product<T>&, bool adds);
  void (*slide)(const Slide<T>&, bool adds);

  void (*depthwise)(const Depthwise<T>&);
  void (*dot)(const Dots<T>&);
  TileKernels<T> tiles[kTileKinds];

  // Each spectrum is `bins` real parts and then as many imaginary ones, in whole vectors. Adds
  // signal * conjugate(weights) to `sums`, or starts them with it.
  void (*add_correlation)(const T* signal, const T* weights, T* sums, int64_t bins, bool is_first);
  bool (*all_finite)(const T* values, int64_t count);
  // Of consecutive runs of `length` values. Writes whole vectors of `levels`.
  LevelRange (*find_levels)(const T* values, int64_t runs, int64_t length, Level* levels);
};

}  // namespace planish::cpu::conv
