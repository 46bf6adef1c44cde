// Cuts a dense convolution into blocks that stay in cache, and those into tasks for the threads.
//
// A block's rows are the rows of its matrix products: frames for the direct sum, or tiles. A tile
// covers frames a dilation apart, so time is folded into lines. With a dilation of 3 and tiles of
// 2 outputs:
//
//              line 0  line 1  line 2
//     tile 0    0  3    1  4    2  5
//     tile 1    6  9    7 10    8 11
//
// A block is a box of items, tiles along a line, and lines. For the direct sum, every frame is a
// line of one tile.
#pragma once

#include "cpu/conv/packing.h"
#include "cpu/conv/plan.h"
#include "cpu/conv/window.h"

namespace planish::cpu::conv {

// One block, for some channel blocks of one group.
struct Task {
  int64_t group;
  int64_t first_block;
  int64_t blocks;
  int64_t first_item;
  int64_t items;
  Frames frames;
};

// The values of scratch that a line of `tiles` takes, with `inputs` values in each frame.
double line_scratch(int64_t inputs, const Tile& tile, const Columns& columns, int64_t tiles);

class Blocking {
 public:
  Blocking(const Work& work, const Columns& columns, const Registers& registers);

  int64_t tasks() const { return groups_ * splits_ * blocks_.rows(); }

  // No task has more items, or more frames either way, than task 0.
  Task task(int64_t index) const;

 private:
  struct Box {
    int64_t items, tiles, lines;

    int64_t rows() const { return items * tiles * lines; }
  };

  void fit_in_cache(const Work& work, const Columns& columns, int64_t register_rows);
  void fit_in_scratch(const Work& work, const Columns& columns, int64_t register_rows,
                      int64_t threads);
  void share_among(int64_t threads, int64_t register_rows);
  void count_blocks();

  int64_t groups_;
  int64_t channel_blocks_;
  int64_t dilation_;
  int64_t tile_outputs_;  // 1 for the direct sum
  int64_t shared_tiles_;  // at the end of a block's line, which the next block transforms again
  int64_t weight_bytes_;  // of one group, packed
  int64_t least_rows_;    // to repay a read of the weights

  Box whole_;
  Box block_;
  Box blocks_;          // how many there are, each way
  int64_t splits_ = 1;  // of the channel blocks, when there are too few blocks for the threads
};

}  // namespace planish::cpu::conv
