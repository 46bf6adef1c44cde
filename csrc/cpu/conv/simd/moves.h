// Moves blocks between operands and scratch, converting and transposing on the way.
#pragma once

#include "cpu/conv/simd/sums.h"
#include "cpu/narrow.h"

namespace planish::cpu::PLANISH_ISA::conv {

// Each way of storing values has a Stored type, and reads and writes whole vectors.
template <class T>
struct Plain {
  using Stored = T;
  static PLANISH_INLINE Vec<T> read(const void* source) { return load<Vec<T>>(source); }
  static PLANISH_INLINE void write(void* place, Vec<T> values) { store(place, values); }
};

struct Float16 {
  using Stored = uint16_t;
  static PLANISH_INLINE Vec<float> read(const void* source) { return load_float16(source); }
  static PLANISH_INLINE void write(void* place, Vec<float> values) { store_float16(place, values); }
};

struct BFloat16 {
  using Stored = uint16_t;
  static PLANISH_INLINE Vec<float> read(const void* source) { return load_bfloat16(source); }
  static PLANISH_INLINE void write(void* place, Vec<float> values) {
    store_bfloat16(place, values);
  }
};

// A matrix in memory.
template <class T, class Format>
struct Rows {
  using Stored = typename Format::Stored;
  using Raw = Vec<Stored, kLanes<T>>;

  // `count` values of a row whose column stride is 1.
  PLANISH_INLINE Vec<T> read(int64_t row, int64_t column, int64_t count) const {
    const Stored* first = data + row * row_stride + column;
    if (count == kLanes<T>) return Format::read(first);
    const Raw raw = load_first<Raw>(first, count);
    return Format::read(&raw);
  }

  PLANISH_INLINE void write(int64_t row, int64_t column, int64_t count, Vec<T> values) const {
    Stored* first = data + row * row_stride + column;
    if (count == kLanes<T>) return Format::write(first, values);
    Raw raw;
    Format::write(&raw, values);
    store_first(first, raw, count);
  }

  Rows from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }

  Rows transposed() const { return {data, column_stride, row_stride}; }

  Stored* data;
  int64_t row_stride;
  int64_t column_stride;
};

template <class T>
using PlainRows = Rows<T, Plain<T>>;

template <bool Adds, class To, class V>
PLANISH_INLINE void put(To to, int64_t row, int64_t column, int64_t count, V values) {
  if constexpr (Adds) values += to.read(row, column, count);
  to.write(row, column, count, values);
}

// Both have a column stride of 1. Rows are too short for the hardware to see them coming, so each
// fetches one further on.
template <class T, bool Adds, class From, class To>
[[gnu::noinline]] void move_straight(From from, To to, int64_t rows, int64_t columns) {
  constexpr int lanes = kLanes<T>;
  constexpr int line = 64 / sizeof(T);
  const int64_t whole = columns / lanes * lanes;
  const int64_t ahead = columns >= 32 * line ? 1 : columns >= 8 * line ? 2 : 8;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < whole; column += lanes) {
      if (column % line == 0) {
        __builtin_prefetch(from.data + (row + ahead) * from.row_stride + column);
        __builtin_prefetch(to.data + (row + ahead) * to.row_stride + column);
      }
      put<Adds>(to, row, column, lanes, from.read(row, column, lanes));
    }
    __builtin_prefetch(from.data + (row + ahead) * from.row_stride + columns - 1);
    __builtin_prefetch(to.data + (row + ahead) * to.row_stride + columns - 1);
    if (whole == columns) continue;
    put<Adds>(to, row, whole, columns - whole, from.read(row, whole, columns - whole));
  }
}

