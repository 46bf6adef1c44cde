#include "cpu/elements/map.h"

#include "core/arithmetic.h"
#include "core/float_mode.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/elements/tiling.h"
#include "cpu/isa.h"

namespace planish::cpu {
namespace {

// From this length a row repays the calls that it takes alone, and so needs no buffer.
constexpr int64_t kLongRow = 256;

// Short rows are better joined in a buffer, since the ends of each are written one by one.
bool has_long_packed_rows(const Tile& tile) {
  return tile.bits < 8 && tile.column_stride == 1 && tile.columns >= 64;
}

// Runs tiles on one thread, through a buffer for each operand that it cannot use where it lies.
class TileWorker {
 public:
  explicit TileWorker(const InnerLoop& inner) : inner_(inner) {}

  void run(const Tiles& tiles) {
    const Tile& output = tiles[0];
    if (inner_.is_copy()) return copy(tiles[1], output);

    const bool writes_in_place = is_usable(output);
    const Rows results = writes_in_place ? rows_of(output) : Rows{buffers_[0], output.columns};
    const Broadcast broadcast = broadcast_input(tiles);
    const Rows first = read(1, tiles[1], broadcast == Broadcast::first);
    const Rows second =
        inner_.inputs() == 2 ? read(2, tiles[2], broadcast == Broadcast::second) : first;
    const int64_t columns = output.columns;
    if (results.pitch == columns && first.pitch == columns && second.pitch == columns) {
      inner_.run({results.start, first.start, second.start}, output.rows * columns);
    } else {
      for (int64_t row = 0; row < output.rows; ++row) {
        inner_.run({results.start + row * results.pitch * inner_.width(0),
                    first.start + row * first.pitch * inner_.width(1),
                    second.start + row * second.pitch * inner_.width(2)},
                   columns, broadcast);
      }
    }
    if (!writes_in_place) moves_.scatter(buffers_[0], output);
  }

 private:
  struct Rows {
    std::byte* start;
    int64_t pitch;
  };

  static bool is_usable(const Tile& tile) {
    return tile.is_dense() || (tile.has_dense_rows() && tile.columns >= kLongRow);
  }

  Broadcast broadcast_input(const Tiles& tiles) const {
    if (inner_.inputs() == 1 || tiles[0].columns < kLongRow) return Broadcast::none;
    if (tiles[2].column_stride == 0) return Broadcast::second;
    return tiles[1].column_stride == 0 ? Broadcast::first : Broadcast::none;
  }

  static Rows rows_of(const Tile& tile) {
    return {tile.start(), tile.rows == 1 ? tile.columns : tile.row_stride};
  }

  void copy(const Tile& source, const Tile& output) {
    if (output.has_dense_rows()) return moves_.gather(source, output.start(), output.row_stride);
    if (has_long_packed_rows(output) && has_long_packed_rows(source))
      return moves_.copy_packed(source, output);
    moves_.scatter(source.is_dense() ? source.start() : buffered(1, source), output);
  }

  Rows read(size_t input, Tile tile, bool is_broadcast) {
    if (is_broadcast) tile.columns = kLargestUnroll;
    return is_usable(tile) ? rows_of(tile) : Rows{buffered(input, tile), tile.columns};
  }

  // A broadcast input asks for the same tile again and again.
  std::byte* buffered(size_t input, const Tile& tile) {
    Held& held = held_[input];
    if (held.first != tile.first || held.rows != tile.rows || held.columns != tile.columns) {
      moves_.gather(tile, buffers_[input], tile.columns);
      held = {tile.first, tile.rows, tile.columns};
    }
    return buffers_[input];
  }

  struct Held {
    int64_t first = 0;
    int64_t rows = 0;
    int64_t columns = 0;
  };

