// Convolution as matrix products with panels of packed weights: one for each tap, or one for each
// plane of a tile. A task stages its input once, and then makes and stores one channel block at a
// time.
#include "core/parallel.h"
#include "cpu/conv/tile_guard.h"

namespace planish::cpu::conv {
namespace {

template <class T>
struct Shared {
  const Job& job;
  const Pass& pass;
  const Tile* tile;  // null for the direct sum
  const Columns& columns;
  Panels<T> panels;
  void* sgemm;  // null for the vector kernels
};

// One thread's scratch, and the work on it. Rows of sums are [item][step][frame across].
template <class T>
class Worker : Shared<T> {
  using Shared<T>::job, Shared<T>::pass, Shared<T>::tile, Shared<T>::columns, Shared<T>::panels,
      Shared<T>::sgemm;

 public:
  Worker(const Shared<T>& shared, const Task& largest)
      : Shared<T>(shared),
        stages_(job),
        inputs_(job.filter.shape.inputs),
        pitch_(tile != nullptr ? inputs_ : spread_pitch<T>(inputs_)),
        plane_pitch_(spread_pitch<T>(round_up(pass.stride * inputs_, columns.lanes))),
        plane_stride_(odd_lines(staged_tiles(largest) * plane_pitch_)),
        input_(largest.items * window_of(largest).frames() * pitch_),
        planes_(tile != nullptr ? tile->planes * plane_stride_ : 0),
        products_(tile != nullptr ? rows_of(largest) / tile->outputs * product_pitch() : 0),
        sums_(rows_of(largest) * columns.block_columns),
        bias_(columns.block_columns),
        offsets_((rows_of(largest) + staged_tiles(largest)) * sizeof(int64_t)),
        frame_offsets_(offsets_.as<int64_t>()),
        tile_offsets_(frame_offsets_ + rows_of(largest)) {
    if (tile != nullptr) guard_.emplace(job, pass, *tile, largest);
  }

  void run(const Task& task) {
    load(task);
    if (tile != nullptr) transform(task);
    const bool has_uneven_tiles = tile != nullptr && guard_->judge(task);
    for (int64_t block = task.first_block; block < task.first_block + task.blocks; ++block) {
      const int64_t channels = columns.channels_in(block);
      const int64_t channel = task.group * columns.outputs + block * columns.block_channels;
      const T* bias = spread_bias(channel, channels);
      const Block<T> sums = sums_for(task, channel, channels);
      if (tile == nullptr) {
        multiply_taps(task, block, panels, bias, sums, frame_offsets_);
      } else if (!multiply_planes(task, block, bias, sums) || has_uneven_tiles) {
        repair(task, block, bias, sums);
      }
      store(task, channel, channels, sums);
    }
  }

 private:
  // So that a tile's planes fall in different sets of the cache.
  static int64_t odd_lines(int64_t values) {
    constexpr int64_t line = kHostAlignment / sizeof(T);
    return (ceil_div(values, line) | 1) * line;
  }

  static int64_t rows_of(const Task& task) {
    return task.items * task.frames.steps * task.frames.width;
  }

  int64_t staged_tiles(const Task& task) const {
    if (tile == nullptr) return 0;
    return task.items * (task.frames.steps / tile->outputs + tile->segments - 1) *
           task.frames.width;
  }

  int64_t product_pitch() const { return odd_lines(tile->planes * columns.panel_columns); }

  Window window_of(const Task& task) const {
    return {pass, tile, task.frames.width, task.frames.steps};
  }

  void load(const Task& task) {
    const Window window = window_of(task);
    const int64_t start = pass.input_start + task.frames.first * pass.stride;
    const int64_t rows = task.frames.steps * task.frames.width;
    const int64_t row_stride = pass.stride * pitch_;
    for (int64_t item = 0; item < task.items; ++item) {
      const int64_t base = item * window.frames() * pitch_;
      window.load(stages_, {task.first_item + item, task.group * inputs_, start}, inputs_, pitch_,
                  input_.data() + base);
      int64_t* offsets = frame_offsets_ + item * rows;
      for (int64_t row = 0; row < rows; ++row) offsets[row] = base + row * row_stride;
    }
  }

