// Plans for the shaders in metal/elements.
#pragma once

#include <optional>

#include "common/element_arguments.h"
#include "core/coalesce.h"
#include "drivers/driver.h"

namespace planish::gpu {

// One operand of a loop.
struct Placed {
  DType dtype;
  int64_t offset;
  std::optional<float> number = std::nullopt;  // for an input that lies in no buffer
};

using WalkLoop = Loop<kWalkOperands>;
using WalkOperands = std::array<Placed, kWalkOperands>;

// The most elements that an operand spans in one dispatch. Indices then fit 31 bits, with room for
// ragged edges.
inline constexpr int64_t kMaxWalkElements = int64_t{1} << 30;

template <class Arguments>
struct ElementPlan {
  KernelSpec spec;
  Geometry geometry;
  Arguments arguments;
};

uint32_t element_type_of(DType dtype);

// These take a loop of at most kWalkAxes axes that spans at most kMaxWalkElements. `spec` has the
// names, and `operation` is the kernel's kOperation.
ElementPlan<Walk> plan_runs(KernelSpec spec, const WalkLoop& loop, const WalkOperands& operands,
                            uint32_t operation, uint32_t max_threads);

// The axis along which a tile should read the first input, or -1 if runs do as well.
int tile_axis(const WalkLoop& loop);
ElementPlan<Walk> plan_tiles(const WalkLoop& loop, const WalkOperands& operands, uint32_t operation,
                             uint32_t max_threads);

// Whether runs would read the first input one cache line to an element.
bool is_read_across(const WalkLoop& loop);

// Whether a cast would write its packed output one element at a time, with atomics.
bool writes_parts_of_bytes(const WalkLoop& loop, const WalkOperands& operands);

}  // namespace planish::gpu
