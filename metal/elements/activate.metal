// y = activation(x), in float32 whatever x and y are stored as. kOperation is the ActivationCode.
// Threads take packets as in elements/map.h, with the gains as a third input.
#include <metal_stdlib>

#include "common/activations.h"
#include "elements/activate_arguments.h"
#include "elements/cast.h"
#include "elements/map.h"

using namespace planish;

kernel void activate_packets(device uchar* y [[buffer(0)]], device const uchar* x [[buffer(1)]],
                             device const uchar* table [[buffer(2)]],
                             constant LoopNest& nest [[buffer(3)]],
                             constant ActivateArguments& args [[buffer(4)]],
                             uint group [[threadgroup_position_in_grid]],
                             uint member [[thread_position_in_threadgroup]]) {
  const PacketShape y_shape = packet_shape(kOutputType, kOutputAccess);
  const PacketShape x_shape = packet_shape(kFirstType, kFirstAccess);
  const PacketShape table_shape = packet_shape(kSecondType, kSecondAccess);
  Packet packets[kMostPacketsPerThread];
  Location places[kMostPacketsPerThread];
  uint counts[kMostPacketsPerThread];

  PLANISH_UNROLL
  for (uint item = 0; item < kPacketsPerThread; ++item) {
    const uint index = packet_index(nest, group, member, item);
    places[item] = locate(nest, kRank, index);
    counts[item] = index < nest.count ? nest.columns - places[item].column * kPacketLength : 0;
    packets[item] = load_input(x, nest, 1, places[item], counts[item], x_shape);
  }

  PLANISH_UNROLL
  for (uint item = 0; item < kPacketsPerThread; ++item) {
    if (counts[item] == 0) return;
    const Location place = places[item];
    const Packet alphas = load_input(table, nest, 2, place, counts[item], table_shape);
    const Packet gains = table_shape.access == Access::number
                             ? Packet{{as_type<uint>(args.gain), 0, 0, 0}}
                             : load_packet(table, place.positions[2] + args.gains_distance,
                                           nest.column_strides[2], counts[item], table_shape);
    Packet results = {};
    PLANISH_UNROLL
    for (uint index = 0; index < kPacketLength; ++index) {
      const ActivationParameters<float> parameters = {
          as_type<float>(element_of(alphas, index, table_shape).low),
          as_type<float>(element_of(gains, index, table_shape).low)};
      const float value = read_operand(element_of(packets[item], index, x_shape), kFirstType);
      results.set(index, y_shape.bits,
                  write_result(activate(kOperation, value, parameters), kOutputType));
    }
    store_packet(y, place.positions[0], nest.column_strides[0], counts[item], y_shape, results);
  }
}
