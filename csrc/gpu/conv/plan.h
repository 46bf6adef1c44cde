// Chooses the shader for one pass of a convolution, and its geometry. Needs no device.
#pragma once

#include <array>

#include "conv/arguments.h"
#include "core/conv.h"
#include "gpu/profile.h"

namespace planish::gpu::conv {

using planish::conv::Job;
using planish::conv::Pass;

inline constexpr uint32_t kOutlierBytes = (kBlockTile + kOutlierWords) * sizeof(float);

// One frame has its channels fastest in either layout, but a layer keeps to one set of pipelines.
inline bool is_channels_last(const Job& job, const planish::conv::Signal& signal) {
  return signal.has_channels_fastest() &&
         (!job.filter.is_reused || std::abs(signal.channel_stride) < std::abs(signal.frame_stride));
}

struct Plan {
  std::string_view algorithm;  // as trace() reports it
  KernelSpec spec;
  uint32_t threads = spec.threads;
  ConvGroup group = {};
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

// The most that one dispatch of a plan takes, to stay within the profile's time.
Grid blocks_in_dispatch(const GpuProfile& profile, const Plan& plan);

// The same, of rows of large blocks. They must also fit the scratch.
int64_t rows_in_dispatch(const GpuProfile& profile, const Job& job, const Pass& pass,
                         int64_t length);

Plan choose_plan(const GpuProfile& profile, const Job& job, const Pass& pass, uint32_t max_threads);

// Whatever the length and the batch, a layer's plan has the pipelines of one of these.
std::vector<Plan> plans_of_layer(const GpuProfile& profile, const Job& job, const Pass& pass,
                                 uint32_t max_threads);

// The first steps of metal/conv/large_blocks.metal: cut, take outliers, and sum.
std::array<KernelSpec, 3> block_specs(const Job& job, const Pass& pass);

// The size of the weights in a form of tiles, which has `steps` of kTileDepth for each column.
int64_t values_in_tiles(const Job& job, const Pass& pass, int64_t steps);

// The shader that makes a form of the weights, other than their spectra.
KernelSpec packing_spec(const Job& job, const Pass& pass, uint32_t max_threads);

}  // namespace planish::gpu::conv
