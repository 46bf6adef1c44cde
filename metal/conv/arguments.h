// What the host tells the convolution shaders. core/conv.h explains parts, phases and passes.
#pragma once

#include "common/portable.h"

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

struct ConvArguments {
  ConvSignal x;
  ConvSignal residual;
  ConvSignal y;
  ConvWeights weights;
  int64_t bias_offset;
  int64_t pre_alphas_offset;
  int64_t post_alphas_offset;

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
  float pre_alpha;
  float post_alpha;
};

// Overlap-save cuts the kernel, dilated, into `count` runs of `length` frames.
struct ConvSegments {
  uint32_t count;
  uint32_t length;
  uint32_t hop;      // the frames that a block makes
  uint32_t partner;  // how many frames later the block in the imaginary part starts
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
};

// The orders in which weights are packed. A column is an output channel and a phase.
enum ConvForm {
  kTileForm,        // [group][32 columns][16 inputs][tap][column][input]
  kFoldedTileForm,  // the same with one tap, whose inputs are [tap][input]
  kLineForm,        // [group][column][input][tap, padded to a multiple of 4]
  kColumnForm,      // [input][tap][group][column]
  kSpectrumForm,    // [group][column][input][segment][bin], complex
};

enum ConvSize {
  kTileColumns = 32,
  kTileDepth = 16,
  kStripValues = 576,  // the floats of threadgroup memory through which one tile's sums leave
  kRunFrames = 8,      // what one thread computes, in the kernels that do not use tiles
  kMostStageTaps = 32,
  kSpectrumBins = 4096,
  kSpectrumThreads = 256,
  kSummedBlocks = kSpectrumThreads / 32 * kRunFrames,  // by a threadgroup of conv_sum_spectra
};

}  // namespace planish
