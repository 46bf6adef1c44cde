// The arguments of the kernels in signal.metal.
#pragma once

#include "fft/arguments.h"

namespace planish {
namespace signal_kernels {

enum : uint32_t {
  kThreads = 256,
  kLevelsInThread = 16,  // enough that a group's search through its clip's peaks is a small part
};

// For frames that are dense in scratch, as (clips, rows, frames.tile_pitch).
struct SumArguments {
  fft_pass::Frames frames;
  int64_t offset;  // of the output
  int64_t clip_step;
  int64_t mel_step;
  int64_t step;  // between the output's frames or samples
  uint32_t rows;
  uint32_t first_sample;  // that is wanted, counted from the start of row 0
  uint32_t outputs;       // in each clip
  uint32_t unused;
};

struct LevelArguments {
  int64_t offset;
  int64_t count;    // in each clip
  uint32_t groups;  // for each clip
  uint32_t unused;
};

}  // namespace signal_kernels
}  // namespace planish
