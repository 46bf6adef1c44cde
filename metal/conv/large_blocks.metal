// Overlap-save with blocks of any length, as steps round the library's own FFT. A row is one block
// of each channel of a group, and scratch is [row][channel][point]:
//
//   blocks = conv_take_outliers(conv_cut_blocks(x))
//   sums = conv_sum_spectra(rfft(blocks), rfft(w))
//   y = conv_join_blocks(irfft(sums))
//
// conv/blocks.h describes blocks, and conv/outliers.h what is kept out of the transforms.
#include <metal_stdlib>

#include "common/complex.h"
#include "conv/outliers.h"

using namespace metal;
using namespace planish;

// Whether columns are summed four at a time, and so share the reads of their inputs.
constant bool kHasManyColumns [[function_constant(10)]];

// A tile's note is its largest exponent, and this bit unless it only continues the run before it.
constant constexpr uint kBreaksRun = kExponents;

struct Row {
  long item;
  uint group;
  long first;  // as in conv/blocks.h
};

inline Row row_at(constant ConvArguments& args, constant ConvBlocks& blocks, uint index) {
  const long row = blocks.first_row + index;
  const long line = row / blocks.in_line;
  return {line / args.groups, uint(line % args.groups),
          first_of_block(args, blocks, row % blocks.in_line, blocks.hop)};
}

// A threadgroup copies one section of a block. It leaves a note of each tile, and the section's
// count of runs by exponent.
template <class T>
kernel void conv_cut_blocks(
    device const T* x [[buffer(0)]], device float* scratch [[buffer(1)]],
    device const float* pre_alphas [[buffer(5)]], constant ConvArguments& args [[buffer(7)]],
    device const float* centres [[buffer(9)]], device const float* scales [[buffer(10)]],
    device const float* shifts [[buffer(11)]], device uint* notes [[buffer(12)]],
    device uint* counts [[buffer(13)]], constant ConvBlocks& blocks [[buffer(14)]],
    threadgroup float* shared [[threadgroup(0)]], uint section [[threadgroup_position_in_grid]],
    uint t [[thread_index_in_threadgroup]]) {
  const OutlierMemory memory = {shared};
  const uint index = section / sections_of(blocks.length);
  const Row row = row_at(args, blocks, index / args.inputs);
  const Operands<T> operands = {x,          nullptr, nullptr, nullptr,
                                pre_alphas, nullptr, nullptr, {centres, scales, shifts},
                                &args,      row.item};
  const InputBlock<T> block = {operands, row.group * args.inputs + index % args.inputs, row.first};
  const uint tiles = blocks.length / kBlockTile / sections_of(blocks.length);
  uint count = 0;
  for (uint tile = section * tiles; tile < (section + 1) * tiles; ++tile) {
    const uint first = tile % (blocks.length / kBlockTile) * kBlockTile;
    float values[kBlockSlots];
    block.read(values, first + t);
    PLANISH_UNROLL
    for (uint i = 0; i < kBlockSlots; ++i) {
      (scratch + long(tile) * kBlockTile + t)[i * kBlockThreads] = values[i];
    }
    const uint in_tile = count_runs(block, first, values, memory, t);
    count += in_tile;
    // Neither a run that began in an earlier tile is in the count, nor padding at the end.
    const uint peak = max(in_tile > 0 ? t : 0, exponent_of(values[0]));
    const bool breaks = in_tile > 0 || values[kBlockSlots - 1] == 0;
    const uint3 note = group_max(uint3(peak, breaks ? kBreaksRun : 0, 0), memory.words(), t);
    if (t == 0) notes[tile] = note.x | note.y;
  }
  counts[section * kExponents + t] = count;
}

// The first tile in [tile, end) whose note, under `mask`, is above `limit`; or else `end`.
inline uint next_tile(device const uint* notes, uint mask, uint limit, uint tile, uint end,
                      uint t) {
  for (; limit < mask && tile < end; tile += 32) {
    const bool is_found = tile + t % 32 < end && (notes[tile + t % 32] & mask) > limit;
    const uint lanes = uint(simd_vote::vote_t(simd_ballot(is_found)));
    if (lanes != 0) return tile + ctz(lanes);
  }
  return end;
}

