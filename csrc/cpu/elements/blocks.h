// The SIMD steps of block-scaled formats. Each works on one run of values, in the L1 cache.
#pragma once

#include "core/blocks.h"

namespace planish::cpu {

// The most values in a run: enough to repay the calls, and few enough that 128 runs of float32,
// one above the other, stay in L2.
inline constexpr int64_t kRunValues = 1024;

// Steps go on to a multiple of this many blocks, and of kCastUnroll values.
inline constexpr int64_t kBlockGranule = 16;

// One number for each value or block of a run.
template <class Real>
struct alignas(64) Line {
  Real values[kRunValues + 64 / sizeof(Real)];

  std::byte* bytes() { return reinterpret_cast<std::byte*>(values); }
};

// Value i of a run has number i >> shift. A shift is 0, or at least 4.
struct RunScales {
  const float* factors;
  const float* biases;
  int shift;
};

// Codes lie one to a byte.
struct BlockKernels {
  // The Extremes of blocks of 16, 32 or 64 values.
  void (*measure)(ScaleRule rule, const float* values, int64_t blocks, int64_t block, float* lows,
                  float* highs);

  // Replaces `lows` by the biases and `highs` by the factors.
  void (*choose)(ScaleRule rule, const ScaleLimits& limits, int64_t blocks, float* lows,
                 float* highs, float* scales);

  void (*encode)(ScaleRule rule, DType dtype, const float* values, int64_t count,
                 const RunScales& scales, uint8_t* codes);
  void (*decode)(ScaleRule rule, DType dtype, const uint8_t* codes, int64_t count,
                 const RunScales& scales, float* values);

  // These two touch exactly `count` records. `scales` has the records' own type.
  void (*pack)(Record record, const uint8_t* codes, const std::byte* scales, int64_t count,
               uint8_t* records);
  // Integer codes come out as int8.
  void (*unpack)(Record record, const uint8_t* records, int64_t count, uint8_t* codes,
                 float* scales, float* biases);
};

}  // namespace planish::cpu
