// Dense convolution, as one matrix product for each tap, with no im2col buffer:
//
//   y = sum(x[k * dilation :: stride][:frames] @ w[:, :, k].T for k in range(taps))
//
// A SIMD-group keeps the sums of Frames frames by 32 columns in registers. A threadgroup is a box
// of them: along the frames, along the columns, and, when a layer has too few of those to
// fill the GPU, along the input channels. It stages its input once for all taps, and each
// SIMD-group reads its weights straight from the device's caches, so there is no barrier between
// taps.
#include <metal_stdlib>

#include "conv/tile_input.h"
#include "conv/tile_sums.h"

using namespace metal;
using namespace planish;

// How many results a lane writes at a time, so that their reads of the residual overlap.
constant constexpr uint kBatch = 8;

// How many SIMD-groups share the input channels. Large tiles are for work that fills the GPU.
template <int Frames>
PLANISH_INLINE Divisor depth_of(constant ConvArguments& args) {
  const Divisor given = args.group.depth_workers;
  const Divisor one = {1, 1u << 31};
  return Frames > 32 ? one : given;
}

// Adds `taps` taps of a SIMD-group's share of the chunks from `chunk` on. `weights` are those of
// chunk 0 and tap 0 of the stage, and a chunk has `all_taps` of them.
template <class T, int Frames>
PLANISH_INLINE void add_stage(thread TileProduct<T, Frames>& product, threadgroup const T* staged,
                              device const T* weights, uint chunk, uint chunks, uint taps,
                              uint all_taps, constant ConvArguments& args) {
  using Product = TileProduct<T, Frames>;
  constexpr uint kStep = kTileColumns * kTileDepth;
  const uint depth = depth_of<Frames>(args).count;
  if (chunk >= chunks) return;
  weights += ulong(chunk) * all_taps * kStep;
  typename Product::Weights current = Product::load_weights(weights);
  const uint last_distance = (taps - 1) * args.dilation;
  const uint to_next_chunk = depth * all_taps - taps + 1;
  const uint window = args.group.window.count;
  for (uint first_row = chunk * window, distance = 0; first_row < chunks * window;) {
    const uint row = first_row + distance % kStride * args.group.staged_rows +
                     (distance / kStride << item_bits(args));
    const bool ends_chunk = distance == last_distance;
    distance = ends_chunk ? 0 : distance + args.dilation;
    if (ends_chunk) first_row += depth * window;
    if (first_row < chunks * window) weights += ulong(ends_chunk ? to_next_chunk : 1) * kStep;
    const typename Product::Weights next = Product::load_weights(weights);
    product.add(staged + row * kTileDepth, current);
    current = next;
  }
}

inline void wait_for_strips(uint depth) {
  if (depth > 1) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
  } else {
    simdgroup_barrier(mem_flags::mem_threadgroup);
  }
}

// The sums at `place`, in `Rows` rows. The SIMD-groups along the depth have their strips one after
// another.
template <uint Rows>
PLANISH_INLINE void sum_strips(thread float* sums, threadgroup const float* place, uint pitch,
                               uint depth) {
  PLANISH_UNROLL
  for (uint k = 0; k < kBatch; ++k) sums[k] = place[k % Rows * pitch + k / Rows];
#pragma clang loop unroll(disable)
  for (uint strip = 1; strip < depth; ++strip) {
    place += kStripValues;
    PLANISH_UNROLL
    for (uint k = 0; k < kBatch; ++k) sums[k] += place[k % Rows * pitch + k / Rows];
  }
}

// Where a SIMD-group's tile lies in the result. Of `columns`, none is written if it is 0.
struct TilePlace {
  uint group;
  uint first_column;
  uint columns;
  long first_frame;
};

// The line that starts at a row of the tile. For an item past the last, it lies beyond y.
template <class T>
PLANISH_INLINE OutputLine line_at(Operands<T> operands, TilePlace place, uint column, uint row) {
  const uint frame = row >> item_bits(*operands.args);
  const uint item = row - (frame << item_bits(*operands.args));
  const Operands<T> own = for_item(operands, item);
  OutputLine line = own.output_line(place.group, column, place.first_frame + frame);
  if (kHasItems && operands.item + item >= operands.args->items) {
    line.start = operands.args->y_frames;
  }
  return line;
}

