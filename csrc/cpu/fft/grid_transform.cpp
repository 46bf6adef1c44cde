#include "cpu/fft/grid_transform.h"

#include <algorithm>
#include <cstring>

#include "core/parallel.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {
namespace {

// A line up to this size is prefetched whole, while the one before it is transformed. A longer one
// would crowd that out of the cache, so each block prefetches the next.
constexpr size_t kShortLineBytes = 128 << 10;

// From this size, touching less memory gains more than striding through the middle loses.
constexpr size_t kMiddleInOutputBytes = 4 << 20;

template <class T>
LaneSource<T> block_of_rows(const Middle<T>& middle, int64_t block, int lanes) {
  return {LaneSource<T>::Form::slots, middle.base + block * middle.block_step, middle.column_step,
          lanes};
}

}  // namespace

template <class T>
GridTransform<T>::GridTransform(const GridPlan& plan, bool inverse)
    : staging_(&kernels<StagingKernels<T>>()),
      passes_(&kernels<PassKernels<T>>()),
      down_(plan.down, inverse),
      along_(plan.along, inverse),
      rows_{rows(), lanes()},
      columns_{columns(), lanes()},
      turn_(rows_, columns_, inverse),
      step_nanoseconds_(plan.cost * kNanosecondsPerCycle / 2),
      inverse_(inverse),
      is_turned_(is_turned(Machine::here<T>(), plan.down, plan.along)) {}

template <class T>
size_t GridTransform<T>::bytes() const {
  return down_.bytes() + along_.bytes() + turn_.bytes();
}

// Calls body(block, work). Blocks that overlap go to one thread.
template <class T>
template <class Body>
void GridTransform<T>::for_each_block(const GridSide& side, size_t work_bytes,
                                      const Body& body) const {
  const int64_t apart = std::max(1, side.length / lanes());
  parallel_for(apart, step_nanoseconds_ / static_cast<double>(apart),
               [&](int64_t begin, int64_t end) {
                 const Scratch work(work_bytes);
                 if (end == apart) end = side.blocks;
                 for (int64_t block = begin; block < end; ++block) body(block, work.as<T>());
               });
}

template <class T>
void GridTransform<T>::run(const Lines<T>& input, const Lines<T>& output, int count,
                           int64_t following) const {
  const bool reads_dense = input.signal.is_dense(length());
  const bool writes_dense = output.signal.is_dense(length());
  if (is_turned_ && reads_dense && writes_dense) {
    return run_turned(input, output, count, following > 0 ? count : 0);
  }
  for (int line = 0; line < count; ++line) {
    const auto next_of = [&](const Lines<T>& lines, bool is_dense) {
      return is_dense && line + 1 < count + following ? lines.from(line + 1).signal.parts()
                                                      : nullptr;
    };
    run_line(input.from(line).signal, output.from(line).signal, next_of(input, reads_dense),
             next_of(output, writes_dense));
  }
}

// Each step takes all the lines in one call, and prefetches those that are `lead` further on.
template <class T>
void GridTransform<T>::run_turned(const Lines<T>& input, const Lines<T>& output, int count,
                                  int lead) const {
  const auto middle_size = static_cast<int64_t>(middle_bytes() / sizeof(T));
  const Scratch buffer(count * (middle_bytes() + along_.work_bytes()));
  const Middle<T> middle = middle_in(buffer.as<T>());
  passes_->radices[rows()].turned(
      {.source = input.signal.parts(),
       .line_step = input.line_step,
       .lines = count,
       .columns = columns(),
       .inverse = inverse_,
       .twiddles = turn_.twiddles(),
       .target = middle.base,
       .ahead = lead > 0 ? output.from(lead).signal.parts() : middle.base,
       .ahead_step = lead > 0 ? output.line_step : 0});

  for (int64_t block = 0; block < rows_.blocks; ++block) {
    const int row = rows_.start_of(block);
    LaneSource<T> source = block_of_rows(middle, block, lanes());
    source.block_step = middle_size;
    if (lead > 0) {
      const T* upcoming = input.from(lead).signal.parts() + 2 * row * columns();
      source.ahead = {upcoming, along_.slot_size(), input.line_step};
    }
    const LaneTarget<T> target = {output.signal.parts() + 2 * row, 2 * rows(), output.signal.scale,
                                  0, output.line_step};
    along_.run(source, middle.base + count * middle_size, target, count);
  }
}

template <class T>
void GridTransform<T>::run_line(const Signal<T>& input, const Signal<T>& output,
                                const T* next_input, const T* next_output) const {
  // A block of rows takes as much room as its outputs, and so can wait for step two in their place.
  const bool in_output = line_bytes() >= kMiddleInOutputBytes && output.is_dense(length()) &&
                         input.re != output.re && rows() % lanes() == 0;
  const Scratch buffer(in_output ? 0 : middle_bytes());
  const Middle<T> middle = in_output ? Middle<T>{output.parts(), down_.slot_size(), 2 * rows()}
                                     : middle_in(buffer.as<T>());
  first_step(input, middle, next_output);
  second_step(middle, output, next_input);
}

