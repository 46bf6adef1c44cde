// Chooses among the shaders by their estimates (see specs.h):
//
//   direct = per_tap if a group has enough columns or it is quicker, else thin
//   plan = the quickest of direct, overlap_save and toom_cook
#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

// The most that a grid's limits allow one dispatch, with thread positions of 32 bits.
constexpr Grid kLargestGrid = {1 << 22, 65535, 65535};

// Of each of the three arrays of scratch that large blocks take, unless one row is larger.
constexpr double kScratchValues = 16 << 20;

double frames_of(const Job& job, const Pass& pass) {
  return static_cast<double>(job.y.batch) * job.filter.shape.groups * pass.frames;
}

double tile_time(const ConvProfile& rates, const Job& job, const Pass& pass) {
  const double depth = pass.taps * job.filter.shape.inputs;
  const double products =
      frames_of(job, pass) * depth * round_up(columns_of(job, pass), kTileColumns);
  // Few inputs take as long to stage as float32 does to multiply.
  const bool is_quick =
      job.y.array->dtype() != DType::float32 && job.filter.shape.inputs >= kTileDepth;
  return rates.tile_wait +
         std::max(products / (is_quick ? rates.half_tile_products : rates.float_tile_products),
                  depth / int{kTileDepth} * rates.tile_step_wait);
}

double thin_time(const ConvProfile& rates, const Job& job, const Pass& pass) {
  const int64_t inputs = job.filter.shape.inputs;
  const double lines = frames_of(job, pass) * columns_of(job, pass) * inputs;
  const bool is_scattered = inputs > 1 && is_channels_last(job, job.x);
  const double staging = is_scattered ? lines * pass.stride / rates.scattered_reads : 0;
  return std::max(lines * (pass.taps + 4 * pass.stride) / rates.thin_products + staging,
                  inputs * ceil_div(pass.taps, kMostStageTaps) * rates.thin_stage_wait);
}

bool has_enough_columns(const Job& job, const Pass& pass) {
  return columns_of(job, pass) >=
         (job.filter.shape.inputs == 1 ? kLeastTileColumnsOfOneInput : kLeastTileColumns);
}

bool has_tiles(const ConvProfile& rates, const Job& job, const Pass& pass) {
  return pass.taps > 0 && (has_enough_columns(job, pass) ||
                           tile_time(rates, job, pass) < thin_time(rates, job, pass));
}

// In its last round of tiles, about this many SIMD-groups of each core have none.
constexpr double kIdleSimdgroups = 2;

Plan plan_direct(const GpuProfile& profile, const Job& job, const Pass& pass,
                 uint32_t max_threads) {
  const ConvProfile& rates = profile.conv;
  if (!has_tiles(rates, job, pass)) {
    Plan plan = plan_thin(profile, job, pass, max_threads);
    plan.microseconds = thin_time(rates, job, pass);
    return plan;
  }
  Plan plan = plan_per_tap(profile, job, pass, max_threads);
  const double tiles = frames_of(job, pass) / 32 * ceil_div(columns_of(job, pass), kTileColumns);
  const double idle = std::min(kIdleSimdgroups * profile.cores / tiles, 1.0);
  plan.microseconds = tile_time(rates, job, pass) * (1 + idle);
  return plan;
}

}  // namespace

double direct_time(const ConvProfile& rates, const Job& job, const Pass& pass) {
  return has_tiles(rates, job, pass) ? tile_time(rates, job, pass) : thin_time(rates, job, pass);
}

Plan choose_plan(const GpuProfile& profile, const Job& job, const Pass& pass,
                 uint32_t max_threads) {
  std::optional<Plan> best = plan_overlap_save(profile.conv, job, pass, max_threads);
  if (!best) best = plan_direct(profile, job, pass, max_threads);
  std::optional<Plan> tiles = plan_toom_cook(profile, job, pass, max_threads);
  const bool is_asked_for = job.filter.algorithm == ConvAlgorithm::toom_cook;
  const bool takes_tiles = tiles && (is_asked_for || tiles->microseconds < best->microseconds);
  return std::move(takes_tiles ? *tiles : *best);
}

std::vector<Plan> plans_of_layer(const GpuProfile& profile, const Job& job, const Pass& pass,
                                 uint32_t max_threads) {
  std::vector<Plan> plans = overlap_save_plans(profile.conv, job, pass, max_threads);
  if (std::optional<Plan> tiles = plan_toom_cook(profile, job, pass, max_threads))
    plans.push_back(std::move(*tiles));
  if (!plans.empty() && job.filter.algorithm != ConvAlgorithm::automatic) return plans;

  // Between them, these reach each pipeline of a direct sum. Tiles that win at any size have the
  // shorter wait or the higher rate, and so win at one of these too.
  const Resized extremes[] = {
      {job, pass, 1, 1}, {job, pass, 2, 1}, {job, pass, 1, kVeryMany}, {job, pass, kVeryMany, 2}};
  const bool may_have_tiles = std::ranges::any_of(
      extremes, [&](const Resized& size) { return has_tiles(profile.conv, size.job, size.pass); });
  for (const Resized& size : extremes) {
    if (may_have_tiles) plans.push_back(plan_per_tap(profile, size.job, size.pass, max_threads));
    if (!may_have_tiles || !has_enough_columns(job, pass))
      plans.push_back(plan_thin(profile, size.job, size.pass, max_threads));
  }
  return plans;
}

Grid blocks_in_dispatch(const GpuProfile& profile, const Plan& plan) {
  if (plan.microseconds <= profile.conv.longest_dispatch) return kLargestGrid;
  const double groups =
      static_cast<double>(plan.frame_blocks) * plan.column_blocks * plan.item_blocks;
  // With fewer groups than cores, a dispatch would end no sooner.
  const auto most = static_cast<int64_t>(
      std::max<double>(groups * profile.conv.longest_dispatch / plan.microseconds, profile.cores));
  const int64_t frames = std::min({most, plan.frame_blocks, kLargestGrid.frames});
  const int64_t columns = std::min({most / frames, plan.column_blocks, kLargestGrid.columns});
  return {frames, columns, std::min(most / frames / columns, kLargestGrid.items)};
}

int64_t rows_in_dispatch(const GpuProfile& profile, const Job& job, const Pass& pass,
                         int64_t length) {
  const double inputs = job.filter.shape.inputs;
  const double columns = columns_of(job, pass);
  const double products = profile.conv.longest_dispatch * profile.conv.spectrum_products;
  const double points =
      std::min(kScratchValues / std::max(inputs, columns), 2 * products / (inputs * columns));
  return std::max<int64_t>(static_cast<int64_t>(points) / length, 1);
}

}  // namespace planish::gpu::conv
