// A dense convolution by tiles (see panels.cpp). Products want many rows, so a task's planes lie in
// the second-level cache. All else is done a piece at a time, in the first: load, activate, measure
// and transform; and after the products, transform back, add and store.
#pragma once

#include "cpu/conv/direct_sums.h"
#include "cpu/conv/tile_guard.h"

namespace planish::cpu::conv {

// One thread's tiles. A strip is one tile from each of a task's lines: a run of frames.
template <class T>
class TiledSums {
 public:
  TiledSums(const Work& work, const Columns& columns, const Panels<T>& panels, const Task& largest)
      : job_(work.job),
        without_residual_(work.job),
        pass_(work.pass),
        tile_(work.plan.tile),
        columns_(columns),
        panels_(panels),
        stages_(job_),
        depth_(pass_.stride * job_.filter.shape.inputs),
        input_strips_(piece_strips(work, largest, job_.x, depth_)),
        output_strips_(piece_strips(work, largest, job_.y, columns.block_columns)),
        direct_(work, columns, piece_of(largest, 0, 0, std::max(input_strips_, output_strips_))),
        guard_(job_, pass_, tile_, largest),
        is_in_place_(columns.blocks == 1),
        plane_stride_(spread(std::max(depth_, is_in_place_ ? columns.block_columns : 0))),
        tile_pitch_(odd_lines((tile_.planes + 1) * plane_stride_)),
        product_stride_(is_in_place_ ? plane_stride_ : spread(columns.block_columns)),
        product_pitch_(is_in_place_ ? tile_pitch_ : odd_lines(tile_.planes * product_stride_)),
        planes_(staged_tiles(largest) * tile_pitch_),
        products_(is_in_place_ ? 0 : rows_of(largest) / tile_.outputs * product_pitch_),
        offsets_(staged_tiles(largest)) {
    without_residual_.residual.reset();
  }

  void run(const Task& task) {
    const int64_t strips = task.frames.steps / tile_.outputs;
    const int64_t width = task.frames.width;
    for (int64_t item = 0; item < task.items; ++item) transform(task, item, strips);
    const bool has_uneven_tiles = guard_.judge(task);
    direct_.look_ahead(task, tile_.planes * strips * width);

    for (int64_t block = task.first_block; block < task.first_block + task.blocks; ++block) {
      direct_.select(task.group, block);
      multiply(task.group, block, task.items * strips * width, width);
      for (int64_t item = 0; item < task.items; ++item) {
        for (int64_t strip = 0; strip < strips; strip += output_strips_) {
          const Task piece = piece_of(task, item, strip, std::min(output_strips_, strips - strip));
          finish(piece, (item * strips + strip) * width, has_uneven_tiles);
        }
      }
    }
  }

 private:
  // Rows that are an odd number of cache lines apart fall in different sets of the cache.
  static int64_t odd_lines(int64_t values) {
    constexpr int64_t line = kHostAlignment / sizeof(T);
    return (ceil_div(values, line) | 1) * line;
  }

  // Whole vectors. Short rows spread well enough as they are.
  int64_t spread(int64_t values) const {
    return values * sizeof(T) < 8 * kHostAlignment ? round_up(values, columns_.lanes)
                                                   : odd_lines(values);
  }

  // A channels-first signal is transposed, which needs long runs of frames.
  static int64_t piece_strips(const Work& work, const Task& task, const Signal& signal,
                              int64_t frame_values) {
    const int64_t outputs = work.plan.tile.outputs;
    const int64_t all = task.frames.steps / outputs;
    const auto strip_bytes =
        static_cast<int64_t>(outputs * task.frames.width * frame_values * sizeof(T));
    const int64_t cached = work.profile.l1_bytes / 4 / strip_bytes;
    return signal.has_channels_fastest() ? even_cut(all, std::max<int64_t>(cached, 1)) : all;
  }

  Task piece_of(Task task, int64_t item, int64_t strip, int64_t strips) const {
    task.first_item += item;
    task.items = 1;
    task.frames.first += strip * tile_.outputs * pass_.dilation;
    task.frames.steps = strips * tile_.outputs;
    return task;
  }

  int64_t staged_tiles(const Task& task) const {
    return task.items * (task.frames.steps / tile_.outputs + tile_.segments - 1) *
           task.frames.width;
  }