// Strips of 16 frames by all columns, with a lane for each column.
template <class T, int Frames>
PLANISH_INLINE void write_across(thread const TileSums<T, Frames>& tile, Operands<T> operands,
                                 TilePlace place, threadgroup float* strip, uint lane) {
  const uint depth = depth_of<Frames>(*operands.args).count;
  const bool writes = lane < place.columns;
  const uint column = writes ? place.first_column + lane : 0;
  const OutputLine line = line_at(operands, place, column, 0);
  PLANISH_UNROLL
  for (int i = 0; i < Frames / 16; ++i) {
    if (i > 0) wait_for_strips(depth);
    PLANISH_UNROLL
    for (int j = 0; j < kTileColumns / 8; ++j) tile.store(i, j, strip + 8 * j, kAcrossPitch, lane);
    wait_for_strips(depth);
    for (uint first = 0; writes && first < 16; first += kBatch) {
      float sums[kBatch];
      sum_strips<kBatch>(sums, strip + first * kAcrossPitch + lane, kAcrossPitch, depth);
      if (!kHasItems) operands.template write_run<kBatch>(line, 16 * i + first, 1, sums);
      PLANISH_UNROLL
      for (uint k = 0; kHasItems && k < kBatch; ++k) {
        operands.template write_run<1>(line_at(operands, place, column, 16 * i + first + k), 0, 1,
                                       sums + k);
      }
    }
  }
}

// Strips of all frames by 8 columns, with the lanes along the frames.
template <class T, int Frames>
PLANISH_INLINE void write_along(thread const TileSums<T, Frames>& tile, Operands<T> operands,
                                TilePlace place, threadgroup float* strip, uint lane) {
  constexpr uint kPitch = 9;
  constexpr uint kRows = Frames / 32;  // for each lane
  constexpr uint kColumns = kBatch / kRows;
  const uint depth = depth_of<Frames>(*operands.args).count;
  const uint frames_apart = 32 >> item_bits(*operands.args);  // from one such row to the next
  PLANISH_UNROLL
  for (int j = 0; j < kTileColumns / 8; ++j) {
    if (j > 0) wait_for_strips(depth);
    PLANISH_UNROLL
    for (int i = 0; i < Frames / 16; ++i) tile.store(i, j, strip + 16 * i * kPitch, kPitch, lane);
    wait_for_strips(depth);
    for (uint first = 8 * j; first < min(8u * j + 8, place.columns); first += kColumns) {
      OutputLine lines[kColumns];
      Terms terms[kBatch];
      PLANISH_UNROLL
      for (uint k = 0; k < kBatch; ++k) {
        const uint column = place.first_column + min(first + k / kRows, place.columns - 1);
        lines[k / kRows] = line_at(operands, place, column, lane);
        terms[k] = operands.terms_at(lines[k / kRows], k % kRows * frames_apart);
      }
      float sums[kBatch];
      sum_strips<kRows>(sums, strip + lane * kPitch + first % 8, 32 * kPitch, depth);
      PLANISH_UNROLL
      for (uint k = 0; k < kBatch; ++k) {
        if (first + k / kRows >= place.columns) continue;
        operands.write(lines[k / kRows], k % kRows * frames_apart, sums[k], terms[k]);
      }
    }
  }
}