  void transform(const Task& task) {
    const int64_t width = task.frames.width;
    const int64_t tile_steps = task.frames.steps / tile->outputs;
    const int64_t row_stride = pass.stride * pitch_;
    TileTransform<T> transform{.frame_stride = width * row_stride,
                               .planes = planes_.data(),
                               .plane_stride = plane_stride_,
                               .channels = row_stride};
    int64_t* offset = tile_offsets_;
    for (int64_t item = 0; item < task.items; ++item) {
      T* first = input_.data() + frame_offsets_[item * task.frames.steps * width];
      for (int64_t step = 0; step < tile_steps + tile->segments - 1; ++step) {
        const int64_t last_row = (step * tile->outputs + tile->length) * width;
        guard_->measure(task, input_.data(), first + last_row * row_stride);
        for (int64_t across = 0; across < width; ++across, transform.planes += plane_pitch_) {
          transform.frames = first + (step * tile->outputs * width + across) * row_stride;
          stages_.kernels().tiles[tile->kind].to_planes(transform);
          if (step < tile_steps) *offset++ = transform.planes - planes_.data();
        }
      }
    }
  }

  // Columns by rows: in y itself, if they are one plain block of it.
  Block<T> sums_for(const Task& task, int64_t channel, int64_t channels) const {
    const int64_t row_pitch = pass.phases * channels;
    const Block<T> in_scratch{sums_.data(), row_pitch, rows_of(task), 1, row_pitch};
    const bool is_one_run = task.frames.steps == 1 || task.frames.width == pass.dilation;
    if (pass.output_step > 1 || task.items > 1 || !is_one_run) return in_scratch;
    const Place place{task.first_item, channel, pass.output_start + task.frames.first};
    return stages_.result_in_place(place, channels, rows_of(task), true).value_or(in_scratch);
  }

  // The bias of each column, in whole vectors.
  const T* spread_bias(int64_t channel, int64_t channels) {
    const T* bias = stages_.bias(channel);
    if (bias == nullptr) return nullptr;
    T* end = bias_.data();
    for (int64_t phase = 0; phase < pass.phases; ++phase) end = std::copy_n(bias, channels, end);
    std::fill(end, bias_.data() + columns.block_columns, T{});
    return bias_.data();
  }

  void multiply_taps(const Task& task, int64_t block, const Panels<T>& direct, const T* bias,
                     const Block<T>& sums, const int64_t* offsets) const {
    const int64_t tap_stride = window_of(task).tap_distance * pitch_;
    const bool taps_adjoin = pass.dilation == 1 && pitch_ == inputs_ && sgemm == nullptr;
    columns.for_each_panel(block, [&](int64_t column, int64_t count, int64_t weight_pitch) {
      multiply(stages_.kernels(),
               {.input = input_.data(),
                .row_offsets = offsets,
                .rows = sums.frames,
                .taps = taps_adjoin ? 1 : pass.taps,
                .tap_stride = tap_stride,
                .depth = taps_adjoin ? direct.depth : inputs_,
                .weights = direct.panel(task.group * columns.blocks + block, column),
                .weight_pitch = weight_pitch,
                .columns = count,
                .bias = bias != nullptr ? bias + column : nullptr,
                .out = sums.data + column,
                .out_pitch = sums.frame_stride},
               sgemm);
    });
  }

  // Returns false if a sum may be NaN or infinite.
  bool multiply_planes(const Task& task, int64_t block, const T* bias, const Block<T>& sums) {
    const int64_t width = task.frames.width;
    const int64_t tiles = rows_of(task) / tile->outputs;
    const int64_t depth = pass.stride * inputs_;
    // Toom-Cook's last plane has only the last tap, which some frames of a stride lack.
    const int64_t last_depth =
        tile->is_toom_cook() ? (pass.taps - (tile->taps - 1) * pass.stride) * inputs_ : depth;
    const int64_t tile_pitch = product_pitch();
    const auto from_planes = stages_.kernels().tiles[tile->kind].from_planes;
    bool is_finite = true;
    columns.for_each_panel(block, [&](int64_t column, int64_t count, int64_t weight_pitch) {
      const T* weights = panels.panel(task.group * columns.blocks + block, column);
      for (int64_t plane = 0; plane < tile->planes; ++plane) {
        multiply(stages_.kernels(),
                 {.input = planes_.data() + plane * plane_stride_,
                  .row_offsets = tile_offsets_,
                  .rows = tiles,
                  .taps = tile->segments,
                  .tap_stride = width * plane_pitch_,
                  .depth = plane == tile->planes - 1 ? last_depth : depth,
                  .weights = weights + plane * panels.depth * weight_pitch,
                  .weight_pitch = weight_pitch,
                  .columns = weight_pitch,
                  .out = products_.data() + plane * weight_pitch,
                  .out_pitch = tile_pitch},
                 sgemm);
      }
      TileTransform<T> transform{.frame_stride = width * sums.frame_stride,
                                 .planes = products_.data(),
                                 .plane_stride = weight_pitch,
                                 .channels = count,
                                 .outputs = tile->outputs,
                                 .bias = bias != nullptr ? bias + column : nullptr};
      for (int64_t row = 0; row < sums.frames; row += tile->outputs * width) {
        for (int64_t across = 0; across < width; ++across, transform.planes += tile_pitch) {
          transform.frames = sums.data + (row + across) * sums.frame_stride + column;
          is_finite &= from_planes(transform);
        }
      }
    });
    return is_finite;
  }

