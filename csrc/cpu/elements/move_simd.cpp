// gather:  rows[r * pitch + c] = tile[r, c]
// scatter: tile[r, c] = rows[r * columns + c]
//
// Elements move as integers of their width, by whichever loop suits the tile's strides.
#include <algorithm>

#include "cpu/elements/move.h"
#include "cpu/elements/packing.h"
#include "cpu/elements/transposes.h"

namespace planish::cpu::PLANISH_ISA {
namespace {

// Under this many elements, a row does not repay the start of a loop.
constexpr int64_t kShortRow = 8;

// Both strides count elements.
template <class Word>
PLANISH_INLINE void move_strided(const std::byte* source, int64_t source_stride,
                                 std::byte* destination, int64_t destination_stride,
                                 int64_t count) {
  constexpr int64_t width = sizeof(Word);
#pragma GCC unroll 4
  for (int64_t index = 0; index < count; ++index) {
    // Keeps the vectoriser out, whose inserts and extracts are slower than plain moves.
    asm("" : "+r"(source));
    store(destination, load<Word>(source));
    source += source_stride * width;
    destination += destination_stride * width;
  }
}

// Rows of at least `Piece` bytes, as moves of that size of which the last may overlap the one
// before. Only the longest piece is ever repeated.
template <int Piece>
void copy_short_rows(const Tile tile, std::byte* __restrict rows, int64_t pitch, bool gathers) {
  const int64_t width = tile.bits / 8;
  const int64_t last = tile.columns * width - Piece;
  std::byte* start = tile.start();
  for (int64_t row = 0; row < tile.rows; ++row) {
    std::byte* strided = start + tile.row_offset(row) * width;
    std::byte* dense = rows + row * pitch * width;
    const std::byte* from = gathers ? strided : dense;
    std::byte* to = gathers ? dense : strided;
    std::memcpy(to, from, Piece);
    for (int64_t at = Piece; Piece == 32 && at < last; at += Piece) {
      asm("" : "+r"(at));  // or the loop becomes a call of memcpy
      std::memcpy(to + at, from + at, Piece);
    }
    if (last > 0) std::memcpy(to + last, from + last, Piece);
  }
}

// To or from a tile with a column stride of 1.
void copy_rows(const Tile& tile, std::byte* rows, int64_t pitch, bool gathers) {
  const int64_t width = tile.bits / 8;
  const int64_t bytes = tile.columns * width;
  if (bytes < 2) return copy_short_rows<1>(tile, rows, pitch, gathers);
  if (bytes < 4) return copy_short_rows<2>(tile, rows, pitch, gathers);
  if (bytes < 8) return copy_short_rows<4>(tile, rows, pitch, gathers);
  if (bytes < 16) return copy_short_rows<8>(tile, rows, pitch, gathers);
  if (bytes < 32) return copy_short_rows<16>(tile, rows, pitch, gathers);
  if (bytes < 512) return copy_short_rows<32>(tile, rows, pitch, gathers);
  for (int64_t row = 0; row < tile.rows; ++row) {
    std::byte* strided = tile.start() + tile.row_offset(row) * width;
    std::byte* dense = rows + row * pitch * width;
    std::memcpy(gathers ? dense : strided, gathers ? strided : dense, bytes);
  }
}

// For the strides that the compiler turns into shuffles.
template <class Word, int Stride>
void gather_evenly(const Tile tile, std::byte* __restrict rows, int64_t pitch) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    const std::byte* from = tile.start() + tile.row_offset(row) * int64_t{sizeof(Word)};
    for (int64_t column = 0; column < tile.columns; ++column) {
      move<Word>(from, column * Stride, rows, row * pitch + column);
    }
  }
}

// For rows that each repeat one value, and are no longer than `Lanes`. All but the last few take
// one store, which spills into rows that are written later.
template <class Word, int Lanes>
void fill_short_rows(const Tile tile, std::byte* __restrict rows) {
  constexpr int64_t width = sizeof(Word);
  const auto from = [&, start = tile.start()](int64_t row) {
    return start + tile.row_offset(row) * width;
  };
  const int64_t pitch = tile.columns * width;
  int64_t row = 0;
#pragma GCC unroll 4
  for (; row < tile.rows - Lanes; ++row)
    store(rows + row * pitch, splat<Vec<Word, Lanes>>(load<Word>(from(row))));
  for (; row < tile.rows; ++row)
    move_strided<Word>(from(row), 0, rows + row * pitch, 1, tile.columns);
}

