// Plans an element-wise loop nest for the shaders in metal/elements: how many neighbouring elements
// make a thread's packet, how each operand's packet is accessed, and how the nest's remaining axes
// follow from a thread's index. The packet is the longest that keeps dense accesses aligned.
#pragma once

#include <optional>

#include "common/element_arguments.h"
#include "core/coalesce.h"
#include "gpu/profile.h"

namespace planish::gpu {

// One operand of a loop.
struct MapOperand {
  DType dtype;
  int64_t offset;
  std::optional<float> number = std::nullopt;  // for an input that lies in no buffer
};

using MapLoop = Loop<kMapOperands>;
using MapOperands = std::array<MapOperand, kMapOperands>;

// The most elements that an operand spans in one dispatch. Indices then fit 31 bits, with room for
// ragged edges.
inline constexpr int64_t kMaxNestElements = int64_t{1} << 30;

template <class Arguments>
struct ElementPlan {
  KernelSpec spec;
  Geometry geometry;
  Arguments arguments;
};

uint32_t element_type_of(DType dtype);

// These take a loop of at most kNestAxes axes that spans at most kMaxNestElements. `spec` has the
// names, and `operation` is the kernel's kOperation.
ElementPlan<LoopNest> plan_packets(const GpuProfile& profile, KernelSpec spec, const MapLoop& loop,
                                   const MapOperands& operands, uint32_t operation,
                                   uint32_t max_threads);

// The axis along which a tile should read the first input, or -1 if packets do as well.
int tile_axis(const MapLoop& loop);
ElementPlan<LoopNest> plan_tiles(const GpuProfile& profile, const MapLoop& loop,
                                 const MapOperands& operands, uint32_t operation,
                                 uint32_t max_threads);

// Whether packets would read the first input one cache line to an element.
bool is_read_across(const MapLoop& loop);

// Whether a cast would write its packed output one element at a time, with atomics.
bool writes_parts_of_bytes(const MapLoop& loop, const MapOperands& operands);

}  // namespace planish::gpu
