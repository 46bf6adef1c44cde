#include "cpu/fft/turn.h"

#include "core/fft/numbers.h"
#include "cpu/fft/line_planner.h"

namespace planish::cpu::fft {
namespace {

using fourier::rounded;

// Fills one slot with value(lane).
template <class T, class Value>
void fill_slot(T* slot, int lanes, const Value& value) {
  for (int lane = 0; lane < lanes; ++lane) {
    const Complex<T> number = rounded<T>(value(lane));
    slot[lane] = number.re;
    slot[lanes + lane] = number.im;
  }
}

}  // namespace

// Row r of column c needs the root of r * c. With r = r0 + i and c = c0 + lane, a long line keeps
// that as three factors, the roots of i * c, r0 * lane and r0 * c0.
template <class T>
Turn<T>::Turn(GridSide rows, GridSide columns, bool inverse)
    : kernels_(&kernels<PassKernels<T>>()), rows_(rows), columns_(columns) {
  const int lanes = rows.lanes;
  const int64_t slot_size = 2 * lanes;
  const int64_t points = int64_t{rows.length} * columns.length;
  const bool factored = points * sizeof(Complex<T>) > kLargestFullTwiddleBytes &&
                        std::min(rows.length, columns.length) >= lanes;
  const fourier::Roots roots(points, inverse);
  const auto root = [&](int64_t row, int64_t column) {
    return column < columns.length ? roots.at(row * column) : Complex<double>{};
  };

  const int tabled_rows = factored ? lanes : rows.length;
  twiddles_in_block_ = tabled_rows * slot_size;
  twiddles_ = Table<T>(columns.blocks * twiddles_in_block_);
  for (int64_t block = 0; block < columns.blocks; ++block) {
    for (int row = 0; row < tabled_rows; ++row) {
      fill_slot(&twiddles_[block * twiddles_in_block_ + row * slot_size], lanes,
                [&](int lane) { return root(row, columns.start_of(block) + lane); });
    }
  }
  if (!factored) return;

  const int64_t squares = rows.blocks;
  square_slots_ = Table<T>(squares * slot_size);
  square_scalars_ = Table<Complex<T>>(columns.blocks * squares);
  for (int64_t square = 0; square < squares; ++square) {
    const int row = rows.start_of(square);
    fill_slot(&square_slots_[square * slot_size], lanes, [&](int lane) { return root(row, lane); });
    for (int64_t block = 0; block < columns.blocks; ++block) {
      square_scalars_[block * squares + square] = rounded<T>(root(row, columns.start_of(block)));
    }
  }
}

template <class T>
void Turn<T>::run(const LaneTransform<T>& down, const T* work, int64_t block,
                  const Middle<T>& middle) const {
  const bool factored = square_slots_.size() > 0;
  kernels_->turn({
      .work = work,
      .slots = down.output_slots(),
      .rows = rows_.length,
      .columns = columns_.block_width(),
      .twiddles = &twiddles_[block * twiddles_in_block_],
      .square_slots = square_slots_.data(),
      .square_scalars = factored ? &square_scalars_[block * rows_.blocks] : nullptr,
      .target = middle.base + columns_.start_of(block) * middle.column_step,
      .square_step = middle.block_step,
      .column_step = middle.column_step,
  });
}

template class Turn<float>;
template class Turn<double>;

}  // namespace planish::cpu::fft
