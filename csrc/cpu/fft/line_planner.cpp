#include "cpu/fft/line_planner.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fft/numbers.h"

namespace planish::cpu::fft {
namespace {

using namespace fourier;

// What is left of a matrix's cost where one kernel does its first step: if its blocks are whole,
// and if the last one overlaps another.
constexpr double kFusedShare = 0.65;
constexpr double kRaggedFusedShare = 0.8;

// A fused step holds all of its rows at once, and past 16 of them 16 registers are far too few.
constexpr double kSpilledFusedPenalty = 1.12;

// For each point of a pass over the line itself, whose points are `pitch` apart. At a multiple of
// 2 KiB they share a set or two of the cache, which more than eight overflow. From a Zen 5.
double conflict_cost(const Machine& machine, int radix, int64_t pitch) {
  constexpr double kCycles = 4;
  return radix > 8 && pitch * machine.vec_bytes / machine.lanes % 2048 == 0 ? kCycles : 0;
}

FourStepPlan best_four_step(LanePlanner& lanes, int64_t length, bool is_dense) {
  const Machine& machine = lanes.machine();
  FourStepPlan best;
  const int64_t largest_prime = largest_prime_factor(length);
  if (largest_prime > kLargestPrimeRadix) return best;
  for (const int64_t rows : divisors(length)) {
    const int64_t columns = length / rows;
    // Very uneven matrices never win, and are slow to search.
    if (std::max(rows, columns) > std::max(1024 * std::min(rows, columns), largest_prime)) continue;
    const LanePlan& down = lanes.plan(rows);
    const LanePlan& along = lanes.plan(columns);
    if (down.cost + along.cost == kNever) continue;

    const auto column_blocks = static_cast<double>(ceil_div(columns, machine.lanes));
    const auto row_blocks = static_cast<double>(ceil_div(rows, machine.lanes));
    double cost = machine.cycles().call + column_blocks * down.cost + row_blocks * along.cost +
                  column_blocks * row_blocks * machine.lanes * machine.cycles().four_step_transpose;
    if (columns < machine.lanes || !has_kernel(down.radices.front())) {
      cost += column_blocks * static_cast<double>(rows) * machine.cycles().staged;
    }
    if (rows < machine.lanes || !has_kernel(along.radices.back())) {
      cost += row_blocks * static_cast<double>(columns) * machine.cycles().staged;
    }
    cost += conflict_cost(machine, down.radices.front(), columns) * column_blocks *
                static_cast<double>(rows) +
            conflict_cost(machine, along.radices.back(), rows) * row_blocks *
                static_cast<double>(columns);
    if (is_dense && is_fused(machine, down, along)) {
      if (rows > kLargestTwiddledRadix && machine.registers < 32) cost *= kSpilledFusedPenalty;
      cost *= columns % machine.lanes == 0 ? kFusedShare : kRaggedFusedShare;
    }
    if (cost < best.cost) best = {down, along, cost};
  }
  return best;
}

double convolution_cost(const Machine& machine, const FourStepPlan& matrix) {
  if (matrix.cost == kNever) return kNever;
  return 2 * matrix.cost +
         machine.cycles().filter * static_cast<double>(matrix.length()) / machine.lanes;
}

}  // namespace

bool is_fused(const Machine& machine, const LanePlan& down, const LanePlan& along) {
  const int rows = down.radices.front();
  const size_t bytes = rows * along.length * machine.vec_bytes / machine.lanes;
  return down.radices.size() == 1 && has_kernel(rows) && can_fuse(rows, machine.lanes) &&
         along.length >= machine.lanes && has_kernel(along.radices.back()) &&
         bytes <= largest_full_twiddle_bytes(machine.profile);
}

LinePlan plan_line(LanePlanner& lanes, int64_t length, int64_t points_used, bool is_dense) {
  using enum LinePlan::Algorithm;
  const Machine& machine = lanes.machine();
  const FourStepPlan direct = best_four_step(lanes, length, is_dense);
  LinePlan best{four_step, direct, direct.cost};
  const int64_t largest_prime = largest_prime_factor(length);
  if (largest_prime <= kLargestTwiddledRadix) return best;

  const auto consider = [&](LinePlan::Algorithm algorithm, int64_t points, double extra_cost) {
    const FourStepPlan convolution = best_four_step(lanes, points, false);
    const double cost = convolution_cost(machine, convolution) + extra_cost;
    if (cost < best.cost) best = {algorithm, convolution, cost};
  };
  if (largest_prime == length && length <= std::numeric_limits<int32_t>::max() &&
      lanes.can_convolve(length - 1)) {
    const double point_cost =
        machine.cycles().permuted_point[machine.level_of(length / machine.lanes)];
    consider(rader, length - 1, point_cost * static_cast<double>(length));
  }

  const double chirp_cost =
      machine.cycles().staged * static_cast<double>(2 * points_used) / machine.lanes;
  for (const int64_t padded : convolution_lengths(points_used - 1)) {
    const double least =
        2 * machine.cycles().cheapest_four_step * static_cast<double>(padded) / machine.lanes;
    if (least + chirp_cost < best.cost) consider(bluestein, padded, chirp_cost);
  }
  return best;
}

}  // namespace planish::cpu::fft
