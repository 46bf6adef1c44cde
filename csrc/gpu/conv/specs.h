// What the planners of the convolution shaders share.
//
// Estimates are in microseconds; only their order matters. Each is the longer of the
// time for all of the work, and the time that one threadgroup spends waiting on memory in turn.
#pragma once

#include <array>
#include <initializer_list>

#include "core/arithmetic.h"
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

inline Divisor divisor(int64_t count) {
  return {static_cast<uint32_t>(count), static_cast<uint32_t>(ceil_div(int64_t{1} << 31, count))};
}

// Entry points for float32, float16 and bfloat16.
using Entries = std::array<std::string_view, 3>;

// With the constants of conv/operands.h, and the shader's `own`. The frame stride of a dense
// operand is compiled in, up to `largest_stride`.
KernelSpec make_spec(const Job& job, const Pass& pass, std::string_view shader,
                     const Entries& entries, int64_t threads, uint32_t registers,
                     std::initializer_list<NamedConstant> own,
                     int64_t largest_stride = kShortStride);

Plan plan_per_tap(const GpuProfile& profile, const Job& job, const Pass& pass,
                  uint32_t max_threads);
Plan plan_thin(const GpuProfile& profile, const Job& job, const Pass& pass, uint32_t max_threads);

// Empty if the pass cannot have such tiles, or must not.
std::optional<Plan> plan_toom_cook(const GpuProfile& profile, const Job& job, const Pass& pass,
                                   uint32_t max_threads);

// Empty unless it is asked for, or is quicker than the direct sum.
std::optional<Plan> plan_overlap_save(const ConvProfile& rates, const Job& job, const Pass& pass,
                                      uint32_t max_threads);

// All that it may give for a layer, at any size.
std::vector<Plan> overlap_save_plans(const ConvProfile& rates, const Job& job, const Pass& pass,
                                     uint32_t max_threads);

// Of the quicker of plan_per_tap and plan_thin.
double direct_time(const ConvProfile& rates, const Job& job, const Pass& pass);

// The same layer, for another size of input. It serves only to plan.
struct Resized {
  Resized(const Job& given_job, const Pass& given_pass, int64_t batch, int64_t frames)
      : job(given_job), pass(given_pass) {
    job.y.batch = batch;
    pass.frames = frames;
  }

  Job job;
  Pass pass;
};

// Of frames or items: enough that the waits in an estimate no longer count.
inline constexpr int64_t kVeryMany = int64_t{1} << 30;

}  // namespace planish::gpu::conv
