#include "cpu/elements/tiling.h"

#include <bit>

#include "core/arithmetic.h"

namespace planish::cpu {
namespace {

// Under these many elements, a plane is too small to be a tile, and rows from several are listed.
constexpr int64_t kSmallestTransposedPlane = 128;
constexpr int64_t kSmallestPlane = 512;

// Takes the lowest digit off `index`.
int64_t next_digit(int64_t& index, int64_t base) {
  if (index < base) return std::exchange(index, 0);
  const int64_t digit = index % base;
  index /= base;
  return digit;
}

}  // namespace

Tiling::Tiling(const Loop<kOperands>& loop, const Tiles& planes) : loop_(loop), origins_(planes) {
  const int last = loop.shape.size() - 1;
  const int64_t columns = loop.shape[last];
  const int widest = std::max({planes[0].bits, planes[1].bits, planes[2].bits});
  const int64_t capacity = kTileBytes / unpacked_bytes(widest);

  const int transposed = loop.transposed_axis();
  is_transposed_ = transposed >= 0 && loop.shape[transposed] * columns >= kSmallestTransposedPlane;
  step_axis_ = row_axis_ = is_transposed_ ? transposed : last - 1;
  int64_t most_columns = capacity;
  int64_t most_rows = capacity;
  if (is_transposed_) {
    const int64_t side = int64_t{1} << std::bit_width(static_cast<uint64_t>(capacity)) / 2;
    most_columns = std::max(side, capacity / loop.shape[transposed] & -side);
  } else if (last >= 2 && loop.shape[row_axis_] * columns < kSmallestPlane) {
    list_rows(std::min(kMaxListedRows, capacity / columns));
    if (step_axis_ != row_axis_) most_rows = kMaxListedRows;
  }
  columns_ = cut(columns, most_columns, &planes[0]);
  if (row_axis_ < 0) return;

  most_rows = std::min(most_rows, capacity / columns_.piece);
  const Tile& input = planes[loop.strides[1][step_axis_] == 1 ? 1 : 2];
  steps_ =
      cut(loop.shape[step_axis_], most_rows / rows_per_step_, is_transposed_ ? &input : nullptr);
  for (size_t operand = 0; operand < kOperands; ++operand)
    origins_[operand].row_stride = loop.strides[operand][row_axis_];
  for (int axis = 0; axis < last; ++axis) {
    if (axis < step_axis_ || axis > row_axis_) planes_ *= loop.shape[axis];
  }
}

// numpy's arrays start 16 bytes into a cache line. A transpose takes twice as long when its vectors
// straddle lines, so pieces of a long axis start where those of `to_align` do.
Tiling::Cut Tiling::cut(int64_t length, int64_t piece, const Tile* to_align) {
  if (length <= piece) return {length, length};
  int64_t skew = 0;
  if (to_align != nullptr && to_align->bits >= 8 && length >= 4 * piece) {
    const auto into_line =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(to_align->start()) % 64);
    skew = into_line / (to_align->bits / 8) % piece;
  }
  return {length, piece, skew, ceil_div(length + skew, piece)};
}

// Takes whole axes into the rows while at least two steps of the next one still fit.
void Tiling::list_rows(int64_t most_rows) {
  while (step_axis_ > 0 && 2 * rows_per_step_ * loop_.shape[step_axis_] <= most_rows)
    rows_per_step_ *= loop_.shape[step_axis_--];

  for (size_t operand = 0; operand < kOperands; ++operand) {
    const Dims& strides = loop_.strides[operand];
    bool is_even = true;
    for (int axis = row_axis_; axis > step_axis_; --axis)
      is_even = is_even && strides[axis - 1] == strides[axis] * loop_.shape[axis];
    if (is_even) continue;

    int64_t* offsets = row_offsets_[operand];
    origins_[operand].row_offsets = offsets;
    offsets[0] = 0;
    int64_t listed = 1;
    for (int axis = row_axis_; axis >= step_axis_; --axis) {
      const int64_t end = std::min(listed * loop_.shape[axis], most_rows);
      for (int64_t row = listed; row < end; ++row)
        offsets[row] = offsets[row - listed] + strides[axis];
      listed = end;
    }
  }
}

Tiles Tiling::at(int64_t index) const {
  Tiles tiles = origins_;
  const auto move = [&](int axis, int64_t steps) {
    for (size_t operand = 0; operand < kOperands; ++operand)
      tiles[operand].first += steps * loop_.strides[operand][axis];
  };
  const int last = loop_.shape.size() - 1;
  const int64_t across = next_digit(index, columns_.count);
  const int64_t down = next_digit(index, steps_.count);
  move(last, columns_.begin(across));
  if (down > 0) move(step_axis_, steps_.begin(down));
  for (int axis = last - 1; index > 0; --axis) {
    if (axis < step_axis_ || axis > row_axis_) move(axis, next_digit(index, loop_.shape[axis]));
  }
  for (Tile& tile : tiles) {
    tile.rows = (steps_.end(down) - steps_.begin(down)) * rows_per_step_;
    tile.columns = columns_.end(across) - columns_.begin(across);
  }
  return tiles;
}

}  // namespace planish::cpu
