// Gathers a tile whose columns are dense into dense rows. For move_simd.cpp.
#pragma once

#include <algorithm>

#include "cpu/elements/move.h"
#include "cpu/simd.h"

namespace planish::cpu::PLANISH_ISA {

// Elements move as integers of their size, which may be less aligned than such an integer.
template <class Word>
PLANISH_INLINE void move(const std::byte* source, int64_t from, std::byte* destination,
                         int64_t to) {
  constexpr int64_t width = sizeof(Word);
  store(destination + to * width, load<Word>(source + from * width));
}

template <bool ForWriting>
PLANISH_INLINE void prefetch_lines(const std::byte* start, int64_t lines, int64_t step,
                                   int64_t bytes) {
  for (int64_t line = 0; line < lines; ++line, start += step) {
    for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(start + at, ForWriting);
    __builtin_prefetch(start + bytes - 1, ForWriting);
  }
}

// Square blocks, transposed in registers. The last in each direction overlaps the one before.
template <class Word, int Side>
void gather_blocks(const Tile tile, std::byte* __restrict rows, int64_t pitch) {
  constexpr int64_t width = sizeof(Word);
  const int64_t source_step = tile.column_stride * width;
  const int64_t destination_step = pitch * width;
  // On Intel, stores that straddle cache lines wait for them one at a time: up to nine times as
  // long.
  prefetch_lines<true>(rows, tile.rows, destination_step, tile.columns * width);
  prefetch_lines<false>(tile.start(), tile.columns, source_step, tile.rows * width);
  for (int64_t next_row = 0; next_row < tile.rows; next_row += Side) {
    const int64_t row = next_row + Side > tile.rows ? tile.rows - Side : next_row;
    for (int64_t next = 0; next < tile.columns; next += Side) {
      const int64_t column = next + Side > tile.columns ? tile.columns - Side : next;
      const std::byte* from = tile.start() + row * width + column * source_step;
      std::byte* to = rows + row * destination_step + column * width;
      Vec<Word, Side> block[Side];
      PLANISH_UNROLL
      for (int line = 0; line < Side; ++line)
        block[line] = load<Vec<Word, Side>>(from + line * source_step);
      transpose(block);
      PLANISH_UNROLL
      for (int line = 0; line < Side; ++line) store(to + line * destination_step, block[line]);
    }
  }
}

// A few planes into one, as for stereo or RGB. The constant lets the compiler use shuffles.
template <class Word, int Columns>
void interleave(const Tile tile, std::byte* __restrict rows) {
  const std::byte* start = tile.start();
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int column = 0; column < Columns; ++column) {
      move<Word>(start, row + column * tile.column_stride, rows, row * Columns + column);
    }
  }
}

// For a tile whose columns are dense. False if its shape suits no kernel here.
template <class Word>
bool gather_transposed(const Tile& tile, std::byte* rows, int64_t pitch) {
  constexpr int narrow = 16 / sizeof(Word);
  constexpr int wide = std::min(kLanes<Word>, 16);
  const int64_t side = tile.rows < tile.columns ? tile.rows : tile.columns;
  if (side >= wide) {
    gather_blocks<Word, wide>(tile, rows, pitch);
  } else if (tile.columns == 2 && pitch == 2) {
    interleave<Word, 2>(tile, rows);
  } else if (tile.columns == 3 && pitch == 3) {
    interleave<Word, 3>(tile, rows);
  } else if (tile.columns == 4 && pitch == 4) {
    interleave<Word, 4>(tile, rows);
  } else if (side >= narrow) {
    gather_blocks<Word, narrow>(tile, rows, pitch);
  } else {
    return false;
  }
  return true;
}

}  // namespace planish::cpu::PLANISH_ISA