  // Steps [first, last) of one item's input. Each has a frame for each line.
  void load_steps(const Task& task, int64_t item, int64_t first, int64_t last, T* data) {
    const int64_t inputs = job_.filter.shape.inputs;
    const int64_t width = task.frames.width;
    const int64_t run_steps = width == pass_.dilation ? last - first : 1;
    for (int64_t step = first; step < last; step += run_steps) {
      const int64_t frame = (task.frames.first + step * pass_.dilation) * pass_.stride;
      stages_.load({task.first_item + item, task.group * inputs, pass_.input_start + frame},
                   {data + (step - first) * width * depth_, inputs,
                    run_steps * width * pass_.stride, 1, inputs});
    }
  }

  // All of one item's input where it lies in x, if that is as load_steps() would give it.
  T* steps_in_x(const Task& task, int64_t item, int64_t steps) const {
    const int64_t inputs = job_.filter.shape.inputs;
    if (task.frames.width != pass_.dilation || job_.x.frame_stride != inputs) return nullptr;
    const Place place{task.first_item + item, task.group * inputs,
                      pass_.input_start + task.frames.first * pass_.stride};
    // The transforms read whole vectors, so a frame must follow the last one.
    const int64_t frames =
        steps * task.frames.width * pass_.stride + ceil_div(columns_.lanes, inputs);
    const std::optional<Block<T>> x = stages_.input_in_place(place, inputs, frames, true);
    return x ? x->data : nullptr;
  }

  void transform(const Task& task, int64_t item, int64_t strips) {
    const int64_t width = task.frames.width;
    const int64_t step_values = width * depth_;
    const int64_t overlap = tile_.length - tile_.outputs;  // steps that neighbouring tiles share
    const int64_t staged = strips + tile_.segments - 1;
    const int64_t first_tile = item * staged * width;
    T* in_x = steps_in_x(task, item, staged * tile_.outputs + overlap);
    for (int64_t strip = 0; strip < staged; strip += input_strips_) {
      const int64_t count = std::min(input_strips_, staged - strip);
      const int64_t kept = strip > 0 ? overlap : 0;
      const int64_t first = strip * tile_.outputs;
      const int64_t steps = count * tile_.outputs + overlap;
      T* window = in_x != nullptr ? in_x + first * step_values : direct_.window();
      if (in_x == nullptr) {
        const T* shared = window + input_strips_ * tile_.outputs * step_values;
        std::copy(shared, shared + kept * step_values, window);
        load_steps(task, item, first + kept, first + steps, window + kept * step_values);
      }
      guard_.measure(window + kept * step_values, (steps - kept) * width);
      stages_.kernels().tiles[tile_.kind].to_planes(
          {.frames = window,
           .line_stride = depth_,
           .lines = width,
           .strips = count,
           .planes = planes_.data() + (first_tile + strip * width) * tile_pitch_ + plane_stride_,
           .plane_stride = plane_stride_,
           .tile_stride = tile_pitch_,
           .channels = depth_,
           .outputs = tile_.outputs});
    }
    for (int64_t tile = 0; tile < strips * width; ++tile) {
      offsets_.data()[item * strips * width + tile] = (first_tile + tile) * tile_pitch_;
    }
  }

  T* products() const { return is_in_place_ ? planes_.data() : products_.data(); }

  void multiply(int64_t group, int64_t block, int64_t tiles, int64_t width) {
    // Toom-Cook's last plane has only the last tap, which some frames of a stride lack.
    const int64_t last_taps = pass_.taps - (tile_.taps - 1) * pass_.stride;
    const int64_t last_depth = tile_.is_toom_cook() ? last_taps * job_.filter.shape.inputs : depth_;
    for (int64_t plane = 0; plane < tile_.planes; ++plane) {
      const T* input = planes_.data() + (plane + 1) * plane_stride_;
      columns_.for_each_panel(block, [&](int64_t column, int64_t /*count*/, int64_t weight_pitch) {
        const T* weights = panels_.panel(group * columns_.blocks + block, column, plane);
        conv::multiply(stages_.kernels(),
                       {.input = input,
                        .row_offsets = offsets_.data(),
                        .rows = tiles,
                        .taps = tile_.segments,
                        .tap_stride = width * tile_pitch_,
                        .depth = plane == tile_.planes - 1 ? last_depth : depth_,
                        .weights = weights,
                        .weight_pitch = weight_pitch,
                        .columns = weight_pitch,
                        .out = products() + plane * product_stride_ + column,
                        .out_pitch = product_pitch_,
                        .ahead = direct_.ahead()},
                       direct_.sgemm());
      });
    }
  }

