// What the planners of the convolution shaders share.
//
// Estimates are in microseconds; only their order matters. Each is the longer of the
// time for all of the work, and the time that one threadgroup spends waiting on memory in turn.
#pragma once

#include <array>
#include <initializer_list>

#include "gpu/conv/plan.h"

namespace planish::gpu::conv {

using planish::conv::Shape;

// With fewer columns in a group, most of a tile of 32 would be wasted. One input has so little to
// sum that it needs more.
inline constexpr int64_t kLeastTileColumns = 6;
inline constexpr int64_t kLeastTileColumnsOfOneInput = 24;

inline int64_t columns_of(const Job& job, const Pass& pass) {
  return job.filter.shape.outputs * pass.phases;
}

// Whether a direct sum is made in pieces, with compensation. That takes registers, which the layers
// of a network are better off keeping. A half type's own rounding hides far more.
inline bool is_long_sum(const Job& job, const Pass& pass) {
  const int64_t terms = pass.taps * job.filter.shape.inputs;
  if (job.y.array->dtype() != DType::float32) return terms > 16384;
  return pass.taps > 256 || terms > 8192;
}

// Entry points for float32, float16 and bfloat16.
using Entries = std::array<std::string_view, 3>;

// With the constants of conv/operands.h, and the shader's `own`.
KernelSpec make_spec(const Job& job, const Pass& pass, std::string_view shader,
                     const Entries& entries, int64_t threads, uint32_t registers,
                     std::initializer_list<NamedConstant> own);

Plan plan_per_tap(const GpuProfile& profile, const Job& job, const Pass& pass,
                  uint32_t max_threads);
Plan plan_thin(const GpuProfile& profile, const Job& job, const Pass& pass, uint32_t max_threads);

// Empty unless it is asked for, or is quicker than `direct_time`.
std::optional<Plan> plan_overlap_save(const ConvProfile& rates, const Job& job, const Pass& pass,
                                      uint32_t max_threads, double direct_time);

}  // namespace planish::gpu::conv