// Short rows go down each column in turn, so that the inner loop is the long one.
template <class Word>
void gather_singly(const Tile tile, std::byte* __restrict rows, int64_t pitch) {
  constexpr int64_t width = sizeof(Word);
  if (tile.columns >= kShortRow || tile.columns >= tile.rows) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      move_strided<Word>(tile.start() + tile.row_offset(row) * width, tile.column_stride,
                         rows + row * pitch * width, 1, tile.columns);
    }
    return;
  }
  for (int64_t column = 0; column < tile.columns; ++column) {
    const std::byte* from = tile.start() + column * tile.column_stride * width;
#pragma GCC unroll 4
    for (int64_t row = 0; row < tile.rows; ++row)
      move<Word>(from, tile.row_offset(row), rows, row * pitch + column);
  }
}

template <class Word>
void gather_words(const Tile& tile, std::byte* rows, int64_t pitch) {
  if (tile.column_stride == 0 && pitch == tile.columns) {
    if (tile.columns <= 4) return fill_short_rows<Word, 4>(tile, rows);
    if (tile.columns <= 8) return fill_short_rows<Word, 8>(tile, rows);
  }
  const bool has_dense_columns = tile.row_stride == 1 && tile.row_offsets == nullptr;
  if (has_dense_columns && tile.column_stride != 0 && gather_transposed<Word>(tile, rows, pitch))
    return;
  if (tile.columns < kShortRow) return gather_singly<Word>(tile, rows, pitch);
  switch (tile.column_stride) {
    case -1: return gather_evenly<Word, -1>(tile, rows, pitch);
    case 0: return gather_evenly<Word, 0>(tile, rows, pitch);
    case 2: return gather_evenly<Word, 2>(tile, rows, pitch);
    case 3: return gather_evenly<Word, 3>(tile, rows, pitch);
    default: return gather_singly<Word>(tile, rows, pitch);
  }
}

void gather(const Tile& tile, std::byte* rows, int64_t pitch);

// The positions from `first` up to `last`, counted from the tile's first element.
struct Span {
  int64_t first = 0;
  int64_t last = 1;
};

Span span_of(const Tile& tile) {
  Span span;
  const int64_t step = tile.row_offsets != nullptr ? 1 : std::max<int64_t>(tile.rows - 1, 1);
  for (int64_t row = 0; row < tile.rows; row += step) {
    span.first = std::min(span.first, tile.row_offset(row));
    span.last = std::max(span.last, tile.row_offset(row) + 1);
  }
  (tile.column_stride < 0 ? span.first : span.last) += (tile.columns - 1) * tile.column_stride;
  return span;
}

// Only a dense row unpacks quickly. So a tile that fills much of its span unpacks all of that, and
// a transposed one unpacks its columns, before moving as bytes.
template <int Bits>
void gather_packed(const Tile& tile, std::byte* rows, int64_t pitch) {
  constexpr int64_t kMostSpannedForEach = 3;
  const auto unpack = [&](int64_t offset, int64_t stride, int64_t count, std::byte* elements) {
    Packing<Bits>::unpack(reinterpret_cast<const uint8_t*>(tile.base), tile.first + offset, stride,
                          count, reinterpret_cast<uint8_t*>(elements));
  };
  alignas(64) std::byte unpacked[kMostSpannedForEach * kTileBytes];
  Tile bytes = tile;
  bytes.base = unpacked;
  bytes.bits = 8;

  const auto [first, last] = span_of(tile);
  const bool is_one_row = tile.rows == 1 && tile.column_stride == 1;
  if (!is_one_row && last - first <= kMostSpannedForEach * tile.rows * tile.columns) {
    unpack(first, 1, last - first, unpacked);
    bytes.first = -first;
  } else if (tile.row_stride == 1 && tile.row_offsets == nullptr && tile.rows > 1) {
    for (int64_t column = 0; column < tile.columns; ++column)
      unpack(column * tile.column_stride, 1, tile.rows, unpacked + column * tile.rows);
    bytes.first = 0;
    bytes.column_stride = tile.rows;
  } else {
    for (int64_t row = 0; row < tile.rows; ++row)
      unpack(tile.row_offset(row), tile.column_stride, tile.columns, rows + row * pitch);
    return;
  }
  gather(bytes, rows, pitch);
}

