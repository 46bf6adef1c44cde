// Applies an activation to a block.
#pragma once

#include "common/activations.h"
#include "cpu/conv/simd/sums.h"
#include "cpu/elements/series.h"
#include "cpu/elements/vector_tuple.h"

namespace planish::cpu::PLANISH_ISA::conv {

template <class T, uint32_t Code>
void activate_as(const BlockActivation<T>& activation, const Block<T>& block) {
  using V = Vec<T>;
  using Tuple = VectorTuple<V>;
  constexpr int64_t kTupleValues = kTupleSize * kLanes<T>;
  const T* alphas = activation.alphas;
  const T* gains = activation.gains;
  const bool varies = takes_alpha(Code) && activation.is_by_channel;
  const bool varies_in_row = varies && block.has_channels_fastest();
  const auto [rows, columns, pitch] = block.runs(!varies);

  for (int64_t row = 0; row < rows; ++row) {
    const T* source = activation.source + row * pitch;
    T* values = block.data + row * pitch;
    const int64_t channel = varies && !varies_in_row ? row : 0;
    ActivationParameters<V> parameters{splat<V>(alphas[channel]), splat<V>(gains[channel])};
    ActivationParameters<Tuple> for_tuples{every_lane<Tuple>(alphas[channel]),
                                           every_lane<Tuple>(gains[channel])};
    int64_t column = 0;
    for (; column + kTupleValues <= columns; column += kTupleValues) {
      if (varies_in_row) for_tuples = {load<Tuple>(alphas + column), load<Tuple>(gains + column)};
      store(values + column, planish::activate(Code, load<Tuple>(source + column), for_tuples));
    }
    for (; column < columns; column += kLanes<T>) {
      const int64_t count = columns - column;
      if (varies_in_row)
        parameters = {load_up_to<V>(alphas + column, count), load_up_to<V>(gains + column, count)};
      const V input = load_up_to<V>(source + column, count);
      store_up_to(values + column, planish::activate(Code, input, parameters), count);
    }
  }
}

template <class T>
void activate_block(const BlockActivation<T>& activation, const Block<T>& block) {
  unrolled<kActivationCodes - 1>([&](auto index) {
    if (activation.code == index + 1) activate_as<T, index + 1>(activation, block);
  });
}

}  // namespace planish::cpu::PLANISH_ISA::conv
