// The direct sum of a dense convolution, as a matrix product for each tap (see panels.cpp).
#pragma once

#include "cpu/conv/amx.h"
#include "cpu/conv/blocking.h"

namespace planish::cpu::conv {

inline int64_t rows_of(const Task& task) {
  return task.items * task.frames.steps * task.frames.width;
}

// One thread's direct sums, and its stores. Rows of sums are [item][step][line].
template <class T>
class DirectSums {
 public:
  DirectSums(const Work& work, const Columns& columns, const Task& largest)
      : job_(work.job),
        pass_(work.pass),
        tile_(work.plan.tile_or_null()),
        columns_(columns),
        sgemm_(columns.multiplier == Multiplier::matrix_unit ? work.profile.sgemm : nullptr),
        stages_(job_),
        inputs_(job_.filter.shape.inputs),
        pitch_(tile_ != nullptr ? inputs_ : spread_pitch<T>(inputs_)),
        window_(largest.items * window_of(largest).frames() * pitch_),
        sums_(rows_of(largest) * columns.block_columns),
        bias_(columns.block_columns),
        offsets_(rows_of(largest)) {
    if (columns.multiplier != Multiplier::amx) return;
    const int64_t frames = largest.items * window_of(largest).frames() + kAmxSide * pass_.stride;
    std::fill_n(pairs_.emplace(frames * pair_pitch()).data(), frames * pair_pitch(), T{});
  }

  T* window() const { return window_.data(); }
  void* sgemm() const { return sgemm_; }

  void load(const Task& task) {
    const Window window = window_of(task);
    const int64_t rows = task.frames.steps * task.frames.width;
    Place place{task.first_item, task.group * inputs_,
                pass_.input_start + task.frames.first * pass_.stride};
    input_ = window_.data();
    input_pitch_ = pitch_;
    tap_distance_ = window.tap_distance;
    // The library copies its operands itself, and a single tap reads each frame once.
    if ((sgemm_ != nullptr || pass_.taps == 1) && task.items == 1 && window.runs == 1) {
      if (const auto x = stages_.input_in_place(place, inputs_, window.frames(), true)) {
        input_ = x->data;
        input_pitch_ = x->frame_stride;
      }
    }
    if (pairs_) return load_pairs(task, window, place);
    const int64_t row_stride = pass_.stride * input_pitch_;
    for (int64_t item = 0; item < task.items; ++item, ++place.item) {
      const int64_t base = item * window.frames() * pitch_;
      if (input_ == window_.data())
        window.load(stages_, place, inputs_, pitch_, this->window() + base);
      int64_t* offsets = offsets_.data() + item * rows;
      for (int64_t row = 0; row < rows; ++row) offsets[row] = base + row * row_stride;
    }
  }

  // Aims the look-ahead at this task's stores and the next one's loads. `product_rows` are those of
  // all its products with one panel.
  void look_ahead(const Task& task, int64_t product_rows) {
    ahead_ = {};
    if (!is_one_run(task) || job_.filter.shape.groups > 1) return;
    const int64_t item = task.first_item;
    const int64_t rows = rows_of(task);
    const int64_t next = pass_.input_start + (task.frames.first + rows) * pass_.stride;
    const int64_t first = place_of(task).start;
    const int64_t results = rows * pass_.output_step;
    ahead_.runs = {frames_in_memory(job_.x, item, next + pass_.span(), rows * pass_.stride),
                   frames_in_memory(job_.y, item, first, results)};
    if (job_.residual) ahead_.runs.back() = frames_in_memory(*job_.residual, item, first, results);

    const int64_t blocks = task.blocks * ceil_div(columns_.block_columns, columns_.panel_columns) *
                           ceil_div(product_rows, stages_.kernels().registers.rows);
    for (const auto& [begin, end] : ahead_.runs)
      ahead_.step = std::max<int64_t>(ahead_.step, ceil_div(end - begin, blocks));
  }

  Lookahead* ahead() { return ahead_.step > 0 ? &ahead_ : nullptr; }

  // Makes `block` the channel block that the functions below work on.
  void select(int64_t group, int64_t block) {
    if (group == group_ && block == block_) return;
    group_ = group;
    block_ = block;
    channel_ = group * columns_.outputs + block * columns_.block_channels;
    channels_ = columns_.channels_in(block);
    const T* bias = stages_.bias(channel_);
    T* end = bias_.data();
    for (int64_t phase = 0; bias != nullptr && phase < pass_.phases; ++phase) {
      end = std::copy_n(bias, channels_, end);
    }
    std::fill(end, bias_.data() + columns_.block_columns, T{});
  }

  // Of each column, in whole vectors.
  const T* bias() const { return bias_.data(); }

  Place place_of(const Task& task) const {
    return {task.first_item, channel_, pass_.output_start + task.frames.first * pass_.output_step};
  }

  // The task's results, if they are one plain block of y that kernels can write.
  std::optional<Block<T>> results_in_y(const Task& task) const {
    if (pass_.phases != pass_.output_step || !is_one_run(task)) return std::nullopt;
    return stages_.result_in_place(place_of(task), channels_, rows_of(task) * pass_.phases, true);
  }

