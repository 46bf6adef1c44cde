// Chooses the shader for one pass of a convolution, and its geometry. Needs no device.
#pragma once

#include "conv/arguments.h"
#include "core/conv.h"
#include "gpu/profile.h"

namespace planish::gpu::conv {

using planish::conv::Job;
using planish::conv::Pass;

inline constexpr uint32_t kOutlierBytes = (kBlockTile + kOutlierWords) * sizeof(float);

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
  ConvBlocks blocks = {};
  bool has_large_blocks = false;  // and `spec` is the last of their steps

  double microseconds = 0;  // an estimate
};

// Blocks of frames, columns and items.
struct Grid {
  int64_t frames;
  int64_t columns;
  int64_t items;
};

// The most that a grid's limits allow one dispatch, with thread positions of 32 bits.
inline constexpr Grid kLargestGrid = {1 << 22, 65535, 65535};

// The most that one dispatch of a plan takes, to stay within the profile's time.
Grid blocks_in_dispatch(const GpuProfile& profile, const Plan& plan);

Plan choose_plan(const GpuProfile& profile, const Job& job, const Pass& pass, uint32_t max_threads);

// All that `plan` may be at another length or batch size, if the profile keeps those to a few.
std::vector<KernelSpec> fixed_specs(const GpuProfile& profile, const Job& job, const Pass& pass,
                                    const Plan& plan);

// The other steps of metal/conv/large_blocks.metal.
KernelSpec cutting_spec(const Job& job, const Pass& pass);
KernelSpec step_spec(const Job& job, const Pass& pass, std::string_view entry);

// The shader that makes a form of the weights, other than their spectra.
KernelSpec packing_spec(const Job& job, const Pass& pass, ConvForm form, uint32_t max_threads);

}  // namespace planish::gpu::conv
