// Cuts a pass into the tiles of metal/conv/toom_cook.metal. The work for each frame is
//
//   segments * 8 / outputs,  where outputs = 9 - ceil(taps / segments)
//
// in place of `taps`. Only the outputs of a tile, and the rows of a threadgroup, are compiled in.
#include <cmath>

#include "common/activations.h"
#include "common/toom_cook.h"
#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

using toom_cook::kPlanes;

constexpr uint32_t kThreads = kPlanes * kSimdWidth;

// The transforms magnify the rounding error of a plane's sum, which grows with its terms.
constexpr int64_t kMostTerms = 1536;

// Keeps a threadgroup's frames within 31 bits.
constexpr int64_t kMostDilation = 1 << 16;

// The shader's guard needs so many columns, or their outputs would all be small by chance.
constexpr int64_t kLeastJudgedColumns = 8;

// To turn sums into results and write them takes a threadgroup as long as so many steps.
constexpr double kStepsToWrite = 2.5;

// Each frame is staged once for each tile, segment and 32 columns. So a step takes this much longer
// with channels first, and with an activation that is more than a choice between two values.
constexpr double kChannelsFirstCost = 1.15;
constexpr double kActivationCost = 1.4;

struct Segments {
  int64_t count;
  int64_t taps;

  int64_t outputs() const { return kPlanes + 1 - taps; }
};

Segments segments_of(int64_t taps) {
  Segments best{ceil_div(taps, 2), 2};
  for (int64_t each = 3; each < kPlanes; ++each) {
    const Segments other{ceil_div(taps, each), each};
    if (other.count * best.outputs() <= best.count * other.outputs()) best = other;
  }
  return best;
}

// Of each plane's sum.
int64_t steps_of(const Job& job, const Pass& pass) {
  return ceil_div(job.filter.shape.inputs, kTileDepth) * segments_of(pass.taps).count;
}

// The products that take as long as those of one tile with one column.
double work_of(const Job& job, const Pass& pass) {
  return (steps_of(job, pass) + kStepsToWrite) * int{kTileDepth} * int{kPlanes} *
         (is_channels_last(job, job.x) ? 1 : kChannelsFirstCost) *
         (job.filter.pre.code > kLeakyRelu ? kActivationCost : 1);
}

// This does not depend on the length, so that a layer knows its pipelines.
bool may_have_tiles(const ConvProfile& rates, const Job& job, const Pass& pass) {
  const int64_t inputs = job.filter.shape.inputs;
  if (job.y.array->dtype() != DType::float32 || pass.stride > 1 || pass.taps < 2 ||
      pass.dilation > kMostDilation || segments_of(pass.taps).count * inputs > kMostTerms) {
    return false;
  }
  if (job.filter.algorithm != ConvAlgorithm::automatic)
    return job.filter.algorithm == ConvAlgorithm::toom_cook;
  const double direct = 1.0 * segments_of(pass.taps).outputs() * pass.taps * inputs;
  // Two taps would gain a tenth at best, for one more pipeline.
  return pass.taps > 2 && (columns_of(job, pass) - 1) % kTileColumns + 1 >= kLeastJudgedColumns &&
         work_of(job, pass) / rates.toom_cook_products < direct / rates.float_tile_products;
}

}  // namespace

std::optional<Plan> plan_toom_cook(const GpuProfile& profile, const Job& job, const Pass& pass,
                                   uint32_t max_threads) {
  const ConvProfile& rates = profile.conv;
  if (max_threads < kThreads || !may_have_tiles(rates, job, pass)) return {};
  const Shape& shape = job.filter.shape;
  const Segments segments = segments_of(pass.taps);
  const int64_t rows = rates.has_large_tiles ? 64 : 32;
  const int64_t period = segments.outputs() * pass.dilation;
  const int64_t all_rows =
      pass.frames / period * pass.dilation + std::min(pass.frames % period, pass.dilation);
  const int64_t tiles = ceil_div(columns_of(job, pass), kTileColumns);
  const int64_t steps = steps_of(job, pass);

  const int64_t blocks = ceil_div(all_rows, rows) * tiles;
  const double rounds = std::ceil(1.0 * blocks * shape.groups * job.y.batch / profile.cores);
  const double work = rounds * profile.cores * rows * int{kTileColumns} * work_of(job, pass);
  const int64_t packed_values = values_in_tiles(job, pass, steps * kPlanes);
  const double packing =
      job.filter.is_reused ? 0 : rates.dispatch_wait + 4 * packed_values / rates.moved_values;

  constexpr Entries kSmall = {"conv_toom_cook_32"};
  constexpr Entries kLarge = {"conv_toom_cook_64"};
  return Plan{
      .algorithm = "toom_cook",
      .spec = make_spec(
          job, pass, "conv/toom_cook", rows == 64 ? kLarge : kSmall, kThreads,
          rows == 64 ? 128 : 80,
          {{"kFoldedInputs", 0}, {"kHasItems", false}, {"kOutputs", segments.outputs()}}, 1),
      .group = {.stage_taps = static_cast<uint32_t>(segments.taps)},
      .threadgroup_bytes = static_cast<uint32_t>(
          sizeof(float) *
          std::max<int64_t>(kPlanes * rows * kTileDepth, int{kPlanes} * (kPlanePitch + 2 * 16))),
      .frame_blocks = blocks,
      .column_blocks = shape.groups,
      .item_blocks = job.y.batch,
      .form = kToomCookForm,
      .packed_values = packed_values,
      .microseconds = rates.dispatch_wait + packing +
                      std::max(work / rates.toom_cook_products,
                               (steps + kStepsToWrite) * rates.toom_cook_step_wait)};
}

}  // namespace planish::gpu::conv
