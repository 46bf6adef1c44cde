// Moves a tile of elements between its strided place in an array and rows that are dense.
#pragma once

#include <cstddef>
#include <cstdint>

namespace planish::cpu {

// Element (row, column) lies at first + row_offset(row) + column * column_stride, in elements from
// `base`.
struct Tile {
  std::byte* base;
  int64_t first;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  const int64_t* row_offsets;  // replaces row_stride, unless it is null
  int bits;

  int64_t row_offset(int64_t row) const {
    return row_offsets != nullptr ? row_offsets[row] : row * row_stride;
  }

  // These are for elements of a byte or more.
  std::byte* start() const { return base + first * (bits / 8); }
  bool has_dense_rows() const {
    return bits >= 8 && (column_stride == 1 || columns == 1) && row_offsets == nullptr;
  }
  bool is_dense() const { return has_dense_rows() && (rows == 1 || row_stride == columns); }
};

// The most that a tile takes as dense rows: half of a small L1 cache.
inline constexpr int64_t kTileBytes = 16 << 10;

// In the dense rows, which are `pitch` elements apart, packed types lie one to a byte.
struct MoveKernels {
  void (*gather)(const Tile& source, std::byte* rows, int64_t pitch);

  // Other threads may be writing other elements in the same bytes.
  void (*scatter)(std::byte* rows, const Tile& destination);

  // The same holds here. Both tiles have one packed type, and a column stride of 1.
  void (*copy_packed)(const Tile& source, const Tile& destination);
};

}  // namespace planish::cpu
