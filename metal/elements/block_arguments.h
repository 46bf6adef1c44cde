// What the shaders of block-scaled formats are told by their planner.
#pragma once

#include "common/block_scales.h"

namespace planish {

enum : uint32_t {
  kMostBlockThreads = 256,
  // Of the records that one group writes: a team is at least two threads.
  kMostRecordBytes = kMostBlockThreads / 2 * 34,
};

// A stack of matrices, cut into blocks. Offsets are in elements.
struct BlockArguments {
  int64_t values_offset;
  int64_t codes_offset;
  int64_t scales_offset;
  int64_t biases_offset;
  int64_t rows;
  int64_t columns;
  int64_t first_block;  // of this dispatch
  int64_t blocks_down;
  int64_t blocks_across;
  uint32_t block_count;  // in this dispatch
  uint32_t block_rows;
  uint32_t block_columns;
  ScaleLimits limits;
  uint32_t padding;
};

}  // namespace planish