template <class T, int Frames>
kernel void conv_per_tap(
    device const T* x [[buffer(0)]], device const T* weights [[buffer(1)]],
    device const T* bias [[buffer(2)]], device const T* residual [[buffer(3)]],
    device T* y [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    device const float* post_alphas [[buffer(6)]], constant ConvArguments& args [[buffer(7)]],
    device const T* operand [[buffer(8)]], device const float* centres [[buffer(9)]],
    device const float* scales [[buffer(10)]], device const float* shifts [[buffer(11)]],
    threadgroup float4* memory [[threadgroup(0)]], uint3 block [[threadgroup_position_in_grid]],
    uint simdgroup [[simdgroup_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {
  const Operands<T> operands = {x,          bias,
                                residual,   y,
                                pre_alphas, post_alphas,
                                operand,    {centres, scales, shifts},
                                &args,      (args.first_item_block + block.z) << item_bits(args)};
  const ConvGroup shape = args.group;
  const Divisor depth = depth_of<Frames>(args);
  const uint depth_simdgroup = modulo(simdgroup, depth);
  const uint column_simdgroup = modulo(quotient(simdgroup, depth), shape.column_workers);
  const uint frame_simdgroup = quotient(quotient(simdgroup, depth), shape.column_workers);
  const uint simdgroups = shape.frame_workers.count * shape.column_workers.count * depth.count;

  const uint columns = args.outputs * kPhases;
  const uint tiles = blocks_of(columns, kTileColumns);
  const uint column_blocks = quotient(tiles + shape.column_workers.count - 1, shape.column_workers);
  const uint group = (args.first_column_block + block.y) / column_blocks;
  const uint tile =
      (args.first_column_block + block.y) % column_blocks * shape.column_workers.count +
      column_simdgroup;
  const uint tile_frames = uint(Frames) >> item_bits(args);
  const long first_frame =
      (args.first_frame_block + block.x) * (shape.frame_workers.count * tile_frames);
  const long simdgroup_frame = first_frame + frame_simdgroup * tile_frames;
  const bool has_work = tile < tiles && simdgroup_frame < args.frames;

  const uint taps = kFoldedInputs > 0 ? 1 : args.taps;
  const uint chunks =
      blocks_of(kFoldedInputs > 0 ? args.taps * args.inputs : args.inputs, kTileDepth);
  const ulong first_step = (ulong(group) * tiles + tile) * chunks * taps;

  threadgroup float* strip =
      reinterpret_cast<threadgroup float*>(memory) + simdgroup * kStripValues;
  TileSums<T, Frames> sums;
  sums.clear();
  for (uint tap = 0; tap < taps; tap += shape.stage_taps) {
    for (uint chunk = 0; chunk < chunks; chunk += shape.stage_chunks) {
      const uint staged_chunks = min(shape.stage_chunks, chunks - chunk);
      stage_input(operands, group, chunk, staged_chunks,
                  args.input_start + first_frame * kStride + long(tap) * args.dilation,
                  reinterpret_cast<threadgroup typename Four<T>::Words*>(memory), simdgroup,
                  simdgroups, lane);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      if (has_work) {
        const ulong step = first_step + ulong(chunk) * taps + tap;
        add_stage(
            sums.product,
            reinterpret_cast<threadgroup const T*>(memory) + frame_simdgroup * Frames * kTileDepth,
            weights + step * (kTileColumns * kTileDepth), depth_simdgroup, staged_chunks,
            min(shape.stage_taps, taps - tap), taps, args);
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
      if (has(kIsLongSum)) {
        sums.end_piece(strip, lane);
        threadgroup_barrier(mem_flags::mem_threadgroup);
      }
    }
  }

  const uint first_column = tile * kTileColumns;
  const TilePlace place = {group, first_column,
                           has_work && depth_simdgroup == 0 ? columns - first_column : 0,
                           simdgroup_frame};
  // The phases of a channel are neighbours in a channels-first result.
  if (has(kOutputChannelsFastest) || kPhases >= 4) {
    write_across(sums, operands, place, strip, lane);
  } else {
    write_along(sums, operands, place, strip, lane);
  }
}

// clang-format off
template [[host_name("conv_per_tap_32_float32")]] kernel decltype(conv_per_tap<float, 32>) conv_per_tap<float, 32>;
template [[host_name("conv_per_tap_32_float16")]] kernel decltype(conv_per_tap<half, 32>) conv_per_tap<half, 32>;
template [[host_name("conv_per_tap_32_bfloat16")]] kernel decltype(conv_per_tap<bfloat, 32>) conv_per_tap<bfloat, 32>;
template [[host_name("conv_per_tap_64_float32")]] kernel decltype(conv_per_tap<float, 64>) conv_per_tap<float, 64>;
template [[host_name("conv_per_tap_64_float16")]] kernel decltype(conv_per_tap<half, 64>) conv_per_tap<half, 64>;
template [[host_name("conv_per_tap_64_bfloat16")]] kernel decltype(conv_per_tap<bfloat, 64>) conv_per_tap<bfloat, 64>;
// clang-format on
