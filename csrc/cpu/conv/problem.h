// A convolution as its planner sees it: sizes and layouts, with no data.
#pragma once

#include "core/conv.h"

namespace planish::cpu::conv {

using planish::conv::Part;
using planish::conv::Shape;

struct Operand {
  int64_t frames;
  int64_t frame_stride;  // 0 for any that shuffles cannot gather
  bool has_channels_fastest;
};

// Vectors are gathered by shuffles from values at most this far apart.
inline constexpr int64_t kMostShuffledStride = 4;

// Scratch may always take this much on each thread.
inline constexpr double kFreeScratchBytes = 1 << 20;

struct Problem {
  Shape shape;
  int64_t batch;
  Operand x;
  Operand y;
  int64_t first_phase;         // of y, within the stride of a transposed convolution
  int64_t value_bytes;         // of the sums
  int64_t other_weight_bytes;  // that are read between one call and the next
  bool is_reused;
  bool has_matrix_unit;
  bool has_amx;  // and the operands are bfloat16
  ConvAlgorithm algorithm;

  double operand_bytes() const {
    const double each_group = static_cast<double>(shape.inputs) * x.frames +
                              static_cast<double>(shape.outputs) * y.frames;
    return each_group * shape.groups * batch * value_bytes;
  }

  // What the tiles of each thread may take. Together they stay within the size of the operands, or
  // a third of the packed weights that a layer keeps anyway.
  double tile_scratch_bytes(double packed_bytes, int64_t threads) const {
    const double all = std::max(operand_bytes(), is_reused ? packed_bytes / 3 : 0);
    return std::max(all / threads, kFreeScratchBytes);
  }
};

}  // namespace planish::cpu::conv
