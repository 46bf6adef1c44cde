// Applies an activation to a block in place.
#pragma once

#include "common/activations.h"
#include "cpu/conv/simd/sums.h"
#include "cpu/elements/series.h"
#include "cpu/lanes.h"

namespace planish::cpu::PLANISH_ISA::conv {

template <class T, uint32_t Code>
void activate_as(T alpha, const T* alphas, const Block<T>& block) {
  using V = Vec<T>;
  const bool by_frames = block.has_channels_fastest();
  const bool alphas_vary = by_frames && alphas != nullptr;
  const auto [rows, columns, pitch] = block.runs(alphas == nullptr);

  for (int64_t row = 0; row < rows; ++row) {
    T* values = block.data + row * pitch;
    const V row_alpha = splat<V>(alphas != nullptr && !by_frames ? alphas[row] : alpha);
    for (int64_t column = 0; column < columns; column += kLanes<T>) {
      const int64_t count = columns - column;
      const V alpha_here = alphas_vary ? load_up_to<V>(alphas + column, count) : row_alpha;
      const V input = load_up_to<V>(values + column, count);
      store_up_to(values + column, planish::activate(Code, input, alpha_here), count);
    }
  }
}

template <class T>
void activate_block(uint32_t code, T alpha, const T* alphas, const Block<T>& block) {
  unrolled<kSnake>([&](auto index) {
    if (code == index + 1) activate_as<T, index + 1>(alpha, alphas, block);
  });
}

}  // namespace planish::cpu::PLANISH_ISA::conv
