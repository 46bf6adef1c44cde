// The arguments of the kernels in this folder.
#pragma once

#include "common/portable.h"

namespace planish {
namespace signal_kernels {

enum : uint32_t {
  kThreads = 256,
  kLevelsInThread = 16,  // enough that a group's search through its clip's peaks is a small part
};

struct FrameArguments {
  int64_t start;    // the sample at which frame 0 starts
  int64_t samples;  // in a clip
  int64_t count;    // of the frames in a clip's spectrum
  uint32_t length;
  uint32_t hop;
  uint32_t padding;  // a PaddingCode
  uint32_t halo;     // how many frames before its own reach a sample
  uint32_t mels;
  uint32_t row_pitch;  // from one frame's results to the next, where they wait to be summed
  float exponent;
  float log_scale;
  float floor;
  float least_envelope;
};

// For frames that are dense in scratch, as (clips, rows, frames.row_pitch).
struct SumArguments {
  FrameArguments frames;
  int64_t offset;  // of the output
  int64_t clip_step;
  int64_t mel_step;
  int64_t step;  // between the output's frames or samples
  uint32_t rows;
  uint32_t first_sample;  // that is wanted, counted from the start of row 0
  uint32_t outputs;       // in each clip
  uint32_t unused;
};

struct WindowArguments {
  uint32_t length;
  uint32_t hop;
  float least;  // of the peak
};

struct LevelArguments {
  int64_t offset;
  int64_t count;    // in each clip
  uint32_t groups;  // for each clip
  float depth;      // these three are a spectrogram::Range
  float level_offset;
  float scale;
};

}  // namespace signal_kernels
}  // namespace planish
