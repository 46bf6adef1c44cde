// Packs the weights of one part into a ConvForm, a value for each thread. Padding is zeros:
//
//   packed = pad(weights, to whole blocks).reshape(into blocks).transpose(the form's order)
#include <metal_stdlib>

#include "common/toom_cook.h"
#include "conv/operands.h"

using namespace metal;
using namespace planish;

// Removes and returns the fastest axis of an index.
inline uint take(thread ulong& index, uint length) {
  const uint position = uint(index % length);
  index /= length;
  return position;
}

// Of the segment that starts at `weights`, from which `left` taps are left.
template <class T>
float plane_of(device const T* weights, uint left, int plane, constant ConvArguments& args) {
  const int taps = int(args.group.stage_taps);
  float sum = 0;
  for (int tap = 0; tap < min(taps, int(left)); ++tap) {
    sum += toom_cook::factor_of<float>(plane, tap, taps) * float(weights[tap * args.weights.tap]);
  }
  return sum;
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
  int plane = 0;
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
    if (args.form == kToomCookForm) {
      plane = int(take(index, toom_cook::kPlanes));
      tap = take(index, blocks_of(args.taps, args.group.stage_taps)) * args.group.stage_taps;
    } else {
      tap = is_folded ? 0 : take(index, args.taps);
    }
    const uint depth = is_folded ? args.taps * args.inputs : args.inputs;
    input += kTileDepth * take(index, blocks_of(depth, kTileDepth));
    column += kTileColumns * take(index, blocks_of(columns, kTileColumns));
    group = uint(index);
    if (is_folded) {
      tap = input / args.inputs;
      input %= args.inputs;
    }
  }

  if (column >= columns || input >= args.inputs || tap >= args.taps) {
    packed[place] = T(0.0f);
    return;
  }
  weights += first_weight(args, group, column, input) + tap * args.weights.tap;
  packed[place] =
      args.form == kToomCookForm ? T(plane_of(weights, args.taps - tap, plane, args)) : weights[0];
}

// clang-format off
template [[host_name("conv_pack_float32")]] kernel decltype(conv_pack<float>) conv_pack<float>;
template [[host_name("conv_pack_float16")]] kernel decltype(conv_pack<half>) conv_pack<half>;
template [[host_name("conv_pack_bfloat16")]] kernel decltype(conv_pack<bfloat>) conv_pack<bfloat>;
// clang-format on