  const InnerLoop& inner_;
  const MoveKernels& moves_ = kernels<MoveKernels>();
  Held held_[kOperands];
  alignas(64) std::byte buffers_[kOperands][kTileBytes];
};

// The operand on the loop's last two axes. 4-bit elements that each have a byte to themselves move
// as bytes, for which this changes `strides`.
Tile plane_of(const Array& array, const Dims& shape, Dims& strides) {
  const int last = shape.size() - 1;
  const int halve = array.storage().pads_nibbles ? 1 : 0;
  if (halve != 0) {
    for (int64_t& stride : strides) stride /= 2;
  }
  return {static_cast<std::byte*>(array.storage().base),
          array.offset() >> halve,
          last > 0 ? shape[last - 1] : 1,
          shape[last],
          last > 0 ? strides[last - 1] : 0,
          strides[last],
          nullptr,
          bits_of(array.dtype()) << halve};
}

// Whether the elements are whole bytes that follow one another in row-major order.
bool is_row_major(const Dims& shape, const MapInput& operand) {
  int64_t stride = operand.array.storage().pads_nibbles ? 2 : 1;
  if (bits_of(operand.array.dtype()) * stride < 8) return false;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && operand.strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

void map_dense(const InnerLoop& inner, const InnerLoop::Pointers& start, int64_t count) {
  trace_algorithm("dense");
  const auto run = [&](int64_t begin, int64_t end) {
    const int64_t first = begin * CastChain::kChunk;
    inner.run(inner.advanced(start, first), std::min(end * CastChain::kChunk, count) - first);
  };
  if (count <= CastChain::kChunk) return run(0, 1);
  parallel_for(ceil_div(count, CastChain::kChunk), inner.nanoseconds_each() * CastChain::kChunk,
               run);
}

[[gnu::noinline]] void map_strided(const InnerLoop& inner, const Array& output,
                                   const MapInput& first, const MapInput& second) {
  Loop<kOperands> loop =
      coalesce<kOperands>(output.shape(), {&output.strides(), &first.strides, &second.strides});
  const Tiles planes = {plane_of(output, loop.shape, loop.strides[0]),
                        plane_of(first.array, loop.shape, loop.strides[1]),
                        plane_of(second.array, loop.shape, loop.strides[2])};
  if (loop.shape.size() == 1 && std::ranges::all_of(planes, &Tile::has_dense_rows))
    return map_dense(inner, {planes[0].start(), planes[1].start(), planes[2].start()},
                     loop.shape[0]);
  if (loop.shape.size() <= 2 && loop.size() <= kFewestInTile) {
    trace_algorithm("strided");
    return TileWorker(inner).run(planes);
  }
  const Tiling tiling(loop, planes);
  trace_algorithm(tiling.is_transposed() ? "transposed" : "strided");
  const double nanoseconds =
      2 * inner.nanoseconds_each() * static_cast<double>(tiling.largest_tile());
  parallel_for(tiling.count(), nanoseconds, [&](int64_t begin, int64_t end) {
    TileWorker worker(inner);
    for (int64_t index = begin; index < end; ++index) worker.run(tiling.at(index));
  });
}

}  // namespace

void map(const ElementStages& stages, const Array& output, const MapInput& first,
         const MapInput& second) {
  const int64_t count = output.size();
  if (count == 0) return;
  const DefaultFloatMode mode;
  const bool is_one_input = &first.array == &second.array && &first.strides == &second.strides;
  const InnerLoop inner(stages, {output.dtype(), first.array.dtype(), second.array.dtype()},
                        is_one_input ? 1 : 2);
  // A small call notices the time that coalescing takes.
  const Dims& shape = output.shape();
  const bool all_row_major = is_row_major(shape, first) &&
                             (is_one_input || is_row_major(shape, second)) &&
                             is_row_major(shape, {output, output.strides()});
  if (!all_row_major) return map_strided(inner, output, first, second);
  map_dense(inner, {output.data(), first.array.data(), second.array.data()}, count);
}

}  // namespace planish::cpu
