// The sums of `Frames` frames by 32 columns, which one SIMD-group keeps in float32.
//
// Both factors are dense rows of 16 values: a row for each frame, and a row for each column. All
// lanes make each call together. A driver's library may define a quicker form of this type.
#pragma once

#include <metal_stdlib>

#include "conv/arguments.h"

#ifndef PLANISH_HAS_TILE_PRODUCT

namespace planish {

template <class T, int Frames>
struct TileProduct {
  // Loaded apart from their use, so that a kernel can ask for the next ones early.
  struct Weights {
    metal::simdgroup_matrix<T, 8, 8> blocks[kTileDepth / 8][kTileColumns / 8];
  };

  static PLANISH_INLINE Weights load_weights(device const T* rows) {
    Weights weights;
    PLANISH_UNROLL
    for (int k = 0; k < kTileDepth / 8; ++k) {
      PLANISH_UNROLL
      for (int j = 0; j < kTileColumns / 8; ++j) {
        metal::simdgroup_load(weights.blocks[k][j], rows + 8 * (j * kTileDepth + k), kTileDepth,
                              ulong2(0, 0), true);
      }
    }
    return weights;
  }

  PLANISH_INLINE void clear() thread {
    PLANISH_UNROLL
    for (int i = 0; i < Frames / 8; ++i) {
      PLANISH_UNROLL
      for (int j = 0; j < kTileColumns / 8; ++j) {
        sums[i][j] = metal::make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
      }
    }
  }

  // If `mends_nans`, the caller lets an infinity give NaN, which is quicker on some GPUs.
  PLANISH_INLINE void add(threadgroup const T* rows, thread const Weights& weights,
                          bool mends_nans = false) thread {
    PLANISH_UNROLL
    for (int k = 0; k < kTileDepth / 8; ++k) {
      PLANISH_UNROLL
      for (int i = 0; i < Frames / 8; ++i) {
        metal::simdgroup_matrix<T, 8, 8> frames;
        metal::simdgroup_load(frames, rows + 8 * (i * kTileDepth + k), kTileDepth);
        PLANISH_UNROLL
        for (int j = 0; j < kTileColumns / 8; ++j) {
          metal::simdgroup_multiply_accumulate(sums[i][j], frames, weights.blocks[k][j],
                                               sums[i][j]);
        }
      }
    }
  }

  // Writes one block of 16 frames by 8 columns, with `pitch` values from frame to frame.
  PLANISH_INLINE void store(int frame_block, int column_block, threadgroup float* place,
                            uint pitch) const thread {
    metal::simdgroup_store(sums[2 * frame_block][column_block], place, pitch);
    metal::simdgroup_store(sums[2 * frame_block + 1][column_block], place + 8 * pitch, pitch);
  }

  metal::simdgroup_matrix<float, 8, 8> sums[Frames / 8][kTileColumns / 8];
};

}  // namespace planish

#endif