// A threadgroup chooses the limit of one block, and puts zeros in place of its outliers.
kernel void conv_take_outliers(device float* scratch [[buffer(0)]],
                               device const uint* notes [[buffer(1)]],
                               device const uint* counts [[buffer(2)]],
                               device uint* limits [[buffer(3)]],
                               constant ConvBlocks& blocks [[buffer(4)]],
                               uint block [[threadgroup_position_in_grid]],
                               uint t [[thread_index_in_threadgroup]]) {
  threadgroup uint words[32 + kExponents];
  const uint sections = sections_of(blocks.length);
  uint count = 0;
  for (uint section = 0; section < sections; section += kBlockSlots) {
    PLANISH_UNROLL
    for (uint i = section; i < section + kBlockSlots; ++i) {
      count += i < sections ? counts[(block * sections + i) * kExponents + t] : 0;
    }
  }
  const uint limit = choose_limit(count, words, t);
  if (t == 0) limits[block] = limit;

  const uint tiles = blocks.length / kBlockTile;
  const uint end = (block + 1) * tiles;
  for (uint tile = block * tiles; (tile = next_tile(notes, kKeepsAll, limit, tile, end, t)) < end;
       ++tile) {
    device float* own = scratch + long(tile) * kBlockTile + t;
    float values[kBlockSlots];
    PLANISH_UNROLL
    for (uint i = 0; i < kBlockSlots; ++i) values[i] = own[i * kBlockThreads];
    PLANISH_UNROLL
    for (uint i = 0; i < kBlockSlots; ++i)
      own[i * kBlockThreads] = unless_outlier(values[i], limit);
  }
}

// sums[row][column] = sum(inputs[row][c] * conj(weights[column][c]) for c in range(inputs)).
// A SIMD-group takes some bins of one row. Its neighbours take those of the next rows, so that they
// share the weights in the first-level cache.
kernel void conv_sum_spectra(device const float2* inputs [[buffer(0)]],
                             device const float2* weights [[buffer(1)]],
                             device float2* sums [[buffer(2)]],
                             constant ConvArguments& args [[buffer(3)]],
                             constant ConvBlocks& blocks [[buffer(4)]],
                             uint block [[threadgroup_position_in_grid]],
                             uint t [[thread_index_in_threadgroup]]) {
  constexpr uint kBins = kSummedBins / 32;
  const uint columns = args.outputs * kPhases;
  const uint together = kHasManyColumns ? kSummedColumns : 1;
  const uint index = block * (kBlockThreads / 32) + t / 32;
  const uint row = index % blocks.rows;
  const uint first_column = index / blocks.rows % blocks_of(columns, together) * together;
  const uint first = index / blocks.rows / blocks_of(columns, together) * kSummedBins + t % 32;
  if (first > blocks.length / 2) return;
  const long pitch = spectrum_pitch(blocks.length);
  const uint group = row_at(args, blocks, row).group;

  // The last bin is one over, and is taken as the end of a whole run of them.
  const uint start = min(first, blocks.length / 2 - (kSummedBins - 32));
  inputs += row * args.inputs * pitch + start;
  device const float2* own_weights[kSummedColumns];
  PLANISH_UNROLL
  for (uint i = 0; i < together; ++i) {
    const uint column = min(first_column + i, columns - 1);
    own_weights[i] = weights + first_spectrum(args, group, column) * pitch + start;
  }

  Complex<float> totals[kSummedColumns][kBins] = {};
  for (long place = 0; place < args.inputs * pitch; place += pitch) {
    PLANISH_UNROLL
    for (uint i = 0; i < together * kBins; ++i) {
      const float2 value = (inputs + place)[i % kBins * 32];
      const float2 weight = (own_weights[i / kBins] + place)[i % kBins * 32];
      thread Complex<float>& total = totals[i / kBins][i % kBins];
      total = total + Complex<float>{value.x, value.y} * Complex<float>{weight.x, -weight.y};
    }
  }
  PLANISH_UNROLL
  for (uint i = 0; i < together * kBins; ++i) {
    const uint bin = start + i % kBins * 32;
    const uint column = first_column + i / kBins;
    if (bin < first || column >= columns) continue;
    const Complex<float> total = totals[i / kBins][i % kBins];
    sums[(row * columns + column) * pitch + bin] = float2(total.re, total.im);
  }
}