template <class T>
bool GridTransform<T>::is_short() const {
  return line_bytes() <= kShortLineBytes;
}

template <class T>
void GridTransform<T>::first_step(const Signal<T>& input, const Middle<T>& middle,
                                  const T* upcoming) const {
  const bool is_direct =
      input.is_dense(length()) && columns() >= lanes() && down_.can_read_interleaved();
  const bool is_planes = input.is_dense_planes(length()) && columns() >= lanes() && is_short();
  for_each_block(columns_, down_.work_bytes(), [&](int64_t block, T* work) {
    const int column = columns_.start_of(block);
    LaneSource<T> source;
    if (is_direct) {
      source = {LaneSource<T>::Form::interleaved, input.parts() + 2 * column, 2 * columns()};
    } else if (is_planes) {
      source = {LaneSource<T>::Form::slots, input.parts() + column, columns(),
                input.to_imaginary()};
    } else {
      const Slots<T> slots{work, down_.input_slots(), rows(), columns_.block_width()};
      staging_->read_columns(input, column, columns(), slots);
    }
    if (is_short() && upcoming != nullptr) {
      source.ahead = {upcoming + 2 * column * rows(), down_.slot_size()};
    } else if (!is_short() && is_direct) {
      source.ahead = {
          .base = source.base + down_.slot_size(), .step = source.step, .in_order = false};
    }
    down_.run(source, work, {});
    turn_.run(down_, work, block, middle);
  });
}

template <class T>
void GridTransform<T>::second_step(const Middle<T>& middle, const Signal<T>& output,
                                   const T* upcoming) const {
  const bool is_direct =
      output.is_dense(length()) && rows() >= lanes() && along_.can_write_interleaved();
  const bool is_planes =
      output.is_dense_planes(length()) && output.scale == 1 && rows() >= lanes() && is_short();
  for_each_block(rows_, along_.work_bytes(), [&](int64_t block, T* work) {
    const int row = rows_.start_of(block);
    LaneTarget<T> target;
    if (is_direct) target = {output.parts() + 2 * row, 2 * rows(), output.scale};
    if (is_planes) target = {output.parts() + row, rows(), 1, output.to_imaginary()};
    LaneSource<T> source = block_of_rows(middle, block, lanes());
    if (is_short() && upcoming != nullptr) {
      source.ahead = {upcoming + 2 * row * columns(), along_.slot_size()};
    } else if (!is_short()) {
      source.ahead = {
          .base = source.base + middle.block_step, .step = source.step, .in_order = false};
      if (is_direct)
        target.ahead = {
            .base = target.base + along_.slot_size(), .step = target.step, .in_order = false};
    }
    along_.run(source, work, target);
    if (target.base == nullptr) {
      const Slots<T> slots{work, along_.output_slots(), columns(), rows_.block_width()};
      staging_->write_columns(output, row, rows(), slots);
    }
  });
}

template <class T>
Complex<T> GridTransform<T>::filter_into(const Middle<T>& middle, const T* filter,
                                         const GridTransform& next,
                                         const Middle<T>& next_middle) const {
  Complex<T> first_bin{};
  const size_t work_bytes = along_.work_bytes();
  const size_t work_parts = work_bytes / sizeof(T);
  for_each_block(rows_, work_bytes + next.down_.work_bytes(), [&](int64_t block, T* work) {
    T* next_work = work + work_parts;
    LaneSource<T> source = block_of_rows(middle, block, lanes());
    source.ahead = {filter + block * middle.block_step, along_.slot_size()};
    along_.run(source, work, {});
    if (block == 0) first_bin = {work[0], work[lanes()]};
    passes_->multiply(work, along_.output_slots(), filter + block * middle.block_step, next_work,
                      next.down_.input_slots(), columns());
    next.down_.run({}, next_work, {});
    next.turn_.run(next.down_, next_work, block, next_middle);
  });
  return first_bin;
}

template <class T>
Table<T> GridTransform<T>::make_filter(const Signal<T>& taps) const {
  const Table<T> filter(middle_bytes() / sizeof(T));
  const Middle<T> middle = middle_in(filter.data());
  first_step(taps, middle, nullptr);
  for_each_block(rows_, along_.work_bytes(), [&](int64_t block, T* work) {
    along_.run(block_of_rows(middle, block, lanes()), work, {});
    T* target = middle.base + block * middle.block_step;
    for (int column = 0; column < columns(); ++column, target += middle.column_step) {
      std::memcpy(target, work + along_.output_slots()[column] * along_.slot_size(), slot_bytes());
    }
  });
  return filter;
}

template class GridTransform<float>;
template class GridTransform<double>;

}  // namespace planish::cpu::fft
