// The input that a block of output frames needs, staged with channels fastest.
#pragma once

#include "cpu/conv/stages.h"
#include "cpu/conv/tiles.h"

namespace planish::cpu::conv {

// The frames first + step * dilation + i, for step < steps and i < width. The direct sum takes one
// step. Tiles run along the steps, and `width` is then at most the dilation.
struct Frames {
  int64_t first;
  int64_t width;
  int64_t steps;
};

// Runs of input, one for each step and tap, laid end to end. Runs that would overlap are one, so
// that a window is never much larger than its outputs need, however large the dilation.
struct Window {
  // `tile` is null for the direct sum.
  Window(const planish::conv::Part& pass, const Tile* tile, int64_t width, int64_t steps)
      : runs(tile != nullptr ? steps + (tile->segments - 2) * tile->outputs + tile->length
                             : pass.taps),
        run_length(tile != nullptr ? width * pass.stride : (width - 1) * pass.stride + 1),
        run_distance(tile != nullptr ? pass.dilation * pass.stride : pass.dilation),
        tap_distance(std::min(pass.dilation, run_length)) {
    if (run_distance > run_length) return;
    run_length += (runs - 1) * run_distance;
    runs = 1;
  }

  int64_t frames() const { return runs * run_length; }

  template <class T>
  void load(const Stages<T>& stages, Place place, int64_t channels, int64_t pitch, T* data) const {
    for (int64_t run = 0; run < runs; ++run, place.start += run_distance) {
      stages.load(place, {data + run * run_length * pitch, channels, run_length, 1, pitch});
    }
  }

  int64_t runs;
  int64_t run_length;
  int64_t run_distance;  // in x
  int64_t tap_distance;  // in the window
};

}  // namespace planish::cpu::conv
