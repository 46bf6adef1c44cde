#include "cpu/conv/plan.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/cache.h"
#include "core/fast_cores.h"
#include "core/parallel.h"
#include "cpu/conv/amx.h"
#include "cpu/conv/costs.h"

namespace planish {
namespace cpu::conv {
namespace {

// The lengths of transform that overlap-save tries. With fewer taps, another method always wins.
constexpr int64_t kFewestBins = 256;
constexpr int64_t kMostBins = 32 << 20;
constexpr int64_t kLeastOverlapSaveTaps = 32;

// A layer plans for sizes rounded up to this many significant bits: 16 classes to a doubling.
constexpr int kSizeClassBits = 5;

// Networks are narrow where they are long, so a layer's usual length is about this many values.
constexpr int64_t kUsualValues = 160 << 10;
constexpr int64_t kLeastUsualFrames = 256;
constexpr int64_t kMostUsualFrames = 4096;
constexpr int64_t kMostFewFrames = 64;

// A second form of more weights than this costs memory, and time at its first use.
constexpr double kFewWeights = 64 << 10;
constexpr double kLeastGainToPackAgain = 1.3;

constexpr std::string_view kMatrixSuffix = "_matrix";

// Calls offer(plan, steps) for each way to run a part that the caller's `algorithm` allows.
template <class Offer>
void list_plans(const Problem& problem, const Part& part, const CpuProfile& profile,
                const Offer& offer) {
  const StepCounter count(problem, part, profile);
  const auto add = [&](Plan plan, const std::optional<Steps>& steps) {
    if (!steps) return;
    plan.nanoseconds = profile.time_of(*steps);
    offer(plan, *steps);
  };
  const auto allows = [&](ConvAlgorithm algorithm) {
    return problem.algorithm == ConvAlgorithm::automatic || problem.algorithm == algorithm;
  };
  add({Method::sliding}, count.sliding());
  add({Method::depthwise}, count.depthwise());
  add({Method::across_items}, count.across_items());
  if (part.taps == 0) return;
  add({Method::dots}, count.dots());
  if (problem.has_amx) add({Method::per_tap, Multiplier::amx}, count.per_tap_by_amx());

  for (const Multiplier multiplier : {Multiplier::vectors, Multiplier::matrix_unit}) {
    if (multiplier == Multiplier::matrix_unit && !problem.has_matrix_unit) break;
    add({Method::per_tap, multiplier}, count.per_tap(multiplier));
    for (int kind = 0; kind < kTileKinds; ++kind) {
      const std::optional<Tile> tile = tile_for(part, kind);
      if (!tile || !allows(kind == 0 ? ConvAlgorithm::toom_cook : ConvAlgorithm::fft)) continue;
      add({Method::tiles, multiplier, *tile}, count.tiles(*tile, multiplier));
    }
  }

  const bool is_long = part.taps >= kLeastOverlapSaveTaps && part.stride == 1 && part.phases == 1;
  if (!is_long || !allows(ConvAlgorithm::fft)) return;
  // From a few segments to a single block, by powers of two and the lengths halfway between them.
  const auto span = static_cast<uint64_t>(part.span());
  const int64_t fewest = std::clamp<int64_t>(std::bit_floor(span / 4), kFewestBins, kMostBins);
  const int64_t most = std::clamp(count.frames() + 2 * part.span(), fewest, kMostBins);
  for (int64_t bins = fewest; bins <= most; bins += bins / (bins % 3 == 0 ? 3 : 2)) {
    const Segments segments = planish::conv::segments_of(part, bins);
    add({.method = Method::overlap_save, .segments = segments}, count.overlap_save(segments));
  }
}

std::optional<Steps> overlap_add_steps(const Problem& problem, const CpuProfile& profile) {
  const bool is_allowed =
      problem.algorithm == ConvAlgorithm::automatic || problem.algorithm == ConvAlgorithm::direct;
  if (!problem.shape.transposed || !is_allowed) return std::nullopt;
  return StepCounter(problem, {}, profile).overlap_add();
}

// Packing weights anew, into fresh memory, takes as long as dozens of calls. So a layer keeps to
// one dense plan at all lengths: the best for usual ones, inside a network that fills the caches.
Plan steady_plan(Problem problem, const Part& part, const CpuProfile& profile) {
  const int64_t channels = (problem.shape.inputs + problem.shape.outputs) / 2;
  const int64_t usual = std::clamp(kUsualValues / channels, kLeastUsualFrames, kMostUsualFrames);
  problem.batch = 1;
  problem.first_phase = 0;
  problem.other_weight_bytes = profile.last_cache_bytes;
  // Several lengths even out how well one happens to divide into tiles.
  std::map<std::string, std::vector<Plan>> by_name;
  for (const int64_t frames : {usual / 2, usual, 2 * usual}) {
    problem.x = {frames * part.stride + part.span(), 0, true};
    problem.y = {frames * part.output_step, 0, true};
    list_plans(problem, part, profile, [&](Plan plan, const Steps& /*steps*/) {
      plan.nanoseconds /= static_cast<double>(frames);
      if (plan.is_dense()) by_name[plan.name()].push_back(plan);
    });
  }
  Plan best{.method = Method::per_tap, .nanoseconds = INFINITY};
  for (const auto& [name, plans] : by_name) {
    Plan mean = plans.front();
    mean.nanoseconds = 0;
    for (const Plan& plan : plans) mean.nanoseconds += plan.nanoseconds / std::ssize(plans);
    if (mean.nanoseconds < best.nanoseconds) best = mean;
  }
  return best;
}

// A forced plan comes first, then any that the caller's `algorithm` names, and then the quickest.
Plan best_plan(const Problem& problem, const Part& part, const CpuProfile& profile) {
  const bool is_automatic = problem.algorithm == ConvAlgorithm::automatic;
  const std::string steady =
      problem.is_reused && is_automatic ? steady_plan(problem, part, profile).name() : "";
  // Besides that, a layer may use the direct sum, and for few frames its smallest tile. Those are
  // mostly a stream's, whose many steps repay any packing.
  const bool has_few_frames = problem.y.frames <= kMostFewFrames * part.output_step;
  const auto packs_needlessly = [&](const Plan& plan) {
    if (steady.empty() || !plan.is_dense() || plan.name() == steady) return false;
    if (plan.multiplier == Multiplier::matrix_unit) return true;
    if (plan.method == Method::per_tap) return false;
    const bool is_smallest = plan.tile.kind == 0 || (plan.tile.kind == 1 && !tile_for(part, 0));
    return !is_smallest || !has_few_frames;
  };
  const Shape& shape = problem.shape;
  const bool is_heavy =
      1.0 * shape.groups * shape.inputs * shape.outputs * shape.taps > kFewWeights;
  const auto rank = [&](const Plan& plan) {
    const bool packs_again =
        is_heavy && !has_few_frames && !steady.empty() && plan.is_dense() && plan.name() != steady;
    const bool is_transformed = plan.method == Method::tiles || plan.method == Method::overlap_save;
    return std::tuple(!profile.forced_plan.empty() && plan.name() != profile.forced_plan,
                      !is_automatic && !is_transformed, packs_needlessly(plan),
                      plan.nanoseconds * (packs_again ? kLeastGainToPackAgain : 1));
  };
  std::optional<Plan> best;
  list_plans(problem, part, profile, [&](const Plan& plan, const Steps& /*steps*/) {
    if (!best || rank(plan) < rank(*best)) best = plan;
  });
  return *best;  // NOLINT(bugprone-unchecked-optional-access): sliding always applies
}

int64_t size_class(int64_t size) {
  const int spare_bits = static_cast<int>(std::bit_width<uint64_t>(size)) - kSizeClassBits;
  return spare_bits > 0 ? round_up(size, int64_t{1} << spare_bits) : size;
}

// Accelerate's threads do not survive a fork.
bool has_matrix_unit(const CpuProfile& profile, int64_t value_bytes) {
  return profile.sgemm != nullptr && profile.nanoseconds.matrix_product > 0 &&
         value_bytes == sizeof(float) && fork_generation() == 0;
}

Operand operand_of(int64_t frames, int64_t frame_stride, bool has_channels_fastest) {
  const bool is_shuffled = frame_stride >= 1 && frame_stride <= kMostShuffledStride;
  return {frames, is_shuffled ? frame_stride : 0, has_channels_fastest};
}

Problem problem_of(const Job& job, int64_t other_weight_bytes, const CpuProfile& profile) {
  const Filter& filter = job.filter;
  const auto rounded = [&](int64_t size) { return filter.is_reused ? size_class(size) : size; };
  const auto operand = [&](const Signal& signal) {
    return operand_of(rounded(signal.frames), signal.frame_stride, signal.has_channels_fastest());
  };
  const int64_t value_bytes = bits_of(filter.weight.dtype()) / 8;
  const int64_t stride = filter.shape.stride;
  return {.shape = filter.shape,
          .batch = rounded(job.y.batch),
          .x = operand(job.x),
          .y = operand(job.y),
          .first_phase = filter.shape.transposed ? (job.lead % stride + stride) % stride : 0,
          .value_bytes = value_bytes,
          .other_weight_bytes = size_class(other_weight_bytes),
          .is_reused = filter.is_reused,
          .has_matrix_unit = has_matrix_unit(profile, value_bytes),
          .has_amx = job.y.array->dtype() == DType::bfloat16 && has_amx(),
          .algorithm = filter.algorithm};
}

// The bindings fail to compile if a field is added and not listed.
auto key_for(const Problem& problem, const CpuProfile& profile) {
  const auto& [shape, batch, x, y, phase, bytes, others, is_reused, has_matrix, amx, algorithm] =
      problem;
  const auto& [transposed, groups, inputs, outputs, taps, stride, dilation] = shape;
  const auto numbers = [](auto... fields) { return std::array{static_cast<int64_t>(fields)...}; };
  return numbers(transposed, groups, inputs, outputs, taps, stride, dilation, batch, x.frames,
                 x.frame_stride, x.has_channels_fastest, y.frames, y.frame_stride,
                 y.has_channels_fastest, phase, bytes, others, is_reused, has_matrix, amx,
                 algorithm, reinterpret_cast<intptr_t>(&profile));
}

}  // namespace

std::string_view Plan::algorithm() const {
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

std::string Plan::name() const {
  const bool has_length = method == Method::tiles && !tile.is_toom_cook();
  return concatenate(algorithm(), has_length ? to_text(tile.length) : "",
                     multiplier == Multiplier::matrix_unit ? kMatrixSuffix : "",
                     multiplier == Multiplier::amx ? "_amx" : "");
}

Plans choose_plans(const Problem& problem, const CpuProfile& profile) {
  Plans plans{.problem = problem};
  double by_parts = 0;
  bool has_forced_part = false;
  for (const Part& part : planish::conv::parts_of(problem.shape)) {
    const Plan& plan = plans.parts.emplace_back(best_plan(problem, part, profile));
    by_parts += plan.nanoseconds;
    has_forced_part |= !profile.forced_plan.empty() && plan.name() == profile.forced_plan;
  }
  if (const std::optional<Steps> steps = overlap_add_steps(problem, profile)) {
    const Plan whole{.method = Method::overlap_add, .nanoseconds = profile.time_of(*steps)};
    const bool wins = whole.nanoseconds < by_parts && !has_forced_part;
    if (wins || whole.name() == profile.forced_plan) plans.whole = whole;
  }
  return plans;
}

std::shared_ptr<const Plans> plans_for(const Job& job, int64_t other_weight_bytes,
                                       const CpuProfile& profile) {
  Cache& cache = made_once([] { return new Cache("convolution plans", size_t{2} << 20); });
  const Problem problem = problem_of(job, other_weight_bytes, profile);
  const auto key = key_for(problem, profile);
  return cache.get<Plans>(key_of(key), [&] { return choose_plans(problem, profile); });
}

int64_t tasks_wanted(const Plan& plan) {
  if (plan.nanoseconds < kParallelNanoseconds) return 1;
  return share_out(plan.nanoseconds, available_threads()).least_items;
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

}  // namespace cpu::conv

void force_conv_plan(std::string_view name) {
  constexpr std::string_view kDense[] = {"per_tap", "toom_cook", "fft16", "fft32", "fft64"};
  constexpr std::string_view kOthers[] = {"",     "sliding",      "depthwise",   "across_items",
                                          "dots", "overlap_save", "overlap_add", "per_tap_amx"};
  std::string_view stem = name;
  if (stem.ends_with(cpu::conv::kMatrixSuffix)) stem.remove_suffix(cpu::conv::kMatrixSuffix.size());
  if (std::ranges::count(kDense, stem) + std::ranges::count(kOthers, name) == 0) {
    fail<ValueError>("force_conv_plan", "no plan has the name '", name, "'");
  }
  cpu::CpuProfile wanted = cpu::profile();
  wanted.forced_plan = name;
  cpu::use_profile(wanted);
}

std::map<std::string, NamedValues> conv_plan_steps(const ConvSizes& sizes) {
  using namespace cpu::conv;
  constexpr int64_t kLargest = 1 << 20;  // so that no product of three overflows
  for (const int64_t size :
       {sizes.inputs, sizes.outputs, sizes.taps, sizes.input_frames, sizes.output_frames,
        sizes.batch, sizes.groups, sizes.stride, sizes.dilation}) {
    if (size >= 1 && size <= kLargest) continue;
    fail<ValueError>("conv_plan_steps", "sizes must be from 1 to ", kLargest, ", got ", size);
  }
  const cpu::CpuProfile& profile = cpu::profile();
  const auto operand = [&](int64_t channels, int64_t frames) {
    const bool is_fastest = sizes.groups * channels > 1 && (sizes.channels_last || frames == 1);
    return operand_of(frames, sizes.channels_last ? sizes.groups * channels : 1, is_fastest);
  };
  const Problem problem{.shape = {sizes.transposed, sizes.groups, sizes.inputs, sizes.outputs,
                                  sizes.taps, sizes.stride, sizes.dilation},
                        .batch = sizes.batch,
                        .x = operand(sizes.inputs, sizes.input_frames),
                        .y = operand(sizes.outputs, sizes.output_frames),
                        .value_bytes = sizeof(float),
                        .is_reused = sizes.prepared,
                        .has_matrix_unit = has_matrix_unit(profile, sizeof(float)),
                        .algorithm = ConvAlgorithm::automatic};

  // For each name, the quickest plan of each part that has one.
  const std::vector<Part> parts = planish::conv::parts_of(problem.shape);
  std::map<std::string, std::map<size_t, cpu::Steps>> by_part;
  for (size_t part = 0; part < parts.size(); ++part) {
    list_plans(problem, parts[part], profile, [&](const Plan& plan, const cpu::Steps& steps) {
      cpu::Steps& best = by_part[plan.name()].try_emplace(part, steps).first->second;
      if (plan.nanoseconds < profile.time_of(best)) best = steps;
    });
  }
  std::map<std::string, NamedValues> totals;
  for (const auto& [name, of_parts] : by_part) {
    cpu::Steps total{};
    for (const auto& [part, steps] : of_parts) total = total + steps;
    if (of_parts.size() == parts.size()) totals[name] = named(total);
  }
  if (const auto steps = overlap_add_steps(problem, profile)) totals["overlap_add"] = named(*steps);
  return totals;
}

}  // namespace planish
