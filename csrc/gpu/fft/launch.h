// Plans a batch of transforms, and dispatches its passes.
#pragma once

#include "fft/arguments.h"
#include "gpu/fft/tables.h"

namespace planish::gpu::fft {

// A shader that runs the FFT's pass with other load and store stages (metal/fft/pass.h).
struct Stages {
  std::string_view shader;
  std::string_view first_entry;  // of the only pass, or the first of several
  std::string_view last_entry;   // of the last of several; if empty, that is a plain pass
  std::initializer_list<NamedConstant> store_constants;  // for the pass that writes the output
  std::initializer_list<Argument> arguments;             // from [[buffer(7)]] on
  uint32_t row_pitch = 0;  // unless 0, the floats of threadgroup memory where each line ends up
  uint16_t lines = 0;      // in a group, if that is not the planner's choice
};

struct Job {
  fourier::Problem problem;
  fourier::TableFft table_fft;
  Loop<2> batch = problem.batch();
  const Stages* stages = nullptr;
  uint16_t row_points = 0;  // as in Request
  bool is_step = false;     // of another algorithm, whose name the trace gets

  uint32_t row_pitch() const { return stages != nullptr ? stages->row_pitch : 0; }
};

// Stages that keep rows and matrices need a group to hold a whole line. If it cannot, this queues
// nothing and returns false.
bool launch(const Job& job);

// The pipelines that it would ask `context` for. The operands need no values.
std::vector<KernelSpec> specs_of(Context& context, const Job& job);

}  // namespace planish::gpu::fft
