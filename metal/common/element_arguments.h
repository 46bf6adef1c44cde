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

// How a thread reaches its run of neighbouring elements in one operand.
enum class Access : uint32_t {
  whole,     // dense and aligned: one load or store
  strided,   // one by one
  repeated,  // an input whose run is one element
  number,    // an input that is one float32, in the Walk
};

enum : uint32_t {
  kWalkAxes = 12,
  kWalkOperands = 3,  // the output, then the inputs
  kRunBits = 128,     // the widest load
  kMostRunsPerThread = 4,
  kTileSide = 64,  // halved for 64-bit elements
};

// index / length is (mulhi(index, multiplier) + index) >> shift, for an index under 2^31. Strides
// wrap around, since no element lies 2^31 or more from its operand's offset.
struct WalkAxis {
  uint32_t strides[kWalkOperands];
  uint32_t length;
  uint32_t multiplier;
  uint32_t shift;
};

// A loop nest over runs or tiles, innermost axis first. Positions count elements.
struct Walk {
  int64_t offsets[kWalkOperands];
  int64_t column_strides[kWalkOperands];  // between the elements of a run
  int64_t row_strides[kWalkOperands];     // between the rows of a tile
  uint32_t numbers[kWalkOperands];        // the bits of each operand with Access::number
  uint32_t count;
  uint32_t columns;
  uint32_t rows;
  WalkAxis axes[kWalkAxes];
};

}  // namespace planish