// Row i of `to` is column i of `from`. Both have a column stride of 1.
template <class T, bool Adds>
[[gnu::noinline]] void move_squares(PlainRows<T> from, PlainRows<T> to, int64_t rows,
                                    int64_t columns) {
  constexpr int lanes = kLanes<T>;
  for (int64_t row = 0; row < rows; row += lanes) {
    for (int64_t column = 0; column < columns; column += lanes) {
      const int64_t height = std::min<int64_t>(rows - row, lanes);
      const int64_t width = std::min<int64_t>(columns - column, lanes);
      if (height == lanes && width == lanes) {
        Vec<T> square[lanes];
        PLANISH_UNROLL
        for (int i = 0; i < lanes; ++i) square[i] = from.read(column + i, row, lanes);
        transpose(square);
        PLANISH_UNROLL
        for (int i = 0; i < lanes; ++i) put<Adds>(to, row + i, column, lanes, square[i]);
      } else {
        Vec<T> square[lanes];
        for (int i = 0; i < lanes; ++i) {
          square[i] = i < width ? from.read(column + i, row, height) : Vec<T>{};
        }
        transpose(square);
        for (int i = 0; i < height; ++i) put<Adds>(to, row + i, column, width, square[i]);
      }
    }
  }
}

// The same between an operand and scratch. A square's rows in an operand are far apart, and often
// in one set of each cache, so the operand is copied by long runs, through a strip that stays in
// the first-level cache. It has `lines` rows of `length` values.
template <class T, bool Adds, bool Loads, class Operand>
void move_transposed(Operand operand, PlainRows<T> scratch, int64_t lines, int64_t length) {
  constexpr int64_t kStripLines = 64 / sizeof(T);
  constexpr int64_t kLongestRun = 256;
  if constexpr (std::is_same_v<Operand, PlainRows<T>>) {
    if (std::abs(operand.row_stride) <= kLongestRun) {
      return Loads ? move_squares<T, Adds>(operand, scratch, length, lines)
                   : move_squares<T, Adds>(scratch, operand, lines, length);
    }
  }
  alignas(64) T values[kStripLines * (kLongestRun + kStripLines)];
  const PlainRows<T> strip{values, kLongestRun + kStripLines, 1};
  for (int64_t first = 0; first < length; first += kLongestRun) {
    for (int64_t line = 0; line < lines; line += kStripLines) {
      const int64_t height = std::min(kStripLines, lines - line);
      const int64_t run = std::min(kLongestRun, length - first);
      if constexpr (Loads) {
        move_straight<T, false>(operand.from(line, first), strip, height, run);
        move_squares<T, Adds>(strip, scratch.from(first, line), run, height);
      } else {
        move_squares<T, false>(scratch.from(first, line), strip, height, run);
        move_straight<T, false>(strip, operand.from(line, first), height, run);
      }
    }
  }
}

// Calls body(step), with a constant for the usual strides, whose loops compilers can vectorise.
template <class Body>
PLANISH_INLINE void with_step(int64_t step, const Body& body) {
  if (step == 2) return body(std::integral_constant<int, 2>{});
  if (step == 3) return body(std::integral_constant<int, 3>{});
  if (step == 4) return body(std::integral_constant<int, 4>{});
  body(step);
}

template <class Stored>
[[gnu::noinline]] void copy_strided(const Stored* __restrict from, int64_t from_step,
                                    Stored* __restrict to, int64_t to_step, int64_t count) {
  if (to_step == 1) {
    return with_step(from_step, [&](auto step) {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
    });
  }
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
}

// Any strides: values go through a short row, in which they are converted.
template <class T, bool Adds, class From, class To>
[[gnu::noinline]] void move_scattered(From from, To to, int64_t rows, int64_t columns) {
  constexpr int64_t kRun = 256;
  typename From::Stored gathered[kRun];
  typename To::Stored converted[kRun];
  for (int64_t column = 0; column < columns; column += kRun) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t count = std::min(kRun, columns - column);
      const auto* source = from.from(row, column).data;
      auto* place = to.from(row, column).data;
      if constexpr (std::is_same_v<From, To> && !Adds) {
        copy_strided(source, from.column_stride, place, to.column_stride, count);
      } else {
        const bool scatters = to.column_stride != 1;
        copy_strided(source, from.column_stride, gathered, 1, count);
        if (Adds && scatters) copy_strided(place, to.column_stride, converted, 1, count);
        move_straight<T, Adds>(From{gathered, 0, 1}, To{scatters ? converted : place, 0, 1}, 1,
                               count);
        if (scatters) copy_strided(converted, 1, place, to.column_stride, count);
      }
    }
  }
}

