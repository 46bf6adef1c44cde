// Chooses how to transform one line by itself: the cheapest four-step transform, which costs
//   ceil(columns / lanes) * cost(rows) + ceil(rows / lanes) * cost(columns) + the transposition,
// or a convolution by two of them, if the length has a large prime factor.
#pragma once

#include "cpu/fft/lane_planner.h"

namespace planish::cpu::fft {

// One line seen as a matrix: transforms down its columns, then along its rows.
struct FourStepPlan {
  LanePlan down;
  LanePlan along;
  double cost = kNever;

  int64_t length() const { return down.length * along.length; }
};

// A twiddle for every point saves a multiplication, and is kept while it stays in level 2 cache.
inline size_t largest_full_twiddle_bytes(const CpuProfile& profile) {
  return profile.l2_bytes / 16;
}

// Whether one kernel can do the whole first step, on dense lines.
bool is_fused(const Machine& machine, const LanePlan& down, const LanePlan& along);

// One line of any length. Rader's and Bluestein's algorithms convolve, by `matrix`.
struct LinePlan {
  enum class Algorithm : uint8_t { four_step, rader, bluestein };

  Algorithm algorithm;
  FourStepPlan matrix;
  double cost;
};

// `points_used` counts the inputs that may be other than zero plus the outputs that are wanted.
// `is_dense` says that both sides are expected to be whole points without gaps.
LinePlan plan_line(LanePlanner& lanes, int64_t length, int64_t points_used, bool is_dense);

}  // namespace planish::cpu::fft
