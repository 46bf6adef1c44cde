// Cuts a strided loop into tiles that fit the cache and are long enough to vectorise.
#pragma once

#include "core/coalesce.h"
#include "cpu/elements/inner_loop.h"
#include "cpu/elements/move.h"

namespace planish::cpu {

using Tiles = std::array<Tile, kOperands>;

// A tile has room for this many elements of any type.
inline constexpr int64_t kFewestInTile = kTileBytes / 16;

// A tile's columns run along the output's innermost axis. Its rows run along the axis on which a
// transposed input is densest, or else along as many of the next axes as it takes to fill it.
class Tiling {
 public:
  // `planes` has each operand's first element and column stride. `loop` must outlive the Tiling.
  Tiling(const Loop<kOperands>& loop, const Tiles& planes);

  int64_t count() const { return planes_ * steps_.count * columns_.count; }
  int64_t largest_tile() const { return steps_.piece * rows_per_step_ * columns_.piece; }
  bool is_transposed() const { return is_transposed_; }

  Tiles at(int64_t index) const;

 private:
  static constexpr int64_t kMaxListedRows = 256;

  // How one axis is cut. The first piece is `skew` shorter than the rest.
  struct Cut {
    int64_t length = 1;
    int64_t piece = 1;
    int64_t skew = 0;
    int64_t count = 1;

    int64_t begin(int64_t index) const { return std::max<int64_t>(index * piece - skew, 0); }
    int64_t end(int64_t index) const { return std::min((index + 1) * piece - skew, length); }
  };

  static Cut cut(int64_t length, int64_t piece, const Tile* to_align);
  void list_rows(int64_t most_rows);

  const Loop<kOperands>& loop_;
  Tiles origins_;
  // Rows run along the axes from step_axis_ to row_axis_, which are -1 if there is only one row.
  int step_axis_;
  int row_axis_;
  bool is_transposed_;
  Cut columns_;
  Cut steps_;
  int64_t rows_per_step_ = 1;
  int64_t planes_ = 1;  // positions on the axes that no tile spans
  int64_t row_offsets_[kOperands][kMaxListedRows];
};

}  // namespace planish::cpu
