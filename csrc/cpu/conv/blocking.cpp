#include "cpu/conv/blocking.h"

#include "cpu/conv/amx.h"
#include "cpu/conv/register_block.h"

namespace planish::cpu::conv {
namespace {

// The shares of the second-level cache that a block's frames or planes take. Weights have the rest.
constexpr double kFramesShare = 0.375;
constexpr double kPlanesShare = 0.125;
constexpr int64_t kMostFrames = 1024;

// Each block reads all weights, so it has at least this many register blocks of rows: enough to
// hide the wait for them, wherever they lie.
constexpr int64_t kLeastRegisterBlocks = 2;
constexpr int64_t kLeastRegisterBlocksFromLastCache = 4;
constexpr int64_t kLeastRegisterBlocksFromMemory = 6;

// With a large dilation, a block takes at least this many neighbouring frames at a time.
constexpr int64_t kLeastLines = 16;

// The library's last bits may depend on the sizes that it is given, so its blocks are cut for this
// many threads, however many there are.
constexpr int64_t kMatrixUnitThreads = 4;

}  // namespace

double line_scratch(int64_t inputs, const Tile& tile, const Columns& columns, int64_t tiles) {
  const double staged = tiles + tile.segments - 1;
  return inputs * (staged * (tile.outputs + tile.planes) + tile.taps) +
         tiles * (tile.outputs + tile.planes) * columns.block_columns;
}

Blocking::Blocking(const Work& work, const Columns& columns, const Registers& registers)
    : groups_(work.job.filter.shape.groups),
      channel_blocks_(columns.blocks),
      dilation_(work.pass.dilation) {
  const int64_t frames = work.pass.frames;
  const Tile* tile = work.plan.tile_or_null();
  tile_outputs_ = tile != nullptr ? tile->outputs : 1;
  shared_tiles_ = tile != nullptr ? tile->segments - 1 : 0;
  const int64_t lines = tile != nullptr ? std::min(dilation_, frames) : frames;
  whole_ = {work.job.y.batch, ceil_div(ceil_div(frames, lines), tile_outputs_), lines};

  const bool has_matrix_unit = work.plan.multiplier == Multiplier::matrix_unit;
  const int64_t register_rows =
      has_matrix_unit ? kMatrixUnitRows
      : work.plan.multiplier == Multiplier::amx
          ? kAmxSide
          : panel_rows(registers, ceil_div(columns.panel_columns, columns.lanes));
  const int64_t threads = has_matrix_unit ? kMatrixUnitThreads : tasks_wanted(work.plan);
  fit_in_cache(work, columns, register_rows);
  if (tile != nullptr) fit_in_scratch(work, columns, register_rows, threads);
  count_blocks();
  share_among(threads, register_rows);
}

void Blocking::fit_in_cache(const Work& work, const Columns& columns, int64_t register_rows) {
  const Tile* tile = work.plan.tile_or_null();
  const int64_t value_bytes = work.problem.value_bytes;
  const int64_t inputs = work.pass.stride * work.problem.shape.inputs;
  const int64_t depth = tile != nullptr ? tile->planes * tile->segments * inputs
                                        : work.pass.taps * work.problem.shape.inputs;
  weight_bytes_ = value_bytes * depth * columns.blocks * columns.block_columns;
  const bool is_from_memory =
      8 * (weight_bytes_ + work.problem.other_weight_bytes) > 3 * work.profile.last_cache_bytes;
  const int64_t least_blocks = weight_bytes_ <= work.profile.l2_bytes ? kLeastRegisterBlocks
                               : is_from_memory ? kLeastRegisterBlocksFromMemory
                                                : kLeastRegisterBlocksFromLastCache;
  least_rows_ = work.plan.multiplier == Multiplier::matrix_unit ? kLeastMatrixRows
                                                                : register_rows * least_blocks;

  const bool is_in_place = tile != nullptr && columns.blocks == 1;
  const int64_t row_values =
      is_in_place ? std::max(inputs, columns.block_columns) : inputs + columns.block_columns;
  const double share = tile != nullptr ? kPlanesShare / tile->planes : kFramesShare;
  const auto cached_rows =
      static_cast<int64_t>(share * work.profile.l2_bytes / (row_values * value_bytes));
  const int64_t wanted = std::min(cached_rows, kMostFrames / tile_outputs_);
  const int64_t rows = round_up(std::max({wanted, least_rows_, 2 * shared_tiles_}), register_rows);

  // Lines first, then tiles, then items: that is the order of the frames in memory.
  const int64_t lines =
      even_cut(whole_.lines, std::max(rows, kLeastLines), tile != nullptr ? 1 : 2 * register_rows);
  const int64_t tiles =
      even_cut(whole_.tiles, std::max((rows + lines / 2) / lines, 2 * shared_tiles_),
               lines == 1 ? register_rows : 1);
  block_ = {even_cut(whole_.items, rows / (lines * tiles)), tiles, lines};
}

// Halves the block until its scratch is small enough.
void Blocking::fit_in_scratch(const Work& work, const Columns& columns, int64_t register_rows,
                              int64_t threads) {
  const int64_t inputs = work.pass.stride * work.problem.shape.inputs;
  const double allowed = work.problem.tile_scratch_bytes(weight_bytes_, threads);
  const auto scratch_bytes = [&] {
    return work.problem.value_bytes * block_.items * block_.lines *
           line_scratch(inputs, work.plan.tile, columns, block_.tiles);
  };
  const int64_t least_rows = std::min<int64_t>(register_rows, 8);
  while (block_.rows() > least_rows && scratch_bytes() > allowed) {
    // Shorter lines would transform their shared tiles many times over.
    const bool has_short_lines = block_.tiles <= std::max<int64_t>(2 * shared_tiles_, 1);
    int64_t& side = block_.items > 1                      ? block_.items
                    : block_.lines > 1 && has_short_lines ? block_.lines
                                                          : block_.tiles;
    side = side > 2 * register_rows ? round_up(side / 2, register_rows) : ceil_div(side, 2);
  }
}

// Adds tasks until the threads have equal shares, or so many that it does not matter. Splitting
// channels stages the input again, and splitting rows reads the weights again.
void Blocking::share_among(int64_t threads, int64_t register_rows) {
  const auto add_block = [](int64_t whole, int64_t blocks, int64_t& side) {
    side = std::min(side - 1, ceil_div(whole, blocks + 1));
  };
  while (tasks() < 4 * threads && tasks() % threads != 0) {
    if (block_.rows() < 2 * least_rows_ && splits_ < channel_blocks_) {
      ++splits_;
    } else if (block_.items > 1) {
      add_block(whole_.items, blocks_.items, block_.items);
    } else if (block_.tiles > 1) {
      add_block(whole_.tiles, blocks_.tiles, block_.tiles);
    } else if (block_.lines > register_rows) {
      add_block(whole_.lines, blocks_.lines, block_.lines);
    } else {
      return;
    }
    count_blocks();
  }
}

void Blocking::count_blocks() {
  blocks_ = {ceil_div(whole_.items, block_.items), ceil_div(whole_.tiles, block_.tiles),
             ceil_div(whole_.lines, block_.lines)};
}

Task Blocking::task(int64_t index) const {
  const int64_t line = take_axis(index, blocks_.lines) * block_.lines;
  const int64_t tile = take_axis(index, blocks_.tiles) * block_.tiles;
  const int64_t item = take_axis(index, blocks_.items) * block_.items;
  const int64_t split = take_axis(index, splits_);
  const int64_t first_block = split * channel_blocks_ / splits_;
  return {.group = index,
          .first_block = first_block,
          .blocks = (split + 1) * channel_blocks_ / splits_ - first_block,
          .first_item = item,
          .items = std::min(block_.items, whole_.items - item),
          .frames = {.first = tile * tile_outputs_ * dilation_ + line,
                     .width = std::min(block_.lines, whole_.lines - line),
                     .steps = std::min(block_.tiles, whole_.tiles - tile) * tile_outputs_}};
}

}  // namespace planish::cpu::conv
