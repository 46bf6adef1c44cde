// Cuts a pass into the blocks of overlap-save (metal/conv/blocks.h): pairs of 4096 frames for one
// kernel, or large ones of a few times the filter's length, whichever is quicker.
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "gpu/conv/specs.h"
#include "gpu/fft/planner.h"

namespace planish::gpu::conv {
namespace {

constexpr Entries kOverlapSave = {"conv_overlap_save_float32", "conv_overlap_save_float16",
                                  "conv_overlap_save_bfloat16"};
constexpr Entries kJoinBlocks = {"conv_join_blocks_float32", "conv_join_blocks_float16",
                                 "conv_join_blocks_bfloat16"};

// The weights' spectra may take 64 MiB, or else four values for each tap.
constexpr double kUsualSpectraValues = 16 << 20;
constexpr int64_t kMostValuesForTap = 4;

// Past this many times the filter's length, a longer block saves next to nothing.
constexpr int64_t kLongestInFilters = 16;

struct Choice {
  ConvBlocks blocks;
  bool is_large;
  double time = INFINITY;
};

// `together` blocks count as one.
ConvBlocks cut(const Pass& pass, int64_t length, int64_t together, int64_t segments) {
  const int64_t results = (pass.frames - 1) * pass.stride + 1;
  const int64_t sequences = std::min(pass.dilation, results);
  const int64_t in_sequence = ceil_div(results, pass.dilation);
  const int64_t hop = length + 1 - ceil_div(pass.taps, segments);
  return {.in_line = sequences * ceil_div(in_sequence, together * hop),
          .length = static_cast<uint32_t>(length),
          .hop = static_cast<uint32_t>(together == 1 ? std::min(hop, in_sequence) : hop),
          .sequences = static_cast<uint32_t>(sequences),
          .segments = static_cast<uint32_t>(segments)};
}

// Reads with a dilation or from channels-last data use a part of each sector.
double reading_time(const ConvProfile& rates, const Job& job, const Pass& pass, double values) {
  return pass.dilation > 1 || job.x.has_channels_fastest() ? values / rates.scattered_reads : 0;
}

// How often the library's FFT reads and writes a real line.
int fft_passes(int64_t length) { return length <= 1 << 15 ? 1 : length <= 1 << 22 ? 2 : 3; }

Choice pairs_of_blocks(const ConvProfile& rates, const Job& job, const Pass& pass) {
  // A lone segment may take most of a block; of several, halves cost the least.
  const int64_t segments =
      pass.taps <= kBlockTile * 5 / 8 ? 1 : ceil_div(pass.taps, kBlockTile / 2);
  const int64_t terms = job.filter.shape.inputs * segments;
  if (terms > kBlockThreads) return {};  // a thread keeps the outliers' limit of one
  const ConvBlocks blocks = cut(pass, kBlockTile, 2, segments);
  const double pairs = static_cast<double>(job.y.batch) * job.filter.shape.groups *
                       columns_of(job, pass) * blocks.in_line;
  const double work = pairs * (terms + 1) / rates.block_transforms +
                      reading_time(rates, job, pass, pairs * (terms + 1) * 2 * int{kBlockTile});
  return {blocks, false, std::max(work, (terms + 1) * rates.transform_wait)};
}

Choice large_blocks(const ConvProfile& rates, const Job& job, const Pass& pass, int64_t length) {
  const ConvBlocks blocks = cut(pass, length, 1, 1);
  const double inputs = job.filter.shape.inputs;
  const double columns = columns_of(job, pass);
  const double values =
      static_cast<double>(job.y.batch) * job.filter.shape.groups * blocks.in_line * length;
  const double moved = values * (inputs + columns);
  return {blocks, true,
          moved * (fft_passes(length) + 1.5) / rates.moved_values +
              reading_time(rates, job, pass, moved) +
              values / 2 * inputs * columns / rates.spectrum_products +
              (4 + 2 * fft_passes(length)) * rates.dispatch_wait};
}

}  // namespace

std::optional<Plan> plan_overlap_save(const ConvProfile& rates, const Job& job, const Pass& pass,
                                      uint32_t max_threads, double direct_time) {
  const ConvAlgorithm asked = job.filter.algorithm;
  const bool is_allowed = asked == ConvAlgorithm::automatic || asked == ConvAlgorithm::fft;
  if (!is_allowed || pass.taps < 2 || max_threads < kBlockThreads) return {};

  const int64_t columns = job.filter.shape.groups * columns_of(job, pass);
  const double filters = static_cast<double>(columns) * job.filter.shape.inputs;
  Choice best;
  const auto consider = [&](Choice choice) {
    const int64_t length = int64_t{choice.blocks.length} * choice.blocks.segments;
    if (filters * length > kUsualSpectraValues && length > kMostValuesForTap * pass.taps) return;
    if (!job.filter.is_reused) {
      choice.time +=
          fft_passes(length) * (filters * length / rates.moved_values + rates.transform_wait);
    }
    if (choice.time < best.time) best = choice;
  };
  consider(pairs_of_blocks(rates, job, pass));
  const int64_t shortest = std::max<int64_t>(std::bit_ceil<uint64_t>(pass.taps), kBlockTile);
  const int64_t longest =
      std::min(std::max(kLongestInFilters * pass.taps, shortest), fft::kLongestTransform);
  for (int64_t length = shortest; length <= longest; length *= 2) {
    consider(large_blocks(rates, job, pass, length));
  }
  if (best.time == INFINITY || (asked != ConvAlgorithm::fft && best.time > direct_time)) return {};

  const NamedConstant is_dilated{"kIsDilated", pass.dilation > 1};
  return Plan{
      .algorithm = "overlap_save",
      .spec =
          best.is_large
              ? make_spec(job, pass, "conv/large_blocks", kJoinBlocks, kBlockThreads, 80,
                          {is_dilated})
              : make_spec(job, pass, "conv/overlap_save", kOverlapSave, kBlockThreads, 128,
                          {is_dilated,
                           {"kHasOneTerm", job.filter.shape.inputs * best.blocks.segments == 1}}),
      .threadgroup_bytes = best.is_large ? kOutlierBytes : kMaxThreadgroupBytes,
      .frame_blocks = best.blocks.in_line,
      .column_blocks = columns,
      .item_blocks = job.y.batch,
      .form = kSpectrumForm,
      .blocks = best.blocks,
      .has_large_blocks = best.is_large,
      .microseconds = best.time};
}

}  // namespace planish::gpu::conv
