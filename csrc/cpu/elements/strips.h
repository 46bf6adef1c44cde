// Block-scaled formats work by strips: one block high, and a few blocks wide, so that a strip is
// still in the cache when its scales are known and it is read again.
#pragma once

#include <bit>

#include "core/float_mode.h"
#include "core/parallel.h"
#include "cpu/elements/blocks.h"
#include "cpu/elements/math.h"
#include "cpu/elements/move.h"

namespace planish::cpu {

struct Strip {
  int64_t first;        // its first element
  int64_t first_block;  // and scale
  int64_t rows;
  int64_t columns;
  int64_t blocks;
};

template <class Visit>
void for_each_strip(const BlockGrid& grid, const Visit& visit) {
  const int64_t strip_blocks = std::max<int64_t>(kRunValues / grid.block_columns, 1);
  const int64_t strip_columns = strip_blocks * grid.block_columns;
  const int64_t across = ceil_div(grid.columns, strip_columns);
  const double nanoseconds =
      0.3 * static_cast<double>(grid.block_rows * std::min(strip_columns, grid.columns));
  parallel_for(
      grid.matrices * grid.blocks_down() * across, nanoseconds, [&](int64_t begin, int64_t end) {
        const DefaultFloatMode mode;
        for (int64_t index = begin; index < end; ++index) {
          const int64_t band = index / across;
          const int64_t row = band % grid.blocks_down() * grid.block_rows;
          const int64_t column = index % across * strip_columns;
          const int64_t columns = std::min(strip_columns, grid.columns - column);
          visit(Strip{(band / grid.blocks_down() * grid.rows + row) * grid.columns + column,
                      band * grid.blocks_across() + index % across * strip_blocks,
                      std::min(grid.block_rows, grid.rows - row), columns,
                      ceil_div(columns, grid.block_columns)});
        }
      });
}

// Calls visit(first element, count) for each piece of each row. Only a strip of one very wide block
// has several pieces to a row.
template <class Visit>
void for_each_run(const BlockGrid& grid, const Strip& strip, const Visit& visit) {
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t column = 0; column < strip.columns; column += kRunValues) {
      visit(strip.first + row * grid.columns + column,
            std::min(kRunValues, strip.columns - column));
    }
  }
}

inline Tile run_of(const Array& array, int64_t first, int64_t count) {
  auto* base = static_cast<std::byte*>(array.storage().base);
  return {base, array.offset() + first, 1, count, 0, 1, nullptr, bits_of(array.dtype())};
}

// The hardware does not fetch ahead while a strip is encoded, nor from one of its rows to the next.
inline constexpr int64_t kRowsAhead = 2;

inline void prefetch(const Array& array, int64_t first, int64_t count) {
  if (first + count > array.size()) return;
  const int bits = bits_of(array.dtype());
  const std::byte* start = array.data() + first * bits / 8;
  for (int64_t byte = 0; byte < count * bits / 8; byte += 64) __builtin_prefetch(start + byte);
  asm volatile("");  // or GCC takes this function to do nothing
}

// Converts exactly as many dense elements as it is told to.
class Converter {
 public:
  Converter(DType from, DType to)
      : stages_{CastChain::between(from, to)}, inner_(stages_, {to, from, from}, 1) {}
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() = default;

  void operator()(void* from, void* to, int64_t count) const {
    auto* source = static_cast<std::byte*>(from);
    inner_.run({static_cast<std::byte*>(to), source, source}, count);
  }

 private:
  ElementStages stages_;
  InnerLoop inner_;
};

// The factors of a strip's runs. Unless a vector can take one for all of its lanes, they are
// repeated for each column, in `room`.
inline RunScales scales_of_runs(const BlockGrid& grid, const Strip& strip,
                                const Line<float>& factors, const Line<float>& biases,
                                Line<float>& room) {
  const auto block = static_cast<uint64_t>(strip.blocks == 1 ? kRunValues : grid.block_columns);
  if (block >= 16 && std::has_single_bit(block))
    return {factors.values, biases.values, std::countr_zero(block)};
  math_kernels(DType::float32)
      .repeat(factors.values, strip.columns, grid.block_columns, room.values);
  return {room.values, nullptr, 0};
}

// The bytes of the records that hold the values from `first` on.
inline uint8_t* records_at(const Array& bytes, Record record, int64_t first) {
  const RecordLayout layout = layout_of(record);
  return bytes.data<uint8_t>() + first / layout.values * layout.bytes;
}

}  // namespace planish::cpu
