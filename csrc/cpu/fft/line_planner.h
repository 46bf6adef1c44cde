// Chooses how to transform one line by itself, from a cost model and without measuring.
#pragma once

#include "cpu/fft/lane_planner.h"

namespace planish::cpu::fft {

// One line seen as a matrix: transforms down its columns, then along its rows.
struct GridPlan {
  LanePlan down;
  LanePlan along;
  double cost = kNever;

  int64_t length() const { return down.length * along.length; }
};

// A twiddle for every point saves a multiplication, and is kept while it stays in level 2 cache.
inline constexpr size_t kLargestFullTwiddleBytes = 64 << 10;

// Whether one kernel can do a grid's whole first step, on dense lines.
bool is_turned(const Machine& machine, const LanePlan& down, const LanePlan& along);

// One line of any length. Rader's and Bluestein's algorithms convolve, on `grid`.
struct LinePlan {
  enum class Algorithm : uint8_t { grid, rader, bluestein };

  Algorithm algorithm;
  GridPlan grid;
  double cost;
};

// `points_used` counts the inputs that may be other than zero plus the outputs that are wanted.
// `is_dense` says that both sides are expected to be whole points without gaps.
LinePlan plan_line(LanePlanner& lanes, int64_t length, int64_t points_used, bool is_dense);

}  // namespace planish::cpu::fft
