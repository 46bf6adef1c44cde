// Chooses the shader for one pass of a convolution, and its geometry. Needs no device.
#pragma once

#include "conv/arguments.h"
#include "core/conv.h"
#include "drivers/driver.h"

namespace planish::gpu::conv {

using planish::conv::Job;
using planish::conv::Pass;

struct Plan {
  std::string_view algorithm;  // as trace() reports it
  KernelSpec spec;
  uint32_t threadgroup_bytes = 0;

  // Threadgroups.
  int64_t frame_blocks = 0;
  int64_t column_blocks = 0;
  int64_t item_blocks = 0;

  ConvForm form;
  int64_t packed_values = 0;

  // For kSpectrumForm.
  ConvSegments segments = {};
  // If not 0, conv_input_spectra and conv_sum_spectra run first, on this many items at a time.
  int64_t summed_items = 0;
};

Plan choose_plan(const Job& job, const Pass& pass, uint32_t max_threads);

KernelSpec input_spectra_spec(const Job& job, const Pass& pass);
KernelSpec sum_spectra_spec(const Pass& pass);

// The shader that makes the plan's form of the weights.
KernelSpec packing_spec(const Job& job, const Pass& pass, ConvForm form, uint32_t max_threads);

}  // namespace planish::gpu::conv
