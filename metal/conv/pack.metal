// Packs the weights of one part into a ConvForm, a value for each thread. Padding is zeros:
//
//   packed = pad(weights, to whole blocks).reshape(into blocks).transpose(the form's order)
#include <metal_stdlib>

#include "conv/operands.h"

using namespace metal;
using namespace planish;

// Removes and returns the fastest axis of an index.
inline uint take(thread ulong& index, uint length) {
  const uint position = uint(index % length);
  index /= length;
  return position;
}

// Here args.frames is the number of packed values.
template <class T>
kernel void conv_pack(device const T* weights [[buffer(0)]], device T* packed [[buffer(1)]],
                      constant ConvArguments& args [[buffer(2)]],
                      uint3 block [[threadgroup_position_in_grid]],
                      uint3 threads [[threads_per_threadgroup]],
                      uint thread_index [[thread_index_in_threadgroup]]) {
  const long place = (args.first_frame_block + block.x) * threads.x + thread_index;
  if (place >= args.frames) return;

  const uint columns = args.outputs * kPhases;
  ulong index = ulong(place);
  uint group, column, input, tap;
  if (args.form == kLineForm) {
    tap = take(index, 4 * blocks_of(args.taps, 4));
    input = take(index, args.inputs);
    column = take(index, columns);
    group = uint(index);
  } else if (args.form == kColumnForm) {
    column = take(index, columns);
    group = take(index, args.groups);
    tap = take(index, args.taps);
    input = uint(index);
  } else {
    const bool is_folded = args.form == kFoldedTileForm;
    input = take(index, kTileDepth);
    column = take(index, kTileColumns);
    tap = is_folded ? 0 : take(index, args.taps);
    const uint depth = is_folded ? args.taps * args.inputs : args.inputs;
    input += kTileDepth * take(index, blocks_of(depth, kTileDepth));
    column += kTileColumns * take(index, blocks_of(columns, kTileColumns));
    group = uint(index);
    if (is_folded) {
      tap = input / args.inputs;
      input %= args.inputs;
    }
  }

  packed[place] = column < columns && input < args.inputs && tap < args.taps
                      ? weights[first_weight(args, group, column, input) + tap * args.weights.tap]
                      : T(0.0f);
}

// clang-format off
template [[host_name("conv_pack_float32")]] kernel decltype(conv_pack<float>) conv_pack<float>;
template [[host_name("conv_pack_float16")]] kernel decltype(conv_pack<half>) conv_pack<half>;
template [[host_name("conv_pack_bfloat16")]] kernel decltype(conv_pack<bfloat>) conv_pack<bfloat>;
// clang-format on
