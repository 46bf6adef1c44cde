// What the shaders in metal/elements are told by their planners.
#pragma once

#include "common/portable.h"

namespace planish {

// A dtype reaches a shader as one function constant: its family, and its width in bits.
enum class Family : uint32_t {
  float32,
  float16,
  bfloat16,
  e4m3,
  e5m2,
  e2m1,
  signed_integer,
  unsigned_integer,
  boolean,
  complex,
};

constexpr uint32_t element_type(Family family, uint32_t bits) {
  return uint32_t(family) << 8 | bits;
}
constexpr Family family_of(uint32_t type) { return Family(type >> 8); }
constexpr uint32_t width_of(uint32_t type) { return type & 0xff; }

// How a thread reaches its packet, a few neighbouring elements, in one operand.
enum class Access : uint32_t {
  vector,    // dense and aligned: one load or store
  strided,   // one by one
  repeated,  // an input whose packet is one element
  number,    // an input that is one float32, in the LoopNest
};

enum : uint32_t {
  kNestAxes = 12,
  kMapOperands = 3,   // the output, then the inputs
  kPacketBits = 128,  // the widest load
  kMostPacketsPerThread = 4,
  kTileSide = 64,  // halved for 64-bit elements
};

// Division by multiplication: index / length is (mulhi(index, multiplier) + index) >> shift, for an
// index under 2^31. Strides wrap around, since no element lies 2^31 or more from its operand's
// offset.
struct NestAxis {
  uint32_t strides[kMapOperands];
  uint32_t length;
  uint32_t multiplier;
  uint32_t shift;
};

// A loop nest over packets or tiles, innermost axis first. Positions count elements.
struct LoopNest {
  int64_t offsets[kMapOperands];
  int64_t column_strides[kMapOperands];  // between the elements of a packet
  int64_t row_strides[kMapOperands];     // between the rows of a tile
  uint32_t numbers[kMapOperands];        // the bits of each operand with Access::number
  uint32_t count;
  uint32_t columns;
  uint32_t rows;
  uint32_t in_group;     // packets
  uint32_t packet_step;  // from one of a thread's to the next
  NestAxis axes[kNestAxes];
};

}  // namespace planish
