// Takes the cheapest of: each factoring into radices, times each number of points in a thread,
// times a few numbers of lines in a group.
#include "gpu/fft/pass_planner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "drivers/driver.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;
using Radices = std::vector<uint32_t>;

// Fewer neighbouring points than this, in a load or a store, waste memory transactions.
constexpr uint32_t kShortestRun = 8;

// Adds each way to finish `chosen` with `stages` more radices, which fall, in each rotation.
void add_factorings(uint32_t rest, uint32_t stages, Radices& chosen, std::vector<Radices>& all) {
  if (stages == 0) {
    for (size_t shift = 0; rest == 1 && shift < chosen.size(); ++shift) {
      if (shift == 0 || chosen != all.back()) all.push_back(chosen);
      std::ranges::rotate(chosen, chosen.begin() + 1);
    }
    return;
  }
  for (uint32_t radix = chosen.empty() ? kMaxRadix : chosen.back(); radix > 1; --radix) {
    if (rest % radix != 0) continue;
    chosen.push_back(radix);
    add_factorings(rest / radix, stages - 1, chosen, all);
    chosen.pop_back();
  }
}

// With the fewest stages, and one more, which may hold fewer points or read longer runs.
std::vector<Radices> factorings_of(uint32_t points) {
  if (points == 1) return {{1}};
  std::vector<Radices> all;
  Radices chosen;
  for (uint32_t stages = 1; stages <= kMaxStages; ++stages) {
    const bool is_last = !all.empty() && stages >= 3;
    add_factorings(points, stages, chosen, all);
    if (is_last) break;
  }
  return all;
}

// The fewest lines that make a group large enough, and fill its SIMD-groups well. Lines that
// are neighbours in memory must also make a run.
uint32_t lines_for(const FftProfile& fft, const Shape& shape, uint32_t max_threads) {
  const uint32_t most =
      std::min(max_threads / shape.threads_per_line, kMaxPointsInGroup / shape.points);
  if (most == 0) return 0;
  const uint32_t enough = ceil_div(fft.fewest_threads, shape.threads_per_line);
  if (has(shape.load_options | shape.store_options, kAcross)) {
    const uint32_t roomy =
        std::clamp(kSharedWords / 2 / shape.points, fft.points_in_sector, kShortestRun);
    return std::bit_floor(std::min(most, std::max(roomy, std::bit_ceil(enough))));
  }
  const uint32_t in_one_round = std::max(kSharedWords * 7 / 16 / shape.points, 1U);
  const auto idle = [&](uint32_t lines) {
    const uint32_t threads = lines * shape.threads_per_line;
    return static_cast<double>(round_up(threads, kSimdWidth)) / threads;
  };
  uint32_t best = std::min({enough, most, in_one_round});
  for (uint32_t lines = best; lines <= std::min({3 * enough, most, in_one_round}); ++lines) {
    if (idle(lines) < idle(best) - 0.03) best = lines;
  }
  return best;
}

// With the gaps that exchanges leave. Threads that go across lines need it odd.
uint32_t shortest_pitch(const Shape& shape) {
  uint32_t pitch = shape.layout(shape.after(shape.steps() - 1)).in_round;
  for (uint32_t step = 1; step < shape.steps(); ++step) {
    if (step == shape.stages) continue;
    const auto [period, swizzle, points] = shape.layout_before(step);
    pitch = std::max(pitch, points + (period == 0 ? 0 : points / period));
  }
  const bool is_across = has(shape.load_options | shape.store_options, kAcross);
  return is_across && !shape.is_power_of_two() ? pitch | 1 : pitch;
}

// Sets the fewest rounds that fit threadgroup memory, and their pitch.
bool fit_rounds(Shape& shape) {
  const bool reorders = has(shape.options, kRader) || has(shape.load_options, kFlat) ||
                        has(shape.store_options, kFlat);
  const uint32_t most = reorders ? 1 : shape.is_power_of_two() ? 2 : kMostRounds;
  for (shape.rounds = 0; shape.rounds <= most; ++shape.rounds) {
    shape.line_pitch = shortest_pitch(shape);
    if (threadgroup_bytes(shape) <= kMaxThreadgroupBytes) return true;
  }
  return false;
}

class Search {
 public:
  Search(const GpuProfile& profile, const PassRequest& request, uint32_t max_threads)
      : profile_(profile), request_(request), max_threads_(max_threads) {}

  std::optional<PassPlan> best() {
    if (request_.row_points == 0) {
      for (const Radices& radices : factorings_of(request_.points)) try_radices(radices);
      return best_;
    }
    for (const Radices& down : factorings_of(request_.points / request_.row_points)) {
      for (Radices radices : factorings_of(request_.row_points)) {
        radices.insert(radices.end(), down.begin(), down.end());
        if (radices.size() <= kMaxStages) try_radices(radices);
      }
    }
    return best_;
  }

 private:
  void try_radices(const Radices& radices) {
    Shape shape{.points = request_.points,
                .row_points = request_.row_points != 0 ? request_.row_points : request_.points,
                .options = request_.options,
                .load_options = request_.load_options,
                .store_options = request_.store_options};
    for (const uint32_t radix : radices) shape.radices |= radix << (kRadixBits * shape.stages++);

    // Each count of threads gives some stage a whole number of butterflies in each.
    for (uint32_t held = 1; held <= kRegisters; ++held) {
      if (std::ranges::none_of(radices, [&](uint32_t radix) { return held % radix == 0; }))
        continue;
      shape.threads_per_line = ceil_div(shape.points, held);
      if (most_points(shape) <= kRegisters) try_threads(shape);
    }
  }

  void try_threads(Shape shape) {
    shape.lines =
        request_.lines != 0 ? request_.lines : lines_for(profile_.fft, shape, max_threads_);
    double cost = try_lines(shape);
    while (request_.lines == 0 && has(shape.load_options | shape.store_options, kAcross)) {
      shape.lines *= 2;
      const double previous = std::exchange(cost, try_lines(shape));
      if (cost >= previous) break;
    }
  }

  // These two return the least cost that they meet.
  double try_lines(Shape shape) {
    double least = consider(shape);
    if (!request_.may_flatten) return least;

    // The threads' flat slots are each whole lines, and whole sectors of memory.
    const uint32_t threads =
        std::lcm(shape.points, profile_.fft.points_in_sector * shape.threads_per_line);
    shape.lines = round_up(shape.lines, threads / shape.threads_per_line);
    const auto flatten = [&](uint32_t& edge, Distribution held) {
      if (held.across || run_length(shape, held) >= kShortestRun) return;
      edge |= kFlat;
      least = std::min(least, consider(shape));
    };
    flatten(shape.store_options, shape.after(shape.steps() - 1));
    flatten(shape.load_options, shape.before(0));
    return least;
  }

  double consider(Shape shape) {
    if (shape.lines == 0 || shape.threads() > max_threads_ || !fit_rounds(shape)) return INFINITY;
    if (has(shape.options, kPaired) && shape.lines % 2 != 0) return INFINITY;
    const double cost = cost_of(profile_, shape, request_.conditions);
    if (!best_ || cost < best_->cost) best_ = {shape, cost};
    return cost;
  }

  const GpuProfile& profile_;
  PassRequest request_;
  uint32_t max_threads_;
  std::optional<PassPlan> best_;
};

}  // namespace

std::optional<PassPlan> plan_pass(const GpuProfile& profile, const PassRequest& request,
                                  uint32_t max_threads) {
  if (request.points > kMaxPointsInGroup) return std::nullopt;
  return Search(profile, request, max_threads).best();
}

}  // namespace planish::gpu::fft
