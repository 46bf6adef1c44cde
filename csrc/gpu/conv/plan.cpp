// Chooses among the shaders by their estimates (see specs.h).
#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

// In each microsecond.
constexpr double kThinProducts = 18e6;
constexpr double kTileProducts[] = {26e6, 90e6};  // float32; half types

// For each stage of a thin kernel, for a tile, and for each step of its sum.
constexpr double kStageWait = 0.4;
constexpr double kTileWait = 2;
constexpr double kStepWait = 0.03;

double frames_of(const Job& job, const Pass& pass) {
  return static_cast<double>(job.y.batch) * job.filter.shape.groups * pass.frames;
}

double tile_time(const Job& job, const Pass& pass) {
  const double depth = pass.taps * job.filter.shape.inputs;
  const double products =
      frames_of(job, pass) * depth * round_up(columns_of(job, pass), kTileColumns);
  // Few inputs take as long to stage as float32 does to multiply.
  const bool is_quick =
      job.y.array->dtype() != DType::float32 && job.filter.shape.inputs >= kTileDepth;
  return kTileWait +
         std::max(products / kTileProducts[is_quick], depth / int{kTileDepth} * kStepWait);
}

double thin_time(const Job& job, const Pass& pass) {
  const int64_t inputs = job.filter.shape.inputs;
  const double lines = frames_of(job, pass) * columns_of(job, pass) * inputs;
  const double staging =
      scattered_time(lines * pass.stride, inputs > 1 && job.x.has_channels_fastest());
  return std::max(lines * (pass.taps + 4 * pass.stride) / kThinProducts + staging,
                  inputs * ceil_div(pass.taps, kMostStageTaps) * kStageWait);
}

}  // namespace

Plan choose_plan(const Job& job, const Pass& pass, uint32_t max_threads) {
  if (pass.taps == 0) return plan_thin(job, pass, max_threads);
  const double tiled = tile_time(job, pass);
  const double thin = thin_time(job, pass);
  const int64_t least_columns =
      job.filter.shape.inputs == 1 ? kLeastTileColumnsOfOneInput : kLeastTileColumns;
  const bool has_tiles = columns_of(job, pass) >= least_columns || tiled < thin;
  if (std::optional<Plan> plan =
          plan_overlap_save(job, pass, max_threads, has_tiles ? tiled : thin)) {
    return std::move(*plan);
  }
  return has_tiles ? plan_per_tap(job, pass, max_threads) : plan_thin(job, pass, max_threads);
}

}  // namespace planish::gpu::conv
