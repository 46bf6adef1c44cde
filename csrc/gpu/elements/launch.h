// What the launches of casts, math and blocks share.
#pragma once

#include <bit>

#include "core/views.h"
#include "gpu/context.h"
#include "gpu/elements/plan.h"

namespace planish::gpu {

inline MapOperand operand_of(const Array& array) { return {array.dtype(), array.offset()}; }

// On the device of `like`, and with its shape.
inline Array empty_in_order(const Array& like, DType dtype, const Dims& order) {
  return Context::of(like.device())
      .empty(like.shape(), dtype)
      .with_layout(dense_in_order(like.shape(), order));
}

// Calls launch(loop, operands) on pieces that each fit one dispatch. It splits the axis that
// reaches furthest at a power of two, which keeps the pieces aligned.
template <class Launch>
void for_each_piece(const GpuProfile& profile, const MapLoop& loop, const MapOperands& operands,
                    const Launch& launch) {
  int widest = 0;
  int64_t furthest = 0;
  int64_t span = 1;
  for (int axis = 0; axis < loop.shape.size(); ++axis) {
    int64_t reach = 0;
    for (const Dims& strides : loop.strides)
      reach = std::max(reach, std::abs(strides[axis]) * (loop.shape[axis] - 1));
    if (reach > furthest) widest = axis;
    furthest = std::max(furthest, reach);
    span += reach;
  }
  if (loop.shape.size() <= int{kNestAxes} && span <= profile.elements.values_in_dispatch)
    return launch(loop, operands);

  const auto cut =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(loop.shape[widest] - 1)));
  for (const int64_t start : {int64_t{0}, cut}) {
    Dims shape = loop.shape;
    shape[widest] = start == 0 ? cut : shape[widest] - cut;
    MapOperands moved = operands;
    for (size_t operand = 0; operand < kMapOperands; ++operand)
      moved[operand].offset += start * loop.strides[operand][widest];
    const auto& [output, first, second] = loop.strides;
    for_each_piece(profile, coalesce<kMapOperands>(shape, {&output, &first, &second}), moved,
                   launch);
  }
}

}  // namespace planish::gpu
