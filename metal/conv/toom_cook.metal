// Dense float32 convolution with a stride of 1, by the tiles of common/toom_cook.h. The taps are
// cut into segments of 9 - kOutputs, which add to the depth of the products:
//
//   y[tile] = from_planes(sum(to_planes(x[tile, segment]) @ planes_of(w[segment]) for segment))
//
// A threadgroup makes Rows tiles of 32 columns, and each of its SIMD-groups sums one plane. Row r
// is the tile r / dilation of the interleaved sequence r % dilation.
//
// A tile's rounding error follows its loudest frame. Where that would show in a quiet output, or a
// sum is not finite, the tile is uneven. The group then runs again without the transforms, with a
// SIMD-group for each output, and writes the uneven tiles from that direct sum.
#include <metal_stdlib>

#include "common/toom_cook.h"
#include "conv/tile_input.h"
#include "conv/tile_product.h"

using namespace metal;
using namespace planish;
using toom_cook::kMostOutputs;
using toom_cook::kPlanes;

constant uint kOutputs [[function_constant(11)]];
constant uint kSegmentTaps = kPlanes + 1 - kOutputs;

// How far the largest plane of an even tile may be above any of its outputs, each over all columns.
// On noise, and in a trained vocoder, it is about 5 times and seldom 16. The largest of fewer than
// 32 columns varies more, and is allowed twice as much.
constant constexpr float kHeadroom = 16;

constant constexpr uint kStepValues = kTileColumns * kTileDepth;
constant constexpr int kUnwritten = -1;

// What a threadgroup makes.
struct Block {
  uint group;
  uint tile;  // of columns
  long first_frame;
  uint first_row;  // counted from that frame, and under the dilation
};

// The first frame of a row, from the block's.
inline int start_of(Block block, uint row, constant ConvArguments& args) {
  const uint index = block.first_row + row;
  return int(index + index / args.dilation * args.dilation * (kOutputs - 1));
}

// Four channels of one tile, as [plane][row][channel].
template <int Rows>
PLANISH_INLINE void stage_tile(Operands<float> operands, uint group, uint channel, long start,
                               bool is_direct, threadgroup float4* place) {
  constexpr int kPitch = Rows * kTileDepth / 4;
  constant ConvArguments& args = *operands.args;
  float4 values[kPlanes];
  uint inside = ~0u;  // four bits for each frame
  if (start >= 0 && start + (kPlanes - 1) * args.dilation < args.x_frames &&
      channel + 4 <= args.inputs) {
    device const float* source = operands.x + start * operands.input_stride() +
                                 operands.input_line(group * args.inputs + channel).offset;
    PLANISH_UNROLL
    for (int i = 0; i < kPlanes; ++i, source += args.dilation * operands.input_stride()) {
      values[i] = four_at(source, args.x.channel);
    }
  } else {
    inside = 0;
    PLANISH_UNROLL
    for (int i = 0; i < kPlanes; ++i, start += args.dilation) {
      Four<float> four;
      read_four(four, operands, group, channel, start);
      values[i] = values_of(four);
      inside |= four.inside << 4 * i;
    }
  }
  PLANISH_UNROLL
  for (int i = 0; i < kPlanes; ++i)
    values[i] = activated(values[i], inside >> 4 * i, operands, group, channel);
  if (!is_direct) toom_cook::to_planes<float>(values);
  PLANISH_UNROLL
  for (int i = 0; i < kPlanes; ++i) place[i * kPitch] = values[i];
}

