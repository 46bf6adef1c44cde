// Arithmetic between a block and an operand, in place.
#pragma once

#include "cpu/conv/simd/sums.h"

namespace planish::cpu::PLANISH_ISA::conv {

template <class T, class Function>
void combine_by(const Block<T>& block, const Block<T>& operand, const Function& function) {
  using V = Vec<T>;
  const bool by_frames = block.has_channels_fastest();
  const bool is_by_channel = operand.frames < block.frames;
  const auto [rows, columns, pitch] = block.runs(false);
  const int64_t operand_pitch = !by_frames      ? operand.channel_stride
                                : is_by_channel ? 0
                                                : operand.frame_stride;

  for (int64_t row = 0; row < rows; ++row) {
    T* values = block.data + row * pitch;
    const T* others = operand.data + row * operand_pitch;
    for (int64_t column = 0; column < columns; column += kLanes<T>) {
      const int64_t count = columns - column;
      const V other =
          is_by_channel && !by_frames ? splat<V>(*others) : load_up_to<V>(others + column, count);
      store_up_to(values + column, function(load_up_to<V>(values + column, count), other), count);
    }
  }
}

template <class T>
void combine_block(Combine combine, const Block<T>& block, const Block<T>& operand) {
  using V = Vec<T>;
  switch (combine) {
    case Combine::add: return combine_by(block, operand, [](V a, V b) { return a + b; });
    case Combine::subtract: return combine_by(block, operand, [](V a, V b) { return a - b; });
    case Combine::multiply: return combine_by(block, operand, [](V a, V b) { return a * b; });
    default: return combine_by(block, operand, [](V a, V b) { return a / b; });
  }
}

}  // namespace planish::cpu::PLANISH_ISA::conv
