#include "cpu/fft/four_step.h"

#include <bit>
#include <cstring>
#include <utility>

#include "core/fft/numbers.h"
#include "core/parallel.h"
#include "cpu/fft/strip.h"

namespace planish::cpu::fft {
namespace {

// The points that lie `parts` after those of a pass, in the order in which it takes them.
template <class T>
Lookahead<T> next_block(const Endpoint<T>& points, int64_t parts) {
  return {.base = points.base + parts, .step = points.step, .in_order = false};
}

}  // namespace

template <class T>
FourStep<T>::FourStep(const FourStepPlan& plan, bool inverse)
    : staging_(&kernels<StagingKernels<T>>()),
      passes_(&kernels<PassKernels<T>>()),
      down_(plan.down, inverse),
      along_(plan.along, inverse),
      rows_{rows(), lanes()},
      columns_{columns(), lanes()},
      step_nanoseconds_(plan.cost * profile().fft.nanoseconds_each / 2),
      inverse_(inverse),
      is_fused_(is_fused(Machine::here<T>(), plan.down, plan.along)) {
  make_twiddles();
}

// Row r of column c needs the root of r * c. With r = r0 + i and c = c0 + lane, a long line keeps
// that as three factors, the roots of i * c, r0 * lane and r0 * c0.
template <class T>
void FourStep<T>::make_twiddles() {
  const fourier::Roots roots(length(), inverse_);
  const auto root = [&](int64_t row, int64_t column) {
    return column < columns() ? fourier::rounded<T>(roots.at(row * column)) : Complex<T>{};
  };
  const auto fill = [&](T* vector, int row, int first_column) {
    for (int lane = 0; lane < lanes(); ++lane) {
      const Complex<T> number = root(row, first_column + lane);
      vector[lane] = number.re;
      vector[lanes() + lane] = number.im;
    }
  };

  const bool factored = !is_fused_ && line_bytes() > largest_full_twiddle_bytes(profile()) &&
                        std::min(rows(), columns()) >= lanes();
  const int tabled_rows = factored ? lanes() : rows();
  twiddles_in_block_ = tabled_rows * vec_parts();
  twiddles_ = Table<T>(columns_.blocks * twiddles_in_block_);
  for (int64_t block = 0; block < columns_.blocks; ++block) {
    for (int row = 0; row < tabled_rows; ++row) {
      fill(&twiddles_[block * twiddles_in_block_ + row * vec_parts()], row,
           columns_.start_of(block));
    }
  }
  if (!factored) return;

  tile_vectors_ = Table<T>(rows_.blocks * vec_parts());
  tile_scalars_ = Table<Complex<T>>(columns_.blocks * rows_.blocks);
  for (int64_t tile = 0; tile < rows_.blocks; ++tile) {
    const int row = rows_.start_of(tile);
    fill(&tile_vectors_[tile * vec_parts()], row, 0);
    for (int64_t block = 0; block < columns_.blocks; ++block) {
      tile_scalars_[block * rows_.blocks + tile] = root(row, columns_.start_of(block));
    }
  }
}

template <class T>
size_t FourStep<T>::bytes() const {
  return down_.bytes() + along_.bytes() + twiddles_.bytes() + tile_vectors_.bytes() +
         tile_scalars_.bytes();
}

// A short line is prefetched whole, while the one before it is transformed. A longer one would
// crowd that out of the cache, so each block prefetches the next.
template <class T>
bool FourStep<T>::is_short() const {
  return std::cmp_less_equal(line_bytes(), profile().l2_bytes / 8);
}

// Calls body(block, work). Blocks that overlap go to one thread.
template <class T>
template <class Body>
void FourStep<T>::for_each_block(const MatrixSide& side, size_t work_bytes,
                                 const Body& body) const {
  const int64_t apart = std::max(1, side.length / lanes());
  parallel_for(apart, step_nanoseconds_ / static_cast<double>(apart),
               [&](int64_t begin, int64_t end) {
                 const Scratch work(work_bytes);
                 if (end == apart) end = side.blocks;
                 for (int64_t block = begin; block < end; ++block) body(block, work.as<T>());
               });
}

// How many blocks of `side` to copy at once, where its rows conflict. Under 2, each block is taken
// from the line. That changes no bit, so the thread count may have a say.
template <class T>
int FourStep<T>::blocks_in_strip(const Signal<T>& line, const MatrixSide& side,
                                 const LaneTransform<T>& transform) const {
  const bool conflicts = side.length * sizeof(Complex<T>) % kConflictingPitchBytes == 0;
  const bool can_interleave = transform.can_read_interleaved() && transform.can_write_interleaved();
  if (is_short() || !conflicts || !line.is_dense(length()) || !can_interleave) return 0;
  const bool outgrows_caches = std::cmp_greater(2 * line_bytes(), profile().last_cache_bytes);
  if (!outgrows_caches && !copies_conflicting_rows<T>(lanes())) return 0;
  const int64_t row_bytes =
      std::min(profile().l2_bytes / 2 / transform.length(), kWidestStripBytes);
  const int64_t fitting = row_bytes / (vec_parts() * static_cast<int64_t>(sizeof(T)));
  // A power of two divides such rows.
  return static_cast<int>(
      std::bit_floor<uint64_t>(std::min(fitting, side.blocks / available_threads())));
}

// Calls body(first block, strip, work).
template <class T>
template <class Body>
void FourStep<T>::for_each_strip(const MatrixSide& side, int blocks,
                                 const LaneTransform<T>& transform, const Body& body) const {
  const int64_t strips = side.blocks / blocks;
  const int64_t pitch = (blocks + 1) * vec_parts();
  const auto run_strips = [&](int64_t begin, int64_t end) {
    const Scratch work(transform.work_bytes());
    const Scratch room(transform.length() * pitch * sizeof(T));
    const Strip<T> strip{room.as<T>(), transform.length(), blocks * vec_parts(), pitch};
    for (int64_t index = begin; index < end; ++index) body(index * blocks, strip, work.as<T>());
  };
  parallel_for(strips, step_nanoseconds_ / static_cast<double>(strips), run_strips);
}

template <class T>
void FourStep<T>::run(const Lines<T>& input, const Lines<T>& output, int count,
                      int64_t following) const {
  const bool reads_dense = input.signal.is_dense(length());
  const bool writes_dense = output.signal.is_dense(length());
  if (is_fused_ && reads_dense && writes_dense) {
    return run_fused(input, output, count, following > 0 ? count : 0);
  }

  // A block of rows takes as much room as its outputs, and so can wait for step two in their place.
  // Far past the cache, touching less memory gains more than striding through the matrix loses.
  const bool in_output = std::cmp_greater_equal(line_bytes(), 4 * profile().l2_bytes) &&
                         writes_dense && input.signal.re != output.signal.re &&
                         rows() % lanes() == 0;
  const Scratch buffer(in_output ? 0 : transposed_parts() * sizeof(T));
  for (int line = 0; line < count; ++line) {
    const auto next_of = [&](const Lines<T>& lines, bool is_dense) {
      return is_dense && line + 1 < count + following ? lines.from(line + 1).signal.parts()
                                                      : nullptr;
    };
    const Signal<T> to = output.from(line).signal;
    const Transposed matrix =
        in_output ? Transposed{to.parts(), vec_parts(), 2 * rows()} : transposed_in(buffer.as<T>());
    first_step(input.from(line).signal, matrix, next_of(output, writes_dense));
    second_step(matrix, to, next_of(input, reads_dense));
  }
}

// Each step takes all the lines in one call, and prefetches those that are `lead` further on.
template <class T>
void FourStep<T>::run_fused(const Lines<T>& input, const Lines<T>& output, int count,
                            int lead) const {
  const Scratch buffer(count * (transposed_parts() * sizeof(T) + along_.work_bytes()));
  const Transposed matrix = transposed_in(buffer.as<T>());
  passes_->radices[rows()].fused_step(
      {.source = input.signal.parts(),
       .line_step = input.line_step,
       .lines = count,
       .columns = columns(),
       .inverse = inverse_,
       .twiddles = twiddles_.data(),
       .target = matrix.base,
       .ahead = lead > 0 ? output.from(lead).signal.parts() : matrix.base,
       .ahead_step = lead > 0 ? output.line_step : 0});

  for (int64_t block = 0; block < rows_.blocks; ++block) {
    const int row = rows_.start_of(block);
    Endpoint<T> source = block_of_rows(matrix, block);
    source.block_step = transposed_parts();
    if (lead > 0) {
      const T* upcoming = input.from(lead).signal.parts() + 2 * row * columns();
      source.ahead = {upcoming, vec_parts(), input.line_step};
    }
    Endpoint<T> target = Endpoint<T>::interleaved(output.signal, row, 2 * rows());
    target.block_step = output.line_step;
    along_.run(source, matrix.base + count * transposed_parts(), target, count);
  }
}

// A block of `line`, seen with `side` along its rows. It has no base if it must be staged.
template <class T>
Endpoint<T> FourStep<T>::endpoint_in(const Signal<T>& line, const MatrixSide& side, int64_t block,
                                     bool can_interleave) const {
  if (side.length < lanes()) return {};
  const int first = side.start_of(block);
  if (line.is_dense(length()) && can_interleave) {
    Endpoint<T> points = Endpoint<T>::interleaved(line, first, 2 * side.length);
    if (!is_short()) points.ahead = next_block(points, vec_parts());
    return points;
  }
  if (!line.is_dense_planes(length()) || line.scale != 1 || !is_short()) return {};
  return {line.parts() + first, side.length, Form::split, line.to_imaginary()};
}

// For one block of columns, which the first transform has left in `work`.
template <class T>
void FourStep<T>::transpose(const T* work, int64_t block, const Transposed& matrix) const {
  passes_->twiddle_and_transpose({
      .work = work,
      .positions = down_.output_positions(),
      .rows = rows(),
      .columns = columns_.block_width(),
      .twiddles = &twiddles_[block * twiddles_in_block_],
      .tile_vectors = tile_vectors_.data(),
      .tile_scalars = tile_scalars_.size() > 0 ? &tile_scalars_[block * rows_.blocks] : nullptr,
      .target = matrix.base + columns_.start_of(block) * matrix.column_step,
      .tile_step = matrix.block_step,
      .column_step = matrix.column_step,
  });
}

template <class T>
void FourStep<T>::first_step(const Signal<T>& input, const Transposed& matrix,
                             const T* upcoming) const {
  if (const int blocks = blocks_in_strip(input, columns_, down_); blocks > 1)
    return first_step_in_strips(input, matrix, blocks);
  for_each_block(columns_, down_.work_bytes(), [&](int64_t block, T* work) {
    const int column = columns_.start_of(block);
    Endpoint<T> source = endpoint_in(input, columns_, block, down_.can_read_interleaved());
    if (source.base == nullptr) {
      staging_->read_columns(input, column, columns(),
                             {work, down_.input_positions(), rows(), columns_.block_width()});
    }
    if (is_short() && upcoming != nullptr)
      source.ahead = {upcoming + 2 * column * rows(), vec_parts()};
    down_.run(source, work, {});
    transpose(work, block, matrix);
  });
}

template <class T>
void FourStep<T>::second_step(const Transposed& matrix, const Signal<T>& output,
                              const T* upcoming) const {
  if (const int blocks = blocks_in_strip(output, rows_, along_); blocks > 1)
    return second_step_in_strips(matrix, output, blocks);
  for_each_block(rows_, along_.work_bytes(), [&](int64_t block, T* work) {
    const int row = rows_.start_of(block);
    Endpoint<T> source = block_of_rows(matrix, block);
    if (!is_short()) source.ahead = next_block(source, matrix.block_step);
    if (is_short() && upcoming != nullptr)
      source.ahead = {upcoming + 2 * row * columns(), vec_parts()};
    const Endpoint<T> target = endpoint_in(output, rows_, block, along_.can_write_interleaved());
    along_.run(source, work, target);
    if (target.base == nullptr) {
      staging_->write_columns(output, row, rows(),
                              {work, along_.output_positions(), columns(), rows_.block_width()});
    }
  });
}

template <class T>
void FourStep<T>::first_step_in_strips(const Signal<T>& input, const Transposed& matrix,
                                       int blocks) const {
  for_each_strip(columns_, blocks, down_, [&](int64_t first, const Strip<T>& strip, T* work) {
    strip.read(input.parts() + first * vec_parts(), 2 * columns());
    for (int block = 0; block < blocks; ++block) {
      down_.run({strip.base + block * vec_parts(), strip.pitch, Form::interleaved}, work, {});
      transpose(work, first + block, matrix);
    }
  });
}

template <class T>
void FourStep<T>::second_step_in_strips(const Transposed& matrix, const Signal<T>& output,
                                        int blocks) const {
  const bool is_in_output = matrix.base == output.parts();
  for_each_strip(rows_, blocks, along_, [&](int64_t first, const Strip<T>& strip, T* work) {
    T* outputs = output.parts() + first * vec_parts();
    if (is_in_output) strip.read(outputs, 2 * rows());
    for (int block = 0; block < blocks; ++block) {
      T* points = strip.base + block * vec_parts();
      Endpoint<T> source{points, strip.pitch, Form::split, lanes()};
      if (!is_in_output) {
        source = block_of_rows(matrix, first + block);
        source.ahead = next_block(source, matrix.block_step);
      }
      along_.run(source, work, {points, strip.pitch, Form::interleaved, 0, output.scale});
    }
    strip.write(outputs, 2 * rows());
  });
}

template <class T>
Table<T> FourStep<T>::make_filter(const Table<Complex<T>>& taps) const {
  const Table<T> filter(transposed_parts());
  const Transposed matrix = transposed_in(filter.data());
  first_step(Signal<T>::of(taps.data(), length()), matrix, nullptr);
  for_each_block(rows_, along_.work_bytes(), [&](int64_t block, T* work) {
    const Endpoint<T> points = block_of_rows(matrix, block);
    along_.run(points, work, {});
    for (int column = 0; column < columns(); ++column) {
      std::memcpy(points.base + column * points.step,
                  work + along_.output_positions()[column] * vec_parts(), vec_parts() * sizeof(T));
    }
  });
  return filter;
}

// A block goes through this transform's second step, the product, and the inverse's first step, and
// then back to where it came from.
template <class T>
Complex<T> FourStep<T>::convolve(const Signal<T>& input, const T* filter, const FourStep& inverse,
                                 const Signal<T>& output) const {
  const Scratch buffer(transposed_parts() * sizeof(T));
  const Transposed before = transposed_in(buffer.as<T>());
  const Transposed after = {before.base, vec_parts(), columns_.blocks * vec_parts()};
  first_step(input, before, nullptr);

  Complex<T> sum{};
  const size_t work_bytes = along_.work_bytes();
  for_each_block(rows_, work_bytes + inverse.down_.work_bytes(), [&](int64_t block, T* work) {
    T* product = work + along_.work_points() * vec_parts();
    Endpoint<T> source = block_of_rows(before, block);
    source.ahead = {filter + block * before.block_step, vec_parts()};
    along_.run(source, work, {});
    if (block == 0) sum = {work[0], work[lanes()]};
    passes_->multiply(work, along_.output_positions(), source.ahead.base, product,
                      inverse.down_.input_positions(), columns());
    inverse.down_.run({}, product, {});
    inverse.transpose(product, block, after);
  });
  inverse.second_step(after, output, nullptr);
  return sum;
}

template class FourStep<float>;
template class FourStep<double>;

}  // namespace planish::cpu::fft
