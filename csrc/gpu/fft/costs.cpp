// The model only ranks plans. Its constants were fitted to 500 timings of passes on an H100, which
// it gives to about 8%.
#include "gpu/fft/costs.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fft/numbers.h"
#include "drivers/driver.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;

// Work is counted in a butterfly's operations. A GPU does this many while it copies a point.
constexpr double kWorkPerCopy = 163;

constexpr double kTurnWork = 22;  // for each butterfly; the others are for each point
constexpr double kExchangeWork = 9.3;
constexpr double kRoundWork = 4.8;
constexpr double kRootWork = 15;
constexpr double kRaderWork = 73;
constexpr double kTableWork = 16;  // a chirp or a filter
constexpr double kFlatWork = 25;
constexpr double kUntangleWork = 48;

// Points' worth of time that memory loses on each run that is read or written.
constexpr double kRunWaste = 0.2;
constexpr double kReadAcrossWaste = 1.1;
constexpr double kRaggedWaste = 0.3;
constexpr double kRaggedAcrossWaste = 6;  // the rest of a sector comes late, from another group

// A group alone on its core waits this many points' worth for memory, and works this much slower.
constexpr double kLatency = 1400;
constexpr double kLoneSlowness = 1.7;

// A job ends with one group on each core, which takes longer yet if it has fewer threads than this.
constexpr double kCores = 132;
constexpr double kThreadsToFillCore = 256;

constexpr double kPointsInDispatch = 850'000;  // that are copied in the time that one takes

constexpr uint32_t kRegisterFile = 65536;
constexpr uint32_t kMostGroups = 16;

double typical_job_points(bool is_small) {
  return is_small ? kFewestPointsInLargeJob / 4 : kFewestPointsInLargeJob * 8;
}

// A core is in four parts, so a group that has it to itself takes SIMD-groups in fours.
uint32_t lanes_of(const Shape& shape) {
  return round_up(shape.threads(), shape.threads() > 512 ? 4 * kSimdWidth : kSimdWidth);
}

double work_for_each_point(const Shape& shape) {
  static const auto butterfly_work = [] {
    std::array<double, kMaxRadix + 1> table{};
    for (int radix = 1; radix < std::ssize(table); ++radix) {
      table[radix] = fourier::butterfly_operations(radix);
    }
    return table;
  }();
  double for_thread = 0;
  for (uint32_t step = 0; step < shape.steps(); ++step) {
    const uint32_t radix = shape.radix(step);
    const double exchange =
        step % shape.stages == 0 ? 0 : kExchangeWork + kRoundWork * shape.rounds;
    for_thread +=
        shape.turns(shape.after(step)) * (kTurnWork + radix * (butterfly_work[radix] + exchange));
  }
  double work = for_thread * lanes_of(shape) / (shape.points * shape.lines);
  if (has(shape.options, kTwiddle)) work += kRootWork;
  if (has(shape.options, kRader)) work += kRaderWork;
  if (has(shape.options, kFilter)) work += kTableWork;
  for (const uint32_t edge : {shape.load_options, shape.store_options}) {
    if (has(edge, kChirp)) work += kTableWork;
    if (has(edge, kFlat)) work += kFlatWork;
    if (has(edge, kUntangle)) work += kUntangleWork;
  }
  return work;
}

// Bluestein's padding, which is about half of the points, is neither read nor written.
double edge_cost(const Shape& shape, uint32_t edge, Arrangement held, double waste) {
  const uint32_t run = has(edge, kFlat) ? kSimdWidth : run_length(shape, held);
  const bool splits_sectors = run < kPointsInSector && shape.points > 2;
  return (splits_sectors ? (2 + waste) / run : 0.5 + waste / run) / (has(edge, kChirp) ? 2 : 1);
}

double memory_cost(const Shape& shape, bool is_ragged_across) {
  const Arrangement first = shape.before(0);
  const Arrangement result = shape.after(shape.steps() - 1);
  const bool is_ragged = has(shape.store_options, kUntangle) || has(shape.options, kRader) ||
                         (result.span | run_length(shape, result)) % kPointsInSector != 0;
  double store_waste = kRunWaste;
  if (!result.across && is_ragged) store_waste += kRaggedWaste;
  if (result.across && is_ragged_across) store_waste += kRaggedAcrossWaste;
  return edge_cost(shape, shape.load_options, first, first.across ? kReadAcrossWaste : kRunWaste) +
         edge_cost(shape, shape.store_options, result, store_waste);
}

}  // namespace

// Memory, arithmetic, or the time that a group takes by itself may be the limit.
double cost_of(const Shape& shape, Conditions conditions) {
  const double registers = lanes_of(shape) * thread_registers(shape);
  const double groups = std::clamp<double>(std::floor(kRegisterFile / registers), 1, kMostGroups);
  const double spills = std::max(registers / kRegisterFile, 1.0);
  const double points = shape.points * shape.lines;

  const double memory = memory_cost(shape, conditions.is_ragged_across);
  const double work = work_for_each_point(shape) * spills / kWorkPerCopy;
  const double waits = (kLatency / points + kLoneSlowness * work) / groups;
  const double last_group = points * work * std::max(1.0, kThreadsToFillCore / shape.threads());
  return std::cbrt(memory * memory * memory + work * work * work + waits * waits * waits) +
         last_group * kCores / typical_job_points(conditions.is_small);
}

double dispatch_cost(bool is_small) { return kPointsInDispatch / typical_job_points(is_small); }

uint32_t most_points(const Shape& shape) {
  uint32_t most = 0;
  for (uint32_t step = 0; step < shape.stages; ++step) {
    most = std::max(most, shape.radix(step) * shape.turns(shape.before(step)));
  }
  return most;
}

uint32_t thread_registers(const Shape& shape) {
  // Besides the points, there are twiddles and addresses in flight, and some passes hold more.
  const bool holds_more =
      has(shape.load_options, kUntangle) || has(shape.options, kFilter) || shape.rounds > 1;
  uint32_t for_two_points = holds_more ? 5 : 4;
  if (has(shape.load_options | shape.store_options, kFlat)) {
    for_two_points += has(shape.store_options, kUntangle) ? 6 : 1;
  }
  return round_up(for_two_points * most_points(shape) / 2 + 28, 8);
}

uint32_t threadgroup_bytes(const Shape& shape) {
  return round_up(shape.line_pitch * shape.lines, 32) * (shape.rounds == 0 ? 2 : 1) * sizeof(float);
}

uint32_t run_length(const Shape& shape, Arrangement held) {
  return held.across ? shape.lines : std::min(shape.threads_per_line, held.span);
}

}  // namespace planish::gpu::fft
