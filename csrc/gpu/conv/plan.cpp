// Chooses among the shaders by their estimates (see specs.h):
//
//   direct = per_tap if a group has enough columns or it is quicker, else thin
//   plan = overlap_save if that is quicker than direct, else direct
#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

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
  const bool is_scattered = inputs > 1 && job.x.has_channels_fastest();
  const double staging = is_scattered ? lines * pass.stride / rates.scattered_reads : 0;
  return std::max(lines * (pass.taps + 4 * pass.stride) / rates.thin_products + staging,
                  inputs * ceil_div(pass.taps, kMostStageTaps) * rates.thin_stage_wait);
}

}  // namespace

Plan choose_plan(const GpuProfile& profile, const Job& job, const Pass& pass,
                 uint32_t max_threads) {
  if (pass.taps == 0) return plan_thin(profile, job, pass, max_threads);
  const double tiled = tile_time(profile.conv, job, pass);
  const double thin = thin_time(profile.conv, job, pass);
  const int64_t least_columns =
      job.filter.shape.inputs == 1 ? kLeastTileColumnsOfOneInput : kLeastTileColumns;
  const bool has_tiles = columns_of(job, pass) >= least_columns || tiled < thin;
  if (std::optional<Plan> plan =
          plan_overlap_save(profile.conv, job, pass, max_threads, has_tiles ? tiled : thin)) {
    return std::move(*plan);
  }
  Plan plan = has_tiles ? plan_per_tap(profile, job, pass, max_threads)
                        : plan_thin(profile, job, pass, max_threads);
  plan.microseconds = has_tiles ? tiled : thin;
  return plan;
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

}  // namespace planish::gpu::conv