// A threadgroup adds the outliers' part to one tile of one column's results, and writes them.
template <class T>
kernel void conv_join_blocks(
    device const T* x [[buffer(0)]], device const float* scratch [[buffer(1)]],
    device const T* bias [[buffer(2)]], device const T* residual [[buffer(3)]],
    device T* y [[buffer(4)]], device const float* pre_alphas [[buffer(5)]],
    device const float* post_alphas [[buffer(6)]], constant ConvArguments& args [[buffer(7)]],
    device const T* operand [[buffer(8)]], device const float* centres [[buffer(9)]],
    device const float* scales [[buffer(10)]], device const float* shifts [[buffer(11)]],
    device const T* weights [[buffer(12)]], constant ConvBlocks& blocks [[buffer(13)]],
    device const uint* notes [[buffer(14)]], device const uint* limits [[buffer(15)]],
    threadgroup float* shared [[threadgroup(0)]], uint block [[threadgroup_position_in_grid]],
    uint t [[thread_index_in_threadgroup]]) {
  const OutlierMemory memory = {shared};
  const uint columns = args.outputs * kPhases;
  const uint line = block / blocks_of(blocks.hop, kBlockTile);
  const uint own_tile = block % blocks_of(blocks.hop, kBlockTile);
  const uint first = own_tile * kBlockTile;
  const uint count = min(blocks.hop - first, uint(kBlockTile));
  const Row row = row_at(args, blocks, line / columns);
  const Operands<T> operands = {x,          bias,        residual, y,
                                pre_alphas, post_alphas, operand,  {centres, scales, shifts},
                                &args,      row.item};

  // Once all sums are NaN there is nothing to add, so those that are not results start as NaN.
  float sums[kBlockSlots];
  PLANISH_UNROLL
  for (uint i = 0; i < kBlockSlots; ++i) {
    const uint place = t + i * kBlockThreads;
    sums[i] = place < count ? scratch[long(line) * blocks.length + first + place] : NAN;
  }
  const uint end = blocks_of(first + count + args.taps - 1, kBlockTile);
  bool has_outliers = false;
  for (uint input = t % 32; input < args.inputs; input += 32) {
    has_outliers |= limits[line / columns * args.inputs + input] != kKeepsAll;
  }
  has_outliers = simd_any(has_outliers);
  for (uint input = 0; has_outliers && input < args.inputs; ++input) {
    const uint index = line / columns * args.inputs + input;
    const uint limit = limits[index];
    device const uint* own_notes = notes + index * (blocks.length / kBlockTile);
    for (uint tile = own_tile;
         (tile = next_tile(own_notes, kKeepsAll, limit, tile, end, t)) < end;) {
      uint has_number = 0;
      PLANISH_UNROLL
      for (uint i = 0; i < kBlockSlots; ++i) has_number |= isnan(sums[i]) ? 0 : 1;
      if (group_max(has_number, memory.words(), t) == 0) break;
      const uint after = next_tile(own_notes, kBreaksRun, 0, tile + 1, end, t);
      add_outliers(sums, first, InputBlock<T>{operands, row.group * args.inputs + input, row.first},
                   tile * kBlockTile, (after - tile - 1) * kBlockTile, limit,
                   taps_of(weights, args, row.group, line % columns, input), memory, t);
      tile = after;
    }
  }
  write_tile(operands, row.group, line % columns, row.first + first * dilation_of(args), count,
             sums, t);
}

// clang-format off
template [[host_name("conv_cut_blocks_float32")]] kernel decltype(conv_cut_blocks<float>) conv_cut_blocks<float>;
template [[host_name("conv_cut_blocks_float16")]] kernel decltype(conv_cut_blocks<half>) conv_cut_blocks<half>;
template [[host_name("conv_cut_blocks_bfloat16")]] kernel decltype(conv_cut_blocks<bfloat>) conv_cut_blocks<bfloat>;
template [[host_name("conv_join_blocks_float32")]] kernel decltype(conv_join_blocks<float>) conv_join_blocks<float>;
template [[host_name("conv_join_blocks_float16")]] kernel decltype(conv_join_blocks<half>) conv_join_blocks<half>;
template [[host_name("conv_join_blocks_bfloat16")]] kernel decltype(conv_join_blocks<bfloat>) conv_join_blocks<bfloat>;
// clang-format on
