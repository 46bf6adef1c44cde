// Stages the input of the per-tap shader in threadgroup memory, as [chunk][phase][row][channel].
//
// A chunk is 16 channels. Row r of phase p is the frame r * stride + p, so that the frames which
// one tap needs are always consecutive rows. Where items have too few frames to fill a tile,
// each such row is several: that frame of neighbouring items, up to 32.
#pragma once

#include "conv/operands.h"

// If not 0, the layer has this few inputs, and its taps are staged as more channels of one tap.
constant uint kFoldedInputs [[function_constant(9)]];
constant bool kHasItems [[function_constant(10)]];  // more than one in a threadgroup

namespace planish {

inline bool reads_words() { return has(kInputInFours) && kFoldedInputs == 0; }

inline bool is_read_as_it_is() { return kPre == kNoActivation && !has(kHasFactors); }

inline uint item_bits(constant ConvArguments& args) { return kHasItems ? args.group.item_bits : 0; }

// For the item that is `later` after the threadgroup's first, or else for the last of all.
template <class T>
Operands<T> for_item(Operands<T> operands, uint later) {
  if (kHasItems) operands.item = metal::min(operands.item + later, operands.args->items - 1);
  return operands;
}

constant constexpr uint kAllInside = 15;

// Four channels at one position, as they were read: in `words` if reads_words(), else in `values`.
// Converting from one to the other would make a thread wait for its read.
template <class T>
struct Four {
  using Words = metal::vec<uint, sizeof(T)>;

  Words words;
  T values[4];
  uint inside;  // a bit for each that is not a zero of the padding
};

// Channels [first, first + 4) of a group.
template <class T>
PLANISH_INLINE void read_four(thread Four<T>& four, Operands<T> operands, uint group, uint first,
                              long position) {
  constant ConvArguments& args = *operands.args;
  const T padding = T(raw_padding());
  long offset;
  if (kFoldedInputs > 0) {
    four.inside = 0;
    PLANISH_UNROLL
    for (uint i = 0; i < 4; ++i) {
      const uint tap = (first + i) / metal::max(kFoldedInputs, 1u);
      const InputLine line =
          operands.input_line(group * kFoldedInputs + (first + i) % metal::max(kFoldedInputs, 1u));
      const bool is_inside = operands.locate(position + long(tap) * args.dilation, offset);
      four.inside |= uint(is_inside) << i;
      four.values[i] = is_inside && tap < args.taps ? operands.x[line.offset + offset] : padding;
    }
    return;
  }

  const bool is_inside = operands.locate(position, offset) && first < args.inputs;
  four.inside = is_inside ? kAllInside : 0;
  device const T* source = operands.x + (operands.input_line(group * args.inputs).offset + offset);
  if (reads_words()) {
    using Words = typename Four<T>::Words;
    four.words = is_inside ? *reinterpret_cast<device const Words*>(source + first)
                           : as_type<Words>(metal::vec<T, 4>(padding));
    return;
  }
  source += first * args.x.channel;
  PLANISH_UNROLL
  for (uint i = 0; i < 4; ++i, source += args.x.channel) {
    const bool is_channel = has(kInputsFillFours) || first + i < args.inputs;
    four.values[i] = is_inside && is_channel ? *source : padding;
  }
}

template <class T>
PLANISH_INLINE metal::vec<T, 4> values_of(thread const Four<T>& four) {
  using Values = metal::vec<T, 4>;
  return reads_words() ? as_type<Values>(four.words)
                       : Values(four.values[0], four.values[1], four.values[2], four.values[3]);
}

// Four channels that are all inside x.
inline float4 four_at(device const float* source, long step) {
  if (reads_words()) return *reinterpret_cast<device const float4*>(source);
  return float4(source[0], source[step], source[2 * step], source[3 * step]);
}

template <class T>
PLANISH_INLINE metal::vec<T, 4> activated(metal::vec<T, 4> values, uint inside,
                                          Operands<T> operands, uint group, uint first) {
  const uint inputs = operands.args->inputs;
  PLANISH_UNROLL
  for (uint i = 0; i < 4 && !is_read_as_it_is(); ++i) {
    const uint input = kFoldedInputs > 0 ? (first + i) % metal::max(kFoldedInputs, 1u)
                                         : metal::min(first + i, inputs - 1);
    const InputLine line = operands.input_line(group * inputs + input);
    const float value = float(values[i]);
    const bool is_inside = (inside >> i) % 2 != 0;
    values[i] = T(activate(kPre, is_inside ? line.normalized(value) : value, line.parameters));
  }
  return values;
}

template <class T>
PLANISH_INLINE typename Four<T>::Words activate_four(thread const Four<T>& four,
                                                     Operands<T> operands, uint group, uint first) {
  if (reads_words() && is_read_as_it_is()) return four.words;
  return as_type<typename Four<T>::Words>(
      activated(values_of(four), four.inside, operands, group, first));
}

// Stages `chunks` chunks from `first_chunk` on, with row 0 at `start`. In each round a SIMD-group
// takes 32 frames of a chunk, with its lanes along whichever axis is contiguous in x, and makes
// all of its reads before it uses any.
template <class T>
PLANISH_INLINE void stage_input(Operands<T> operands, uint group, uint first_chunk, uint chunks,
                                long start, threadgroup typename Four<T>::Words* staged,
                                uint simdgroup, uint simdgroups, uint lane) {
  const ConvGroup shape = operands.args->group;
  const uint window = shape.window.count;
  const bool is_across = has(kInputChannelsFastest);
  for (uint first = 32 * simdgroup; first < chunks * window; first += 32 * simdgroups) {
    Four<T> fours[4];
    uint items[4];
    uint channels[4];
    uint places[4];
    PLANISH_UNROLL
    for (uint i = 0; i < 4; ++i) {
      const uint index = first + (is_across ? 8 * i + lane / 4 : lane);
      const uint four = is_across ? lane % 4 : i;
      const uint chunk = quotient(index, shape.window);
      const uint in_window = modulo(index, shape.window);
      const uint item = kHasItems ? quotient(in_window, shape.item_window) : 0;
      const uint in_item = in_window - item * shape.item_window.count;
      const uint frame = kStride > 1 ? quotient(in_item, shape.staged_phases) : in_item;
      const uint phase = kStride > 1 ? modulo(in_item, shape.staged_phases) : 0;
      const uint row = phase * shape.staged_rows + (frame << item_bits(*operands.args)) + item;
      items[i] = item;
      channels[i] = (first_chunk + metal::min(chunk, chunks - 1)) * kTileDepth + 4 * four;
      places[i] = 4 * (chunk * window + row) + four;
      read_four(fours[i], for_item(operands, item), group, channels[i],
                start + long(frame) * kStride + phase);
    }
    PLANISH_UNROLL
    for (uint i = 0; i < 4; ++i) {
      const typename Four<T>::Words words =
          activate_four(fours[i], for_item(operands, items[i]), group, channels[i]);
      if (places[i] < 4 * chunks * window) staged[places[i]] = words;
    }
  }
}

}  // namespace planish