  // A tile spreads a NaN or an infinity over all of its outputs, and its transforms can overflow.
  // Each such frame is made again by the direct sum, as are those of uneven tiles.
  void repair(const Task& task, int64_t block, const T* bias, const Block<T>& sums) const {
    const auto is_sound = [&](int64_t row) {
      return !guard_->is_uneven(row) &&
             stages_.kernels().all_finite(sums.data + row * sums.frame_stride, sums.channels);
    };
    const Panels<T> direct = packed_panels<T>(job.filter, pass, columns, nullptr);
    for (int64_t row = 0; row < sums.frames; ++row) {
      const int64_t first = row;
      while (row < sums.frames && !is_sound(row)) ++row;
      if (row == first) continue;
      multiply_taps(task, block, direct, bias, sums.frames_between(first, row),
                    frame_offsets_ + first);
    }
  }

  void store(const Task& task, int64_t channel, int64_t channels, const Block<T>& block) const {
    const auto [first, width, steps] = task.frames;
    const int64_t run_rows = width == pass.dilation ? steps * width : width;
    const int64_t row_pitch = block.frame_stride;
    T* sums = block.data;
    for (int64_t item = task.first_item; item < task.first_item + task.items; ++item) {
      for (int64_t step = 0; step < steps; step += run_rows / width, sums += run_rows * row_pitch) {
        const int64_t start = pass.output_start + (first + step * pass.dilation) * pass.output_step;
        stages_.store_phases({item, channel, start}, pass,
                             {sums, channels, run_rows * pass.phases, 1, row_pitch / pass.phases});
      }
    }
  }

  Stages<T> stages_;
  int64_t inputs_;
  int64_t pitch_;
  int64_t plane_pitch_;
  int64_t plane_stride_;
  Buffer<T> input_;     // [item][frame of the window][channel]
  Buffer<T> planes_;    // [plane][tile][frame of the stride][channel]
  Buffer<T> products_;  // [tile][plane][column of a panel]
  Buffer<T> sums_;      // [row][column of a block]
  Buffer<T> bias_;
  std::optional<TileGuard<T>> guard_;
  Scratch offsets_;
  int64_t* frame_offsets_;  // of each row's first tap, in input_
  int64_t* tile_offsets_;   // of each tile, in a plane
};

}  // namespace

template <class T>
void run_panels(const Work& work) {
  const Job& job = work.job;
  const Pass& pass = work.pass;
  const Plan& plan = work.plan;
  const Registers& registers = kernels<Kernels<T>>().registers;
  const Columns columns(job.filter.shape, pass.phases, registers, plan.multiplier);
  const Tile* tile = plan.tile_or_null();
  const Shared<T> shared{job,
                         pass,
                         tile,
                         columns,
                         packed_panels<T>(job.filter, pass, columns, tile),
                         plan.multiplier == Multiplier::matrix_unit ? work.profile.sgemm : nullptr};
  const Blocking blocking(work, columns, registers);
  parallel_for(blocking.tasks(), plan.nanoseconds / blocking.tasks(),
               [&](int64_t begin, int64_t end) {
                 Worker<T> worker(shared, blocking.task(0));
                 for (int64_t index = begin; index < end; ++index) worker.run(blocking.task(index));
               });
}

template void run_panels<float>(const Work&);
template void run_panels<double>(const Work&);

}  // namespace planish::cpu::conv
