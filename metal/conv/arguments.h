// What the host tells the convolution shaders. core/conv.h explains parts, phases and passes.
#pragma once

#include "fft/shape.h"

namespace planish {

// An operand's place in its buffer, and its strides, in elements.
struct ConvSignal {
  int64_t offset;
  int64_t item;
  int64_t channel;
  int64_t frame;
};

// Where weight[group, output, input, tap] of a part lies, before any packing. A phase adds 1.
struct ConvWeights {
  int64_t offset;
  int64_t group;
  int64_t output;
  int64_t input;
  int64_t tap;
};

// Where its parameters lie in their buffer, or else the ones for all channels.
struct ConvActivation {
  int64_t alphas_offset;
  int64_t gains_offset;
  float alpha;
  float gain;
};

// A small count, and what divides by it in one multiplication: 2^31 / count, rounded up.
struct Divisor {
  uint32_t count;
  uint32_t multiplier;
};

// The shape of a threadgroup. It follows the size of the input, so it is no function constant.
// Workers are SIMD-groups, except in conv_depthwise, where they are threads.
struct ConvGroup {
  Divisor frame_workers;
  Divisor column_workers;
  uint32_t item_bits;  // the group takes 2^item_bits items

  // For conv_per_tap. conv/tile_input.h describes what is staged at a time.
  Divisor depth_workers;
  uint32_t stage_chunks;
  uint32_t stage_taps;  // also those of a segment, for kToomCookForm
  uint32_t staged_rows;
  Divisor staged_phases;
  Divisor window;       // the rows of all phases
  Divisor item_window;  // those of one item
};

// Where a norm's factors lie. The three have one value for each channel of each item.
struct ConvFactors {
  int64_t centre_offset;
  int64_t scale_offset;
  int64_t shift_offset;
  int64_t item;
};

struct ConvArguments {
  ConvSignal x;
  ConvFactors factors;
  ConvSignal residual;
  ConvSignal operand;
  ConvSignal y;
  ConvWeights weights;
  int64_t bias_offset;
  ConvActivation pre;
  ConvActivation post;

  int64_t items;
  int64_t x_frames;
  int64_t y_frames;
  int64_t frames;  // of the pass
  int64_t input_start;
  int64_t output_start;

  // A grid that is too large for one dispatch takes several, each from its own first threadgroup.
  int64_t first_frame_block;
  int64_t first_item_block;
  uint32_t first_column_block;

  uint32_t groups;
  uint32_t inputs;   // channels in each group
  uint32_t outputs;  // likewise
  uint32_t taps;
  uint32_t dilation;

  ConvGroup group;
  uint32_t form;  // for conv_pack
};

// How overlap-save cuts a line into blocks (conv/blocks.h).
struct ConvBlocks {
  int64_t in_line;
  int64_t first_row;  // of a dispatch of conv/large_blocks.metal
  uint32_t rows;
  uint32_t length;     // a power of two, from kBlockTile
  uint32_t hop;        // the results that each makes
  uint32_t sequences;  // the dilation, or fewer if not all of them have results
  uint32_t segments;   // into which the taps are cut, each of length + 1 - hop but the last
  uint32_t unused;
};

// The bits of the function constant kFlags.
enum ConvFlag {
  kHasBias = 1,
  kHasResidual = 2,
  kHasPreAlphas = 4,
  kHasPostAlphas = 8,
  kInputChannelsFastest = 16,
  kOutputChannelsFastest = 32,
  kInputsFillFours = 64,  // a group's input channels are a multiple of four
  kInputInFours = 128,    // and each four can be read as one aligned vector
  kIsLongSum = 256,       // its pieces are added with compensation
  // What a compiled function fuses: (x - centre) * scale + shift before pre, and one of two steps
  // after the residual.
  kHasFactors = 512,
  kAddsOperand = 1024,
  kMultipliesByOperand = 2048,
};

// Function constants for a frame stride that is not one itself.
enum ConvStride {
  kAnyStride = 0,
  kShortStride = 1 << 16,  // it is under this, so that products with it are cheap
};

// The orders in which weights are packed. A column is an output channel and a phase.
enum ConvForm {
  kTileForm,        // [group][32 columns][16 inputs][tap][column][input]
  kFoldedTileForm,  // the same with one tap, whose inputs are [tap][input]
  kToomCookForm,    // the same with [segment][plane] in place of [tap]
  kLineForm,        // [group][column][input][tap, padded to a multiple of 4]
  kColumnForm,      // [input][tap][group][column]
  kSpectrumForm,    // [group][output][phase][input][segment][bin], the lower half
};

enum ConvSize {
  kTileColumns = 32,
  kTileDepth = 16,
  kStripValues = 576,  // the floats of threadgroup memory through which one tile's sums leave
  kRowPitch = kTileColumns + 4,      // of a strip of Toom-Cook's sums, to spread it over the banks
  kPlanePitch = 16 * kRowPitch + 4,  // likewise
  kRunFrames = 8,  // what one thread computes, in the kernels that do not use tiles
  kMostStageTaps = 32,
  kBlockTile = 4096,  // the values that a threadgroup of overlap-save holds
  kBlockThreads = 256,
  kBlockSlots = kBlockTile / kBlockThreads,
  kSummedBins = 128,  // by a SIMD-group of conv_sum_spectra
  kSummedColumns = 4,
  kExponents = 256,  // of a float32, and one for each thread
  kHistogramCopies = 8,
  kOutlierWords = kExponents * kHistogramCopies,
};

// The FFT of a tile: three stages of radix 16, with a swizzle that leaves no bank conflicts.
struct BlockPlan {
  static PLANISH_INLINE fft_pass::Shape shape() {
    constexpr uint32_t kRadices = 16 | (16 | 16 << fft_pass::kRadixBits) << fft_pass::kRadixBits;
    return {kBlockTile, kBlockTile, kRadices, 3, kBlockThreads, 1, 0, kBlockTile, 4, 0, 0, 0};
  }
};

// Each spectrum starts on a line of the cache.
constexpr int64_t spectrum_pitch(uint32_t length) { return length / 2 + 16; }

// The threadgroups that cut a large block. One thread adds up a count from each.
constexpr uint32_t sections_of(uint32_t length) {
  return length / kBlockTile < 256 ? length / kBlockTile : 256;
}

}  // namespace planish