  // Columns by rows: in y itself, if it has them in that order.
  Block<T> sums_for(const Task& task) const {
    const int64_t row_pitch = pass_.phases * channels_;
    const Block<T> in_scratch{sums_.data(), row_pitch, rows_of(task), 1, row_pitch};
    const int64_t y_pitch = job_.y.frame_stride;
    if (pass_.phases > 1 || (sgemm_ != nullptr && (y_pitch < channels_ || y_pitch > INT32_MAX))) {
      return in_scratch;
    }
    return results_in_y(task).value_or(in_scratch);
  }

  // The rows of the task that was loaded.
  void multiply(const Panels<T>& panels, const Block<T>& sums) {
    const bool taps_adjoin =
        pass_.dilation == 1 && pitch_ == inputs_ && columns_.multiplier == Multiplier::vectors;
    columns_.for_each_panel(block_, [&](int64_t column, int64_t count, int64_t weight_pitch) {
      const Product<T> product{.input = input_,
                               .row_offsets = offsets_.data(),
                               .rows = sums.frames,
                               .taps = taps_adjoin ? 1 : pass_.taps,
                               .tap_stride = tap_distance_ * input_pitch_,
                               .depth = taps_adjoin ? panels.depth : panels.depth / pass_.taps,
                               .weights = panels.panel(group_ * columns_.blocks + block_, column),
                               .weight_pitch = weight_pitch,
                               .columns = count,
                               .bias = bias() + column,
                               .out = sums.data + column,
                               .out_pitch = sums.frame_stride,
                               .ahead = ahead()};
      if constexpr (std::is_same_v<T, float>) {
        if (pairs_) return multiply_by_amx(product, item_rows_, pass_.stride * input_pitch_);
      }
      conv::multiply(stages_.kernels(), product, sgemm_);
    });
  }

  // Only these, in rising order. They are multiplied together, since each product reads all
  // weights.
  void multiply_rows(const Panels<T>& panels, const Block<T>& sums, std::span<const int64_t> rows) {
    const int64_t count = std::ssize(rows);
    for (int64_t at = 0; at < count; ++at) offsets_.data()[at] = offsets_.data()[rows[at]];
    const Buffer<T> made(count * sums.channels);
    multiply(panels, {made.data(), sums.channels, count, 1, sums.channels});
    for (int64_t at = 0; at < count; ++at) {
      std::copy_n(made.data() + at * sums.channels, sums.channels,
                  sums.data + rows[at] * sums.frame_stride);
    }
  }

  void store(const Task& task, const Block<T>& block) const {
    const auto [first, width, steps] = task.frames;
    const int64_t run_steps = width == pass_.dilation ? steps : 1;
    const int64_t run_rows = run_steps * width;
    const int64_t row_pitch = block.frame_stride;
    const int64_t phase_pitch = pass_.phases == 1 ? row_pitch : channels_;
    T* sums = block.data;
    for (int64_t item = task.first_item; item < task.first_item + task.items; ++item) {
      for (int64_t step = 0; step < steps; step += run_steps, sums += run_rows * row_pitch) {
        const int64_t frame = first + step * pass_.dilation;
        stages_.store_phases({item, channel_, pass_.output_start + frame * pass_.output_step},
                             pass_, {sums, channels_, run_rows * pass_.phases, 1, phase_pitch});
      }
    }
  }

 private:
  int64_t pair_pitch() const { return spread_pitch<T>(pairs_for(inputs_)); }

  // For AMX, each item's window is rounded to bfloat16.
  void load_pairs(const Task& task, const Window& window, Place place) {
    input_ = pairs_->data();
    input_pitch_ = pair_pitch();
    item_rows_ = task.frames.width;
    for (int64_t item = 0; item < task.items; ++item, ++place.item) {
      const int64_t base = item * window.frames() * input_pitch_;
      window.load(stages_, place, inputs_, pitch_, window_.data());
      stages_.kernels().store({window_.data(), inputs_, window.frames(), 1, pitch_},
                              {pairs_->data() + base, DType::bfloat16, 1, 2 * input_pitch_});
      for (int64_t row = 0; row < item_rows_; ++row)
        offsets_.data()[item * item_rows_ + row] = base + row * pass_.stride * input_pitch_;
    }
  }

  bool is_one_run(const Task& task) const {
    return task.items == 1 && (task.frames.steps == 1 || task.frames.width == pass_.dilation);
  }

  Window window_of(const Task& task) const {
    return {pass_, tile_, task.frames.width, task.frames.steps};
  }

  const Job& job_;
  const Pass& pass_;
  const Tile* tile_;  // whose rows are being made again, or null
  const Columns& columns_;
  void* sgemm_;  // null for the vector kernels
  Stages<T> stages_;
  int64_t inputs_;
  int64_t pitch_;
  Buffer<T> window_;  // [item][frame][channel]
  Buffer<T> sums_;    // [row][column]
  Buffer<T> bias_;
  Buffer<int64_t> offsets_;  // of each row's first tap, from input_

  std::optional<Buffer<T>> pairs_;  // the window for AMX
  int64_t item_rows_ = 0;

  Lookahead ahead_;
  const T* input_ = nullptr;  // the window, or x itself
  int64_t input_pitch_ = 0;
  int64_t tap_distance_ = 0;
  int64_t group_ = -1;
  int64_t block_ = -1;
  int64_t channel_ = 0;
  int64_t channels_ = 0;
};

}  // namespace planish::cpu::conv
