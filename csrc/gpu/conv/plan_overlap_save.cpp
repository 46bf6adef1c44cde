// Cuts a pass into the blocks of overlap-save (metal/conv/blocks.h): pairs of 4096 frames for one
// kernel, or large ones of a few times the filter's length, whichever is quicker. Each length
// has pipelines of its own, so a layer keeps to those that win at a few fixed sizes.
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

// In place of the length of large blocks.
constexpr int64_t kPairs = 0;
constexpr int64_t kDirect = -1;

struct Choice {
  ConvBlocks blocks;
  bool is_large;
  double time = INFINITY;

  int64_t length() const { return time == INFINITY ? kDirect : is_large ? blocks.length : kPairs; }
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
  return pass.dilation > 1 || is_channels_last(job, job.x) ? values / rates.scattered_reads : 0;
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

bool is_allowed(const Job& job, const Pass& pass, uint32_t max_threads) {
  const ConvAlgorithm asked = job.filter.algorithm;
  return (asked == ConvAlgorithm::automatic || asked == ConvAlgorithm::fft) && pass.taps >= 2 &&
         max_threads >= kBlockThreads;
}

Choice choice_of(const ConvProfile& rates, const Job& job, const Pass& pass, int64_t length) {
  if (length == kDirect) return {};
  Choice choice =
      length == kPairs ? pairs_of_blocks(rates, job, pass) : large_blocks(rates, job, pass, length);
  const Shape& shape = job.filter.shape;
  const int64_t each = int64_t{choice.blocks.length} * choice.blocks.segments;
  const double spectra =
      static_cast<double>(each) * shape.groups * columns_of(job, pass) * shape.inputs;
  if (spectra > kUsualSpectraValues && each > kMostValuesForTap * pass.taps) return {};
  if (!job.filter.is_reused)
    choice.time += fft_passes(each) * (spectra / rates.moved_values + rates.transform_wait);
  return choice;
}

Choice quicker(const Choice& a, const Choice& b) { return b.time < a.time ? b : a; }

Choice unless_slower(const ConvProfile& rates, const Job& job, const Pass& pass, Choice choice) {
  const bool is_asked_for = job.filter.algorithm == ConvAlgorithm::fft;
  return is_asked_for || choice.time <= direct_time(rates, job, pass) ? choice : Choice{};
}

Choice best_of_all(const ConvProfile& rates, const Job& job, const Pass& pass) {
  Choice best = choice_of(rates, job, pass, kPairs);
  const int64_t shortest = std::max<int64_t>(std::bit_ceil<uint64_t>(pass.taps), kBlockTile);
  const int64_t longest =
      std::min(std::max(kLongestInFilters * pass.taps, shortest), fft::kLongestTransform);
  for (int64_t length = shortest; length <= longest; length *= 2)
    best = quicker(best, choice_of(rates, job, pass, length));
  return unless_slower(rates, job, pass, best);
}

// A size of input. Its length is in sixteenths of the filter's, or else is kVeryMany frames.
struct Probe {
  int64_t batch;
  int64_t sixteenths;
};

// At other sizes, the best of their winners is under 1% slower than the best of all, by
// estimates and in geometric mean.
constexpr Probe kProbes[] = {{1, kVeryMany},  {1, 256},        {1, 1},
                             {kVeryMany, 64}, {kVeryMany, 16}, {kVeryMany, 1}};

int64_t winner_at(const ConvProfile& rates, const Job& job, const Pass& pass, Probe probe) {
  const int64_t frames = probe.sixteenths == kVeryMany
                             ? kVeryMany
                             : ceil_div(pass.span(), 16 * pass.stride) * probe.sixteenths;
  const Resized size(job, pass, probe.batch, frames);
  return best_of_all(rates, size.job, size.pass).length();
}

// The best that a layer has, given the `best` of all.
Choice best_of_layer(const ConvProfile& rates, const Job& job, const Pass& pass,
                     const Choice& best) {
  Choice own;
  for (const Probe probe : kProbes) {
    const int64_t length = winner_at(rates, job, pass, probe);
    if (length == best.length()) return best;
    own = quicker(own, choice_of(rates, job, pass, length));
  }
  return unless_slower(rates, job, pass, own);
}

Plan plan_of(const Job& job, const Pass& pass, const Choice& best) {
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
      .column_blocks = job.filter.shape.groups * columns_of(job, pass),
      .item_blocks = job.y.batch,
      .form = kSpectrumForm,
      .blocks = best.blocks,
      .has_large_blocks = best.is_large,
      .microseconds = best.time};
}

}  // namespace

std::optional<Plan> plan_overlap_save(const ConvProfile& rates, const Job& job, const Pass& pass,
                                      uint32_t max_threads) {
  if (!is_allowed(job, pass, max_threads)) return {};
  Choice best = best_of_all(rates, job, pass);
  if (job.filter.is_reused && best.length() != kDirect)
    best = best_of_layer(rates, job, pass, best);
  if (best.length() == kDirect) return {};
  return plan_of(job, pass, best);
}

std::vector<Plan> overlap_save_plans(const ConvProfile& rates, const Job& job, const Pass& pass,
                                     uint32_t max_threads) {
  std::vector<Plan> plans;
  if (!is_allowed(job, pass, max_threads)) return plans;
  for (const Probe probe : kProbes) {
    const int64_t length = winner_at(rates, job, pass, probe);
    if (length != kDirect) plans.push_back(plan_of(job, pass, choice_of(rates, job, pass, length)));
  }
  return plans;
}

}  // namespace planish::gpu::conv
