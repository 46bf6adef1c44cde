// A model that ranks passes. Memory, arithmetic, or a group's own waits may be the limit, so
//
//   cost = cbrt(memory**3 + work**3 + waits**3) + the last group on each core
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

double typical_job_points(const FftProfile& fft, bool is_small) {
  return static_cast<double>(is_small ? fft.large_job_points / 4 : fft.large_job_points * 8);
}

// A core has four schedulers. A group so large that it runs alone keeps all four for as long as the
// one with the most SIMD-groups takes.
uint32_t lanes_of(const Shape& shape) {
  return round_up(shape.threads(), shape.threads() > 512 ? 4 * kSimdWidth : kSimdWidth);
}

double work_for_each_point(const FftProfile& fft, const Shape& shape) {
  static const auto operations = [] {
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
        step % shape.stages == 0 ? 0 : fft.exchange_work + fft.round_work * shape.rounds;
    for_thread += shape.butterflies(shape.after(step)) *
                  (fft.butterfly_work + radix * (operations[radix] + exchange));
  }
  double work = for_thread * lanes_of(shape) / (shape.points * shape.lines);
  if (has(shape.options, kTwiddle)) work += fft.root_work;
  if (has(shape.options, kRader)) work += fft.rader_work;
  if (has(shape.options, kFilter)) work += fft.table_work;
  for (const uint32_t edge : {shape.load_options, shape.store_options}) {
    if (has(edge, kChirp)) work += fft.table_work;
    if (has(edge, kFlat)) work += fft.flat_work;
    if (has(edge, kRealProcessing)) work += fft.real_processing_work;
  }
  return work;
}

// Bluestein's padding, which is about half of the points, is neither read nor written.
double edge_cost(const FftProfile& fft, const Shape& shape, uint32_t edge, Distribution held,
                 double waste) {
  const uint32_t run = has(edge, kFlat) ? kSimdWidth : run_length(shape, held);
  const bool splits_sectors = run < fft.points_in_sector && shape.points > 2;
  return (splits_sectors ? (2 + waste) / run : 0.5 + waste / run) / (has(edge, kChirp) ? 2 : 1);
}

double memory_cost(const FftProfile& fft, const Shape& shape, bool is_ragged_across) {
  const Distribution first = shape.before(0);
  const Distribution result = shape.after(shape.steps() - 1);
  const bool is_ragged = has(shape.store_options, kRealProcessing) || has(shape.options, kRader) ||
                         (result.span | run_length(shape, result)) % fft.points_in_sector != 0;
  double store_waste = fft.run_waste;
  if (!result.across && is_ragged) store_waste += fft.ragged_waste;
  if (result.across && is_ragged_across) store_waste += fft.ragged_across_waste;
  return edge_cost(fft, shape, shape.load_options, first,
                   first.across ? fft.read_across_waste : fft.run_waste) +
         edge_cost(fft, shape, shape.store_options, result, store_waste);
}

}  // namespace

double cost_of(const GpuProfile& profile, const Shape& shape, Conditions conditions) {
  const FftProfile& fft = profile.fft;
  const double registers = lanes_of(shape) * thread_registers(shape);
  const double fitting =
      std::min(profile.registers_in_core / registers,
               1.0 * profile.threadgroup_bytes_in_core / threadgroup_bytes(shape));
  const double groups = std::clamp<double>(std::floor(fitting), 1, profile.groups_in_core);
  const double excess =
      std::max({registers / profile.registers_in_core,
                1.0 * thread_registers(shape) / profile.registers_in_thread, 1.0});
  const double spills = 1 + fft.spill_slowness * (excess - 1);
  const double points = shape.points * shape.lines;

  const double memory = memory_cost(fft, shape, conditions.is_ragged_across);
  const double work = work_for_each_point(fft, shape) * spills / fft.work_in_copy;
  const double waits = (fft.latency / points + fft.lone_slowness * work) / groups;
  const double last_group =
      points * work * std::max(1.0, 1.0 * profile.threads_to_fill_core / shape.threads());
  return std::cbrt(memory * memory * memory + work * work * work + waits * waits * waits) +
         last_group * profile.cores / typical_job_points(fft, conditions.is_small);
}

double dispatch_cost(const FftProfile& profile, bool is_small) {
  return profile.dispatch / typical_job_points(profile, is_small);
}

uint32_t most_points(const Shape& shape) {
  uint32_t most = 0;
  for (uint32_t step = 0; step < shape.stages; ++step) {
    most = std::max(most, shape.radix(step) * shape.butterflies(shape.before(step)));
  }
  return most;
}

uint32_t thread_registers(const Shape& shape) {
  // Besides the points, there are twiddles and addresses in flight, and some passes hold more.
  const bool holds_more =
      has(shape.load_options, kRealProcessing) || has(shape.options, kFilter) || shape.rounds > 1;
  uint32_t for_two_points = holds_more ? 5 : 4;
  if (has(shape.load_options | shape.store_options, kFlat)) {
    for_two_points += has(shape.store_options, kRealProcessing) ? 6 : 1;
  }
  return round_up(for_two_points * most_points(shape) / 2 + 28, 8);
}

uint32_t threadgroup_bytes(const Shape& shape) {
  return round_up(shape.line_pitch * shape.lines, 32) * (shape.rounds == 0 ? 2 : 1) * sizeof(float);
}

uint32_t run_length(const Shape& shape, Distribution held) {
  return held.across ? shape.lines : std::min(shape.threads_per_line, held.span);
}

}  // namespace planish::gpu::fft
