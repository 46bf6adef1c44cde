// The one strided loop under copy, cast and math: output[i] = function(first[i], second[i]).
//
// A thread takes kPacketsPerThread packets, a group's width apart so that neighbouring threads
// touch neighbouring memory. It loads them all before it stores any, to keep many loads in flight.
#pragma once

#include "elements/map_constants.h"

namespace planish {

PLANISH_INLINE Packet load_input(device const uchar* base, constant LoopNest& nest, uint operand,
                                 Location location, uint count, PacketShape shape) {
  if (shape.access == Access::number) return {{nest.numbers[operand], 0, 0, 0}};
  return load_packet(base, location.positions[operand], nest.column_strides[operand], count, shape);
}

PLANISH_INLINE Code element_of(Packet packet, uint index, PacketShape shape) {
  return packet.get(shape.access == Access::number ? 0 : index, shape.bits);
}

// Where a group is given fewer packets than that, the later ones lie past the end.
PLANISH_INLINE uint packet_index(constant LoopNest& nest, uint group, uint member, uint item) {
  return group * nest.in_group + member + item * nest.packet_step;
}

// `Function` has apply(Code, Code), and says by is_binary() whether it looks at the second.
template <class Function>
PLANISH_INLINE void map_packets(device uchar* output, device const uchar* first,
                                device const uchar* second, constant LoopNest& nest, uint group,
                                uint member, Function function) {
  const PacketShape output_shape = packet_shape(kOutputType, kOutputAccess);
  const PacketShape first_shape = packet_shape(kFirstType, kFirstAccess);
  const PacketShape second_shape = packet_shape(kSecondType, kSecondAccess);
  Packet first_packets[kMostPacketsPerThread];
  Packet second_packets[kMostPacketsPerThread];
  long positions[kMostPacketsPerThread];
  uint counts[kMostPacketsPerThread];

  PLANISH_UNROLL
  for (uint item = 0; item < kPacketsPerThread; ++item) {
    const uint index = packet_index(nest, group, member, item);
    const Location location = locate(nest, kRank, index);
    const uint count = index < nest.count ? nest.columns - location.column * kPacketLength : 0;
    positions[item] = location.positions[0];
    counts[item] = count;
    first_packets[item] = load_input(first, nest, 1, location, count, first_shape);
    second_packets[item] = Function::is_binary()
                               ? load_input(second, nest, 2, location, count, second_shape)
                               : Packet{};
  }

  PLANISH_UNROLL
  for (uint item = 0; item < kPacketsPerThread; ++item) {
    if (counts[item] == 0) return;
    Packet results = {};
    PLANISH_UNROLL
    for (uint index = 0; index < kPacketLength; ++index) {
      const Code result = function.apply(element_of(first_packets[item], index, first_shape),
                                         element_of(second_packets[item], index, second_shape));
      results.set(index, output_shape.bits, result);
    }
    store_packet(output, positions[item], nest.column_strides[0], counts[item], output_shape,
                 results);
  }
}

}  // namespace planish
