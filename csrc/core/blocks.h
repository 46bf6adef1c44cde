// Block-scaled formats: how blocks lie in a dense array, and how they are stored.
#pragma once

#include "common/block_records.h"
#include "common/block_scales.h"
#include "core/arithmetic.h"
#include "planish/array.h"

namespace planish {

// A stack of matrices, each cut into blocks that may be ragged at its far edges. Scales lie in the
// same order, one for each block.
struct BlockGrid {
  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t block_rows;
  int64_t block_columns;

  int64_t blocks_down() const { return ceil_div(rows, block_rows); }
  int64_t blocks_across() const { return ceil_div(columns, block_columns); }
  int64_t blocks() const { return matrices * blocks_down() * blocks_across(); }
};

// Records and the rules of other libraries take one row of whole blocks of 16, 32 or 64 values.
struct BlockFormat {
  ScaleRule rule;
  DType codes;
  DType scales;
  Record record = Record::none;
  BlockPass pass = BlockPass::both;
};

// Dense arrays. One that a format lacks repeats another: records are all in `codes`, as bytes.
struct BlockParts {
  const Array& codes;
  const Array& scales;
  const Array& biases;
};

ScaleLimits limits_of(const BlockFormat& format);

}  // namespace planish
