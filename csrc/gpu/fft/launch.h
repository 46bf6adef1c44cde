// Plans a batch of transforms, and dispatches its passes.
#pragma once

#include "fft/arguments.h"
#include "gpu/fft/tables.h"

namespace planish::gpu::fft {

// What a short-time transform adds to the first pass's loads and the last pass's stores. The
// batch is then clips by frames.
struct FrameStages {
  uint32_t options = 0;  // of fft_pass::FrameOption
  fft_pass::Frames frames{};
  const Array* window = nullptr;
  const Array* bands = nullptr;
  const Array* weights = nullptr;
  uint16_t lines = 0;  // in a group, if that is not the planner's choice

  bool is_tiled() const { return fft_pass::has(options, fft_pass::kMel | fft_pass::kOverlapAdd); }
};

struct Job {
  fourier::Problem problem;
  fourier::TableFft table_fft;
  Loop<2> batch = problem.batch();
  FrameStages stages{};
  uint16_t row_points = 0;  // as in Request
  bool is_step = false;     // of another algorithm, whose name the trace gets
};

// Tiled stages and matrices need a group to hold a whole line. If it cannot, this queues nothing
// and returns false.
bool launch(const Job& job);

}  // namespace planish::gpu::fft