// Whether each of several rows goes on where the one before ends.
bool has_joined_rows(const Tile& tile) {
  return tile.rows > 1 && tile.row_offsets == nullptr &&
         tile.row_stride == tile.columns * tile.column_stride;
}

Tile as_one_row(const Tile& tile) {
  return {tile.base, tile.first,         1,       tile.rows * tile.columns,
          0,         tile.column_stride, nullptr, tile.bits};
}

void gather(const Tile& tile, std::byte* rows, int64_t pitch) {
  if (pitch == tile.columns && has_joined_rows(tile)) return gather(as_one_row(tile), rows, 0);
  if (tile.bits >= 8 && tile.column_stride == 1) return copy_rows(tile, rows, pitch, true);
  switch (tile.bits) {
    case 1: return gather_packed<1>(tile, rows, pitch);
    case 4: return gather_packed<4>(tile, rows, pitch);
    case 8: return gather_words<uint8_t>(tile, rows, pitch);
    case 16: return gather_words<uint16_t>(tile, rows, pitch);
    case 32: return gather_words<uint32_t>(tile, rows, pitch);
    case 64: return gather_words<uint64_t>(tile, rows, pitch);
    default: return gather_singly<Vec<uint64_t, 2>>(tile, rows, pitch);
  }
}

template <class Word>
void scatter_words(const std::byte* __restrict rows, const Tile tile) {
  constexpr int64_t width = sizeof(Word);
  for (int64_t row = 0; row < tile.rows; ++row) {
    move_strided<Word>(rows + row * tile.columns * width, 1,
                       tile.start() + tile.row_offset(row) * width, tile.column_stride,
                       tile.columns);
  }
}

template <int Bits>
void scatter_packed(const std::byte* rows, const Tile& tile) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    Packing<Bits>::pack(reinterpret_cast<const uint8_t*>(rows + row * tile.columns),
                        reinterpret_cast<uint8_t*>(tile.base), tile.first + tile.row_offset(row),
                        tile.column_stride, tile.columns);
  }
}

void scatter(std::byte* rows, const Tile& tile) {
  if (has_joined_rows(tile)) return scatter(rows, as_one_row(tile));
  if (tile.bits >= 8 && tile.column_stride == 1) return copy_rows(tile, rows, tile.columns, false);
  switch (tile.bits) {
    case 1: return scatter_packed<1>(rows, tile);
    case 4: return scatter_packed<4>(rows, tile);
    case 8: return scatter_words<uint8_t>(rows, tile);
    case 16: return scatter_words<uint16_t>(rows, tile);
    case 32: return scatter_words<uint32_t>(rows, tile);
    case 64: return scatter_words<uint64_t>(rows, tile);
    default: return scatter_words<Vec<uint64_t, 2>>(rows, tile);
  }
}

void copy_packed(const Tile& source, const Tile& destination) {
  const auto copy = source.bits == 4 ? Packing<4>::copy : Packing<1>::copy;
  for (int64_t row = 0; row < source.rows; ++row) {
    copy(reinterpret_cast<const uint8_t*>(source.base), source.first + source.row_offset(row),
         reinterpret_cast<uint8_t*>(destination.base),
         destination.first + destination.row_offset(row), source.columns);
  }
}

constexpr MoveKernels kTable = {gather, scatter, copy_packed};

}  // namespace
}  // namespace planish::cpu::PLANISH_ISA

template <>
const planish::cpu::MoveKernels&
planish::cpu::kernels_for<planish::cpu::MoveKernels, planish::cpu::PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kTable;
}
