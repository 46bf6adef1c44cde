// The function constants of the kernels that follow a LoopNest.
#pragma once

#include "elements/packets.h"

constant uint kThreads [[function_constant(0)]];
constant uint kRank [[function_constant(1)]];
constant uint kPacketLength [[function_constant(2)]];
constant uint kOutputType [[function_constant(3)]];
constant uint kOutputAccess [[function_constant(4)]];
constant uint kFirstType [[function_constant(5)]];
constant uint kFirstAccess [[function_constant(6)]];
constant uint kSecondType [[function_constant(7)]];
constant uint kSecondAccess [[function_constant(8)]];
// For a cast, whether it saturates; for math, the MathOperation.
constant uint kOperation [[function_constant(9)]];
constant uint kPacketsPerThread [[function_constant(10)]];

PLANISH_INLINE planish::PacketShape packet_shape(uint type, uint access) {
  return {planish::width_of(type), kPacketLength, planish::Access(access)};
}