  // For the columns from `column` on. Returns false if a result may be NaN or infinite.
  bool transform_back(const Task& piece, int64_t first_tile, int64_t column, const Block<T>& sums,
                      const T* residual = nullptr) const {
    return stages_.kernels().tiles[tile_.kind].from_planes(
        {.frames = sums.data,
         .line_stride = sums.frame_stride,
         .lines = piece.frames.width,
         .strips = piece.frames.steps / tile_.outputs,
         .planes = products() + first_tile * product_pitch_ + column,
         .plane_stride = product_stride_,
         .tile_stride = product_pitch_,
         .channels = sums.channels,
         .outputs = tile_.outputs,
         .bias = direct_.bias() + column,
         .residual = residual});
  }

  // Mostly the transform can write y itself, a phase at a time, and add the residual as it goes.
  bool finish_in_y(const Task& piece, int64_t first_tile) const {
    const std::optional<Block<T>> y = direct_.results_in_y(piece);
    if (!y) return false;
    const Place place = direct_.place_of(piece);
    const T* residual = stages_.residual_in_place(place, *y);
    for (int64_t phase = 0; phase < pass_.phases; ++phase) {
      const int64_t start = phase * y->frame_stride;
      const Block<T> sums{y->data + start, y->channels, rows_of(piece), 1,
                          pass_.phases * y->frame_stride};
      if (!transform_back(piece, first_tile, phase * y->channels, sums,
                          residual != nullptr ? residual + start : nullptr)) {
        return false;
      }
    }
    Stages<T>(residual != nullptr ? without_residual_ : job_).store(place, *y);
    return true;
  }

  void finish(const Task& piece, int64_t first_tile, bool has_uneven_tiles) {
    if (!has_uneven_tiles && finish_in_y(piece, first_tile)) return;
    const Block<T> sums = direct_.sums_for(piece);
    if (!transform_back(piece, first_tile, 0, sums) || has_uneven_tiles)
      repair(piece, first_tile * tile_.outputs, sums);
    direct_.store(piece, sums);
  }

  // A tile spreads a NaN or an infinity over all of its outputs, and its transforms can overflow.
  // Each such frame is made again by the direct sum, as are those of uneven tiles.
  void repair(const Task& piece, int64_t first_row, const Block<T>& sums) {
    ScratchList<int64_t> rows(sums.frames);
    for (int64_t row = 0; row < sums.frames; ++row) {
      const bool is_sound =
          !guard_.is_uneven(first_row + row) &&
          stages_.kernels().all_finite(sums.data + row * sums.frame_stride, sums.channels);
      if (!is_sound) rows.add(row);
    }
    if (rows.size() == 0) return;
    direct_.load(piece);
    direct_.multiply_rows(packed_panels<T>(job_.filter, pass_, columns_, nullptr), sums, rows);
  }

  const Job& job_;
  Job without_residual_;
  const Pass& pass_;
  const Tile& tile_;
  const Columns& columns_;
  const Panels<T>& panels_;
  Stages<T> stages_;
  int64_t depth_;  // values in a frame
  int64_t input_strips_;
  int64_t output_strips_;
  DirectSums<T> direct_;
  TileGuard<T> guard_;
  // If planes are read only once, each product overwrites the plane before its own, which has just
  // been used and so is still in the first-level cache. The first has a spare one for that.
  bool is_in_place_;
  int64_t plane_stride_;
  int64_t tile_pitch_;
  int64_t product_stride_;
  int64_t product_pitch_;
  Buffer<T> planes_;         // [item][strip][line][1 + plane][channel]
  Buffer<T> products_;       // the same without shared tiles, [plane][column]
  Buffer<int64_t> offsets_;  // of each tile, in planes_
};

}  // namespace planish::cpu::conv
