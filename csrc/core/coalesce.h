// Reduces a loop over several operands to the fewest axes.
#pragma once

#include <array>
#include <cstdlib>
#include <utility>

#include "planish/layout.h"

namespace planish {

// A loop nest over operands of one shape, outermost axis first.
template <size_t Operands>
struct Loop {
  using Offsets = std::array<int64_t, Operands>;

  Dims shape;
  std::array<Dims, Operands> strides;

  int64_t size() const {
    int64_t count = 1;
    for (const int64_t length : shape) count *= length;
    return count;
  }

  // Where each operand's element lies at step `index` of the loop, from its first element.
  Offsets offsets_at(int64_t index) const {
    Offsets offsets{};
    for (int axis = shape.size() - 1; axis >= 0 && index > 0; --axis) {
      const int64_t position = axis == 0 ? index : index % shape[axis];
      index = axis == 0 ? 0 : index / shape[axis];
      for (size_t operand = 0; operand < Operands; ++operand) {
        offsets[operand] += position * strides[operand][axis];
      }
    }
    return offsets;
  }

  // The axis on which some later operand is denser than on the innermost, or -1.
  int transposed_axis() const {
    const int last = shape.size() - 1;
    for (size_t operand = 1; operand < Operands; ++operand) {
      int densest = last;
      for (int axis = 0; axis < last; ++axis) {
        const int64_t stride = std::abs(strides[operand][axis]);
        if (stride != 0 && stride < std::abs(strides[operand][densest])) densest = axis;
      }
      if (densest != last) return densest;
    }
    return -1;
  }
};

// Drops axes of length 1, puts the first operand's smallest stride innermost, and merges
// neighbours that every operand steps through evenly. The loop has at least one axis.
template <size_t Operands>
Loop<Operands> coalesce(const Dims& shape, const std::array<const Dims*, Operands>& strides) {
  const Dims& leading = *strides[0];
  int order[kMaxRank];
  int count = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    int place = count++;
    for (; place > 0 && std::abs(leading[order[place - 1]]) < std::abs(leading[axis]); --place) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }

  Loop<Operands> loop;
  for (int place = 0; place < count; ++place) {
    const int axis = order[place];
    bool merges = place > 0;
    for (size_t operand = 0; merges && operand < Operands; ++operand) {
      merges = loop.strides[operand].back() == (*strides[operand])[axis] * shape[axis];
    }
    if (!merges) {
      loop.shape.push_back(1);
      for (Dims& operand_strides : loop.strides) operand_strides.push_back(0);
    }
    loop.shape.back() *= shape[axis];
    for (size_t operand = 0; operand < Operands; ++operand) {
      loop.strides[operand].back() = (*strides[operand])[axis];
    }
  }
  if (count == 0) {
    loop.shape.push_back(1);
    for (Dims& operand_strides : loop.strides) operand_strides.push_back(1);
  }
  return loop;
}

}  // namespace planish
