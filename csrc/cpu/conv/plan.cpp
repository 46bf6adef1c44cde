#include "cpu/conv/plan.h"

#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "cpu/conv/costs.h"

namespace planish::cpu::conv {
namespace {

// A shorter call would spend more on weighing tiles than they could save it.
constexpr double kLeastTileNanoseconds = 1000;

// The lengths of transform that overlap-save tries. With fewer taps, another method always wins.
constexpr int64_t kFewestBins = 256;
constexpr int64_t kMostBins = 32 << 20;
constexpr int64_t kLeastOverlapSaveTaps = 32;

}  // namespace

std::string_view Plan::name() const {
  switch (method) {
    case Method::per_tap: return "per_tap";
    case Method::depthwise: return "depthwise";
    case Method::across_items: return "across_items";
    case Method::sliding: return "sliding";
    case Method::overlap_save: return "overlap_save";
    case Method::dots: return "dots";
    case Method::overlap_add: return "overlap_add";
    default: return tile.is_toom_cook() ? "toom_cook" : "fft";
  }
}

Plan choose_plan(const Job& job, const Pass& pass, const Registers& registers) {
  const Costs costs(job, pass, registers);
  Plan best{Method::sliding, costs.sliding()};
  const auto consider = [&best](const Plan& plan) {
    if (plan.nanoseconds < best.nanoseconds) best = plan;
  };
  consider({Method::depthwise, costs.depthwise()});
  consider({Method::across_items, costs.across_items()});
  if (pass.taps == 0) return best;
  consider({Method::per_tap, costs.per_tap()});
  consider({Method::dots, costs.dots()});

  const ConvAlgorithm asked = job.filter.algorithm;
  for (int kind = 0; kind < kTileKinds; ++kind) {
    const bool is_asked = asked == (kind == 0 ? ConvAlgorithm::toom_cook : ConvAlgorithm::fft);
    const bool is_tried =
        asked == ConvAlgorithm::automatic && best.nanoseconds > kLeastTileNanoseconds;
    const std::optional<Tile> tile = is_asked || is_tried ? tile_for(pass, kind) : std::nullopt;
    if (!tile) continue;
    const Plan tiled{Method::tiles, costs.tiles(*tile), *tile};
    if (is_asked && best.method != Method::tiles && std::isfinite(tiled.nanoseconds)) best = tiled;
    consider(tiled);
  }

  const bool may_overlap_save =
      (asked == ConvAlgorithm::automatic || asked == ConvAlgorithm::fft) &&
      pass.taps >= kLeastOverlapSaveTaps && pass.stride == 1 && pass.phases == 1;
  if (!may_overlap_save) return best;
  // From a few segments to a single block, by powers of two and the lengths halfway between them.
  const auto span = static_cast<uint64_t>(pass.span());
  const int64_t fewest = std::clamp<int64_t>(std::bit_floor(span / 4), kFewestBins, kMostBins);
  const int64_t most = std::clamp(pass.frames + 2 * pass.span(), fewest, kMostBins);
  for (int64_t bins = fewest; bins <= most; bins += bins / (bins % 3 == 0 ? 3 : 2)) {
    const Segments segments = planish::conv::segments_of(pass, bins);
    consider({Method::overlap_save, costs.overlap_save(segments), {}, segments});
  }
  return best;
}

std::optional<Plan> choose_whole_plan(const Job& job, const Registers& registers) {
  const Filter& filter = job.filter;
  const bool is_allowed =
      filter.algorithm == ConvAlgorithm::automatic || filter.algorithm == ConvAlgorithm::direct;
  if (!filter.shape.transposed || !is_allowed) return std::nullopt;

  const Plan whole{Method::overlap_add, Costs(job, job.pass(0), registers).overlap_add()};
  double by_parts = 0;
  for (int part = 0; part < std::ssize(filter.parts) && std::isfinite(whole.nanoseconds); ++part) {
    const Pass pass = job.pass(part);
    if (pass.frames > 0) by_parts += choose_plan(job, pass, registers).nanoseconds;
  }
  return whole.nanoseconds < by_parts ? std::optional(whole) : std::nullopt;
}

int64_t tasks_wanted(const Plan& plan) {
  const double worth = plan.nanoseconds / kParallelNanoseconds;
  if (worth < 1) return 1;
  return static_cast<int64_t>(std::min<double>(available_threads(), 2 * worth));
}

int64_t even_cut(int64_t count, int64_t most, int64_t multiple) {
  if (count <= most) return count;
  const int64_t pieces = ceil_div(count, std::max(most, multiple));
  return std::min(round_up(ceil_div(count, pieces), multiple), count);
}

OutputShares::OutputShares(const Shape& shape, const Plan& plan, int64_t blocks, int64_t multiple,
                           int64_t most)
    : outputs(shape.outputs),
      length(even_cut(outputs,
                      std::min(most, ceil_div(outputs, ceil_div(tasks_wanted(plan), blocks))),
                      multiple)),
      count(ceil_div(outputs, length)) {}

}  // namespace planish::cpu::conv
