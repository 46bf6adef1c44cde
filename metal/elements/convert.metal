// output = input.astype(kOutputType), for any strides. A copy is a cast between equal types.
#include <metal_stdlib>

#include "elements/cast.h"
#include "elements/map.h"

using namespace planish;

struct Cast {
  static bool is_binary() { return false; }
  PLANISH_INLINE Code apply(Code code, Code) const {
    return cast_element(code, kFirstType, kOutputType, kOperation != 0);
  }
};

kernel void convert_packets(device uchar* output [[buffer(0)]],
                            device const uchar* input [[buffer(1)]],
                            constant LoopNest& nest [[buffer(2)]],
                            uint group [[threadgroup_position_in_grid]],
                            uint member [[thread_position_in_threadgroup]]) {
  map_packets(output, input, input, nest, group, member, Cast{});
}

struct LookUp {
  threadgroup const uint* table;

  static bool is_binary() { return false; }
  PLANISH_INLINE Code apply(Code code, Code) const { return {table[code.low], 0}; }
};

// Memory delivers elements of a byte or less faster than a GPU can decode and encode them, so a
// group casts each possible code once and looks the rest up. Results have at most 32 bits.
kernel void convert_by_table(device uchar* output [[buffer(0)]],
                             device const uchar* input [[buffer(1)]],
                             constant LoopNest& nest [[buffer(2)]],
                             uint group [[threadgroup_position_in_grid]],
                             uint member [[thread_position_in_threadgroup]]) {
  threadgroup uint table[256];
  for (uint code = member; code <= low_mask(width_of(kFirstType)); code += kThreads) {
    table[code] = Cast{}.apply({code, 0}, Code{}).low;
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  map_packets(output, input, input, nest, group, member, LookUp{table});
}

// A group reads a square tile along the input's dense axis, and writes it along the output's. A
// side of 64 gives each row of even one-byte elements two whole 32-byte sectors. The tile's lines
// are one word longer than that, so that a column's words lie in different banks; 64-bit elements
// keep their high words in the lower half of a tile with half the side.
kernel void convert_transposed(device uchar* output [[buffer(0)]],
                               device const uchar* input [[buffer(1)]],
                               constant LoopNest& nest [[buffer(2)]],
                               uint group [[threadgroup_position_in_grid]],
                               uint member [[thread_position_in_threadgroup]]) {
  threadgroup uint tile[kTileSide][kTileSide + 1];
  const PacketShape input_shape = packet_shape(kFirstType, kFirstAccess);
  const PacketShape output_shape = packet_shape(kOutputType, kOutputAccess);
  const bool is_wide = output_shape.bits == 64;
  const uint side = is_wide ? kTileSide / 2 : kTileSide;
  const uint packets_in_line = side / kPacketLength;
  const Location location = locate(nest, kRank, group);
  const uint rows = metal::min(nest.rows - location.row * side, side);
  const uint columns = metal::min(nest.columns - location.column * side, side);

  const uint first_line = member / packets_in_line;
  const uint along = member % packets_in_line * kPacketLength;
  const uint lines_at_once = kThreads / packets_in_line;
  const long source = location.positions[1] + long(along) * nest.row_strides[1];
  const long destination = location.positions[0] + long(along) * nest.column_strides[0];

  for (uint start = 0; start < side; start += kPacketsPerThread * lines_at_once) {
    Packet packets[kMostPacketsPerThread];
    PLANISH_UNROLL
    for (uint item = 0; item < kPacketsPerThread; ++item) {
      const uint column = start + item * lines_at_once + first_line;
      const uint count = column < columns && along < rows ? rows - along : 0;
      packets[item] = load_packet(input, source + long(column) * nest.column_strides[1],
                                  nest.row_strides[1], count, input_shape);
    }
    PLANISH_UNROLL
    for (uint item = 0; item < kPacketsPerThread; ++item) {
      const uint column = start + item * lines_at_once + first_line;
      PLANISH_UNROLL
      for (uint index = 0; index < kPacketLength; ++index) {
        const Code code = Cast{}.apply(packets[item].get(index, input_shape.bits), Code{});
        tile[along + index][column] = code.low;
        if (is_wide) tile[side + along + index][column] = code.high;
      }
    }
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);

  if (along >= columns) return;
  for (uint row = first_line; row < rows; row += lines_at_once) {
    Packet packet = {};
    PLANISH_UNROLL
    for (uint index = 0; index < kPacketLength; ++index) {
      packet.set(index, output_shape.bits,
                 {tile[row][along + index], is_wide ? tile[side + row][along + index] : 0});
    }
    store_packet(output, destination + long(row) * nest.row_strides[0], nest.column_strides[0],
                 columns - along, output_shape, packet);
  }
}