// Interleaves a few lines that lie `pitch` apart.
template <class T>
void weave(const T* __restrict from, int64_t pitch, int64_t lines, T* __restrict to,
           int64_t length) {
  with_step(lines, [&](auto step) {
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t line = 0; line < step; ++line) to[i * step + line] = from[line * pitch + i];
    }
  });
}

// The operand is `from` if `Loads`, and else `to`.
template <class T, bool Adds, bool Loads, class From, class To>
void move(From from, To to, int64_t rows, int64_t columns) {
  // Make the columns the axis along which `to` is contiguous, or else the longer one.
  const bool is_by_rows = to.column_stride == 1 && columns > 1;
  if (!is_by_rows && rows > 1 && (to.row_stride == 1 || rows > columns)) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  if (to.column_stride == 1 && from.column_stride == 1) {
    const bool has_gaps = from.row_stride != columns || to.row_stride != columns;
    return move_straight<T, Adds>(from, to, has_gaps ? rows : 1,
                                  has_gaps ? columns : rows * columns);
  }
  if constexpr (std::is_same_v<From, To> && !Adds) {
    const bool weaves = columns <= 4 && to.row_stride == columns && to.column_stride == 1;
    if (weaves && from.row_stride == 1) {
      return weave(from.data, from.column_stride, columns, to.data, rows);
    }
  }
  // A square costs about as much as a quarter of its values moved singly.
  const bool fills_squares = std::min(rows, columns) > std::min(kLanes<T> - 1, 4);
  if (to.column_stride == 1 && from.row_stride == 1 && fills_squares) {
    if constexpr (Loads) {
      return move_transposed<T, Adds, true>(from.transposed(), to, columns, rows);
    } else {
      return move_transposed<T, Adds, false>(to, from.transposed(), rows, columns);
    }
  }
  if (rows > columns && columns < kLanes<T>) {
    return move_scattered<T, Adds>(from.transposed(), to.transposed(), columns, rows);
  }
  move_scattered<T, Adds>(from, to, rows, columns);
}

template <class T, class Body>
PLANISH_INLINE void with_rows(const Grid& grid, const Body& body) {
  const auto as = [&]<class Format>(Format) {
    using Stored = typename Format::Stored;
    body(Rows<T, Format>{static_cast<Stored*>(grid.data), grid.channel_stride, grid.frame_stride});
  };
  if constexpr (std::is_same_v<T, float>) {
    if (grid.dtype == DType::float16) return as(Float16{});
    if (grid.dtype == DType::bfloat16) return as(BFloat16{});
  }
  as(Plain<T>{});
}

template <class T>
PLANISH_INLINE PlainRows<T> rows_of(const Block<T>& block) {
  return {block.data, block.channel_stride, block.frame_stride};
}

template <class T>
void load_block(const Grid& from, const Block<T>& to, bool adds) {
  with_rows<T>(from, [&](auto rows) {
    adds ? move<T, true, true>(rows, rows_of(to), to.channels, to.frames)
         : move<T, false, true>(rows, rows_of(to), to.channels, to.frames);
  });
}

template <class T>
void store_block(const Block<T>& from, const Grid& to) {
  with_rows<T>(to, [&](auto rows) {
    move<T, false, false>(rows_of(from), rows, from.channels, from.frames);
  });
}

}  // namespace planish::cpu::PLANISH_ISA::conv
