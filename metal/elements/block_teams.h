// What quantize.metal and dequantize.metal share. A team of kTeam threads takes one block, in
// packets: a few lanes for 32 values, a whole group for 128 x 128.
#pragma once

#include "common/block_records.h"
#include "elements/block_arguments.h"
#include "elements/cast.h"

using namespace planish;

constant uint kThreads [[function_constant(0)]];
constant uint kTeam [[function_constant(1)]];
constant uint kPacketLength [[function_constant(2)]];
constant uint kValueType [[function_constant(3)]];
constant uint kCodeType [[function_constant(4)]];
constant uint kScaleType [[function_constant(5)]];  // 0 for float8_e8m0fnu
constant uint kRule [[function_constant(6)]];
constant uint kRecord [[function_constant(7)]];
constant uint kPieceBits [[function_constant(8)]];  // in which records' bytes are read or written

// The length of short blocks that make one row with none ragged, or else 0. Their geometry folds
// away.
constant uint kRowBlock [[function_constant(9)]];
constant uint kPass [[function_constant(10)]];

PLANISH_INLINE BlockPass block_pass() { return BlockPass(kPass); }
PLANISH_INLINE ScaleRule rule() { return ScaleRule(kRule); }
PLANISH_INLINE bool has_records() { return Record(kRecord) != Record::none; }
PLANISH_INLINE RecordLayout layout() { return layout_of(Record(kRecord)); }
PLANISH_INLINE uint scale_bits() { return kScaleType == 0 ? 8 : width_of(kScaleType); }

struct Block {
  long first;
  long index;
  uint columns;
  uint packets_in_row;
  uint packets;
};

// A team past the last block gets that one again, and must not write.
PLANISH_INLINE Block block_of(constant BlockArguments& grid, uint team) {
  const long index = grid.first_block + long(metal::min(team, grid.block_count - 1));
  if (kRowBlock > 0) {
    const uint packets = kRowBlock / kPacketLength;
    return {index * long(kRowBlock), index, kRowBlock, packets, packets};
  }
  long row = 0;
  long column = index * long(grid.block_columns);
  long matrix = 0;
  if (index >= grid.blocks_across) {
    const long band = index / grid.blocks_across;
    matrix = band / grid.blocks_down;
    row = (band - matrix * grid.blocks_down) * long(grid.block_rows);
    column = (index - band * grid.blocks_across) * long(grid.block_columns);
  }
  const uint rows = uint(metal::min(grid.rows - row, long(grid.block_rows)));
  const uint columns = uint(metal::min(grid.columns - column, long(grid.block_columns)));
  const uint packets_in_row = (columns + kPacketLength - 1) / kPacketLength;
  return {(matrix * grid.rows + row) * grid.columns + column, index, columns, packets_in_row,
          rows * packets_in_row};
}

struct Span {
  long position;
  uint count;
};

PLANISH_INLINE Span span_of(constant BlockArguments& grid, Block block, uint packet) {
  if (kRowBlock > 0) return {block.first + long(packet * kPacketLength), kPacketLength};
  const uint row = grid.block_rows == 1 ? 0 : packet / block.packets_in_row;
  const uint column = (packet - row * block.packets_in_row) * kPacketLength;
  return {block.first + long(row) * grid.columns + long(column), block.columns - column};
}

PLANISH_INLINE PacketShape shape_of(uint type) {
  return {width_of(type), kPacketLength,
          width_of(type) * kPacketLength >= 8 ? Access::vector : Access::strided};
}

// Whether member + turn * kTeam is one of the block's packets. Where every member has as many, a
// loop on this unrolls.
PLANISH_INLINE bool has_turn(Block block, uint member, uint turn) {
  return (kRowBlock > 0 ? 0 : member) + turn * kTeam < block.packets;
}