// Sums a plane; or if `is_direct`, an output. `weights` are in kToomCookForm, or else kTileForm.
template <int Rows>
PLANISH_INLINE void sum_plane(thread TileProduct<float, Rows>& product, Operands<float> operands,
                              Block block, device const float* weights, bool is_direct,
                              threadgroup float4* memory, uint t) {
  using Product = TileProduct<float, Rows>;
  constant ConvArguments& args = *operands.args;
  const uint simdgroup = t / 32;
  const uint chunks = blocks_of(args.inputs, kTileDepth);
  const uint steps = is_direct ? args.taps : blocks_of(args.taps, kSegmentTaps) * kPlanes;
  const uint tiles = blocks_of(args.outputs * kPhases, kTileColumns);
  weights += (ulong(block.group) * tiles + block.tile) * chunks * steps * kStepValues;
  if (!is_direct) weights += simdgroup * kStepValues;
  const long start = args.input_start + block.first_frame + start_of(block, t / 4, args);
  threadgroup const float* plane = (threadgroup float*)memory + simdgroup * Rows * kTileDepth;

  product.clear();
  for (uint chunk = 0; chunk < chunks; ++chunk) {
    for (uint tap = 0; tap < args.taps; tap += kSegmentTaps) {
      if (t < 4 * Rows) {
        stage_tile<Rows>(operands, block.group, chunk * kTileDepth + t % 4 * 4,
                         start + tap * args.dilation, is_direct, memory + t);
      }
      if (is_direct) {
        threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma clang loop unroll(disable)
        for (uint k = 0; k < min(kSegmentTaps, args.taps - tap); ++k, weights += kStepValues) {
          if (simdgroup >= kOutputs) continue;
          const typename Product::Weights factors = Product::load_weights(weights);
          product.add(plane + k * Rows * kTileDepth, factors);
        }
      } else {
        const typename Product::Weights factors = Product::load_weights(weights);
        weights += kPlanes * kStepValues;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        product.add(plane, factors, true);
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
    }
  }
}

// Turns a row's planes into its outputs, with a lane for each column. Returns whether it is even.
// Only the first `wanted` frames from its start are in the result.
PLANISH_INLINE bool finish_row(threadgroup float* place, int wanted, int dilation, float headroom) {
  float values[kPlanes];
  float largest = 0;
  PLANISH_UNROLL
  for (int i = 0; i < kPlanes; ++i) {
    values[i] = place[i * kPlanePitch];
    const bool is_at_two = i == 3 || i == 4;  // and so weighs the most in the last output
    largest = max(largest, abs(values[i]) * (is_at_two ? float(1u << kOutputs) / 2 : 1.0f));
  }
  const float least = simd_max(largest) / headroom;
  toom_cook::from_planes<float>(values, int(kOutputs), 0.0f);
  bool is_even = true;
  float total = 0;
  PLANISH_UNROLL
  for (int i = 0; i < kMostOutputs; ++i) {
    if (i >= int(kOutputs)) continue;
    place[i * kPlanePitch] = values[i];
    total += values[i];
    is_even &= simd_any(abs(values[i]) >= least || i * dilation >= wanted);
  }
  return simd_all(is_even && isfinite(total));
}

// Where a finished value of column 0 lies in the strip, and which of the block's frames it is.
struct alignas(8) Output {
  int place;
  int frame;  // or kUnwritten
};

// A thread has one column, and neighbours run along whichever axis is contiguous in y.
PLANISH_INLINE void write_strip(Operands<float> operands, Block block,
                                threadgroup const float* strip, threadgroup const Output* outputs,
                                uint t) {
  const bool is_across = has(kOutputChannelsFastest) || kPhases >= 4;
  const uint own = is_across ? t % kTileColumns : t / 8;
  const uint column = block.tile * kTileColumns + own;
  if (column >= operands.args->outputs * kPhases) return;
  const OutputRun run =
      operands.output_run(operands.output_line(block.group, column, block.first_frame));

  outputs += is_across ? t / kTileColumns : t % 8;
#pragma clang loop unroll(disable)
  for (uint done = 0; done < 16 * kOutputs; done += 8 * kOutputs) {
    Output found[kMostOutputs];
    Terms terms[kMostOutputs];
    PLANISH_UNROLL
    for (uint k = 0; k < kMostOutputs; ++k) {
      if (k >= kOutputs) continue;
      found[k] = outputs[done + 8 * k];
      terms[k] = operands.terms_at(run, found[k].frame);
    }
    PLANISH_UNROLL
    for (uint k = 0; k < kMostOutputs; ++k) {
      if (k < kOutputs) operands.write(run, found[k].frame, strip[found[k].place + own], terms[k]);
    }
  }
}

template <int Rows>
kernel void conv_toom_cook(
    device const float* x [[buffer(0)]], device const float* plane_weights [[buffer(1)]],
    device const float* bias [[buffer(2)]], device const float* residual [[buffer(3)]],
    device float* y [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    device const float* post_alphas [[buffer(6)]], constant ConvArguments& args [[buffer(7)]],
    device const float* operand [[buffer(8)]], device const float* centres [[buffer(9)]],
    device const float* scales [[buffer(10)]], device const float* shifts [[buffer(11)]],
    device const float* tap_weights [[buffer(12)]], threadgroup float4* memory [[threadgroup(0)]],
    uint3 position [[threadgroup_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
  const Operands<float> operands = {x,          bias,
                                    residual,   y,
                                    pre_alphas, post_alphas,
                                    operand,    {centres, scales, shifts},
                                    &args,      args.first_item_block + position.z};
  const uint simdgroup = t / 32;
  const uint lane = t % 32;

  // Groups that read the same frames are neighbours, so that they find them in the cache.
  const uint tiles = blocks_of(args.outputs * kPhases, kTileColumns);
  const long index = args.first_frame_block + position.x;
  const long first_row = index / tiles * Rows;
  const Block block = {args.first_column_block + position.y, uint(index % tiles),
                       first_row / args.dilation * args.dilation * kOutputs,
                       uint(first_row % args.dilation)};

  // Sums leave in strips of 16 rows. A SIMD-group finishes two of each, and lane r keeps the start
  // of its r-th.
  const int start = start_of(block, lane / 2 * 16 + 2 * simdgroup + lane % 2, args);
  const int frames = int(min(args.frames - block.first_frame, kLongestRun));
  const bool is_ragged = (block.tile + 1) * kTileColumns > args.outputs * kPhases;
  const float headroom = is_ragged ? 2 * kHeadroom : kHeadroom;
  threadgroup float* strip = (threadgroup float*)memory;
  threadgroup Output* outputs = (threadgroup Output*)(strip + kPlanes * kPlanePitch);

  uint written = 0;  // a bit for each of the SIMD-group's rows
  bool has_uneven = false;
#pragma clang loop unroll(disable)
  for (bool is_direct = false;; is_direct = true) {
    TileProduct<float, Rows> product;
    sum_plane(product, operands, block, is_direct ? tap_weights : plane_weights, is_direct, memory,
              t);
#pragma clang loop unroll(disable)
    for (uint part = 0, part_bit = 1; part < Rows / 16; ++part, part_bit *= 2) {
      // A test for equality would let the compiler index the sums by `part`, and so in memory.
      PLANISH_UNROLL
      for (int i = 0; i < Rows / 16 * 4; ++i) {
        if ((part_bit >> i / 4) % 2 != 0)
          product.store(i / 4, i % 4, strip + simdgroup * kPlanePitch + i % 4 * 8, kRowPitch);
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
      PLANISH_UNROLL
      for (uint k = 0; k < 2; ++k) {
        const uint row = 2 * simdgroup + k;
        const uint bit = 1u << (2 * part + k);
        const int first = simd_shuffle(start, ushort(2 * part + k));
        const bool writes = is_direct ? (written & bit) == 0
                                      : finish_row(strip + row * kRowPitch + lane, frames - first,
                                                   args.dilation, headroom);
        if (writes) written |= bit;
        if (lane < kOutputs) {
          outputs[row * kOutputs + lane] = {
              int(lane * kPlanePitch + row * kRowPitch),
              writes ? first + int(lane * args.dilation) : kUnwritten};
        }
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
      has_uneven |= simd_any(outputs[lane % 16 * kOutputs].frame == kUnwritten);
      write_strip(operands, block, strip, outputs, t);
      threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    if (is_direct || !has_uneven) return;
  }
}

// clang-format off
template [[host_name("conv_toom_cook_32")]] kernel decltype(conv_toom_cook<32>) conv_toom_cook<32>;
template [[host_name("conv_toom_cook_64")]] kernel decltype(conv_toom_cook<64>) conv_toom_cook<64>;
// clang-format on
