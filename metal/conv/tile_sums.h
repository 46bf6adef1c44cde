// A TileProduct that also serves very long sums, whose rounding error would grow with their length.
// Those are made in short pieces, and each lane adds up the pieces of one column.
#pragma once

#include "conv/operands.h"
#include "conv/tile_product.h"

namespace planish {

constant constexpr uint kAcrossPitch = kTileColumns + 1;  // of a strip of 16 frames by all columns

template <class T, int Frames>
struct TileSums {
  TileProduct<T, Frames> product;
  RunningSum totals[Frames];

  PLANISH_INLINE void clear() thread {
    product.clear();
    PLANISH_UNROLL
    for (int frame = 0; frame < Frames; ++frame) totals[frame] = {0, 0};
  }

  PLANISH_INLINE void end_piece(threadgroup float* strip, uint lane) thread {
    PLANISH_UNROLL
    for (int i = 0; i < Frames / 16; ++i) {
      PLANISH_UNROLL
      for (int j = 0; j < kTileColumns / 8; ++j) product.store(i, j, strip + 8 * j, kAcrossPitch);
      metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
      PLANISH_UNROLL
      for (int row = 0; row < 16; ++row) totals[16 * i + row].add(strip[row * kAcrossPitch + lane]);
      metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
    }
    product.clear();
  }

  // As TileProduct::store.
  PLANISH_INLINE void store(int frame_block, int column_block, threadgroup float* place, uint pitch,
                            uint lane) const thread {
    if (!has(kIsLongSum)) return product.store(frame_block, column_block, place, pitch);
    PLANISH_UNROLL
    for (int row = 0; row < 16; ++row) {
      const float total = totals[16 * frame_block + row].total;
      if (int(lane / 8) == column_block) place[row * pitch + lane % 8] = total;
    }
  }
};

}  // namespace planish
