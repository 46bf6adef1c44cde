#include "cpu/conv/costs.h"

#include <cmath>

#include "cpu/conv/amx.h"
#include "cpu/conv/blocking.h"
#include "cpu/conv/register_block.h"

namespace planish::cpu::conv {
namespace {

// Transformed weights may take this much, or this many times the layer's own.
constexpr double kTransformedBytes = 64e6;
constexpr double kTransformedGrowth = 4;

// The depthwise kernel adds its pieces one after another, so their rounding error bounds them.
constexpr int64_t kMostDepthwiseTaps = 1024;

// The methods for few frames hold all of them in scratch.
constexpr int64_t kMostDotFrames = 96;
constexpr int64_t kMostOverlapAddFrames = 36;
constexpr int64_t kMostFewValues = 128 << 10;

// AMX adds its terms one after another, and so many stay well within bfloat16's own rounding. Its
// last block of rows reads past the window, by a stride for each.
constexpr double kMostAmxTerms = 1 << 14;
constexpr int64_t kMostAmxStride = 16;

// It multiplies 16 times as fast as the vectors do, and waits for its operands half of the time.
constexpr double kAmxGain = 8;

constexpr double kWeightShareOfCache = 0.6;

// About how many rows a block has, when its weights do not stay in the second-level cache.
// From the last cache, products then hide all but this share of the wait.
constexpr double kRowsPerWeightRead = 32;
constexpr double kUnhiddenShare = 0.5;

constexpr double Steps::* kTileTransforms[kTileKinds] = {
    &Steps::toom_cook_transform, &Steps::fft16_transform, &Steps::fft32_transform,
    &Steps::fft64_transform};

bool is_too_large(double transformed_bytes, double own_bytes) {
  return transformed_bytes > std::max(kTransformedBytes, kTransformedGrowth * own_bytes);
}

}  // namespace

StepCounter::StepCounter(const Problem& problem, const Part& part, const CpuProfile& profile)
    : problem_(problem),
      shape_(problem.shape),
      part_(part),
      profile_(profile),
      registers_(
          register_block(profile.vector_bytes, profile.vector_registers, problem.value_bytes)),
      lanes_(registers_.lanes),
      frames_(ceil_div(problem.first_phase + problem.y.frames, part.output_step)),
      batch_(static_cast<double>(problem.batch)),
      groups_(static_cast<double>(shape_.groups)),
      rows_(batch_ * frames_),
      columns_(part.phases * shape_.outputs) {}

// One product of (frames) by (taps * inputs) by (columns).
std::optional<Steps> StepCounter::per_tap(Multiplier multiplier) const {
  const double depth = part_.taps * shape_.inputs;
  const Steps moves = channels_last_moves(shape_.inputs, columns_);
  return groups_ * (products(rows_, depth, 1, multiplier) + moves) + packing(depth, 0);
}

// The same in whole blocks, from a window that is rounded to bfloat16 in a pass of its own.
std::optional<Steps> StepCounter::per_tap_by_amx() const {
  const double depth = 2.0 * part_.taps * pairs_for(shape_.inputs);
  if (depth > kMostAmxTerms || part_.stride > kMostAmxStride) return std::nullopt;
  const double sums = batch_ * round_up(frames_, kAmxSide) * vectors(round_up(columns_, kAmxSide));
  const Steps own{.product = sums * depth / kAmxGain,
                  .sum_store = sums,
                  .copy = rows_ * part_.stride * vectors(shape_.inputs),
                  .call = 4.0 * ceil_div(columns_, kAmxSide)};
  const Steps reads = weight_reads(vectors(columns_) * depth / 2, weight_bytes(depth / 2));
  return groups_ * (own + reads + channels_last_moves(shape_.inputs, columns_)) +
         packing(1.5 * depth, 0);
}

// A product for each plane, with a row for each tile, between two transforms. Frames a dilation
// apart form a line, and each line is cut into tiles.
std::optional<Steps> StepCounter::tiles(const Tile& tile, Multiplier multiplier) const {
  const int64_t inputs = part_.stride * shape_.inputs;
  const double depth = tile.segments * inputs;
  const double lines = batch_ * std::min(part_.dilation, frames_);
  const int64_t line_tiles = ceil_div(ceil_div(frames_, part_.dilation), tile.outputs);

  // The smallest block that fills the registers must fit.
  const int64_t least_tiles = std::min(line_tiles, registers_.rows);
  const auto least_lines = std::min(static_cast<int64_t>(lines), registers_.rows / least_tiles);
  const Columns columns(shape_, part_.phases, registers_, multiplier);
  const double scratch_bytes =
      problem_.value_bytes * least_lines * line_scratch(inputs, tile, columns, least_tiles);
  const double packed_bytes = weight_bytes(depth * tile.planes);
  if (scratch_bytes > problem_.tile_scratch_bytes(packed_bytes / groups_, 1) ||
      is_too_large(packed_bytes, weight_bytes(part_.taps * shape_.inputs))) {
    return std::nullopt;
  }

  Steps transforms{.row = lines * line_tiles};
  transforms.*kTileTransforms[tile.kind] =
      lines * ((line_tiles + tile.segments - 1) * vectors(inputs) + line_tiles * vectors(columns_));
  // Starting a segment takes about as long as one more input.
  const Steps sums =
      products(lines * line_tiles, depth + tile.segments - 1, tile.planes, multiplier);
  return groups_ * (sums + transforms + channels_last_moves(shape_.inputs, columns_)) +
         packing(depth * tile.planes, tile.taps);
}

// Each vector holds neighbouring groups.
std::optional<Steps> StepCounter::depthwise() const {
  const bool applies = shape_.inputs * shape_.outputs == 1 && part_.phases <= kMostThinPhases;
  if (!applies || part_.taps > kMostDepthwiseTaps) return std::nullopt;
  const double sums = rows_ * part_.phases;
  const Steps each_vector{.depthwise_product = sums * part_.taps,
                          .sum_store = sums,
                          .transpose = problem_.is_reused ? 0.0 : shape_.taps};
  return vectors(shape_.groups) * each_vector +
         channels_last_moves(shape_.groups, shape_.groups * part_.phases);
}

// Each vector holds neighbouring items of the batch, so both operands are transposed.
std::optional<Steps> StepCounter::across_items() const {
  if (batch_ < 2 || frames_ > kMostFewValues) return std::nullopt;
  const int64_t window = Window(part_, nullptr, frames_, 1).frames();
  const int64_t results = frames_ * part_.phases;
  const double item_values = static_cast<double>(shape_.inputs) * window +
                             std::min(shape_.outputs, kItemsOutputs) * results;
  if (item_values * kLineChannels > kMostFewValues) return std::nullopt;

  // One call of the kernel makes a run of frames.
  const int64_t run = part_.stride == 1 && part_.phases == 1 ? frames_ : 1;
  const double run_vectors = vectors(problem_.batch * run);
  const bool shares_loads =
      run_vectors >= 3 ? shape_.outputs > 1 : std::min(shape_.outputs, registers_.rows) >= 8;
  const double sums = shape_.outputs * run_vectors;
  Steps each_run{.sum_store = sums, .row = 1.0 * shape_.outputs, .call = 1};
  (shares_loads ? each_run.items_product : each_run.unshared_product) =
      sums * part_.taps * shape_.inputs;

  const auto channel_moves = [&](const Operand& operand, int64_t frames) {
    const bool is_by_squares = operand.frame_stride == 1 && frames > 4;
    return is_by_squares ? Steps{.transpose = batch_ * vectors(frames), .call = 4}
                         : Steps{.scalar_move = batch_ * frames, .call = 4};
  };
  return groups_ *
         (1.0 * results / run * each_run + shape_.inputs * channel_moves(problem_.x, window) +
          shape_.outputs * channel_moves(problem_.y, results));
}

// Each vector holds neighbouring frames of one line.
std::optional<Steps> StepCounter::sliding() const {
  const bool by_phases = slides_by_phases(shape_, part_, problem_.y.has_channels_fastest);
  const int64_t together = by_phases ? part_.phases : shape_.outputs;
  const bool is_consecutive = part_.stride == 1 && part_.dilation == 1;
  const bool shares_loads = together > 1 || (is_consecutive && part_.taps > lanes_);
  // A block with few sums waits on them, and so takes as long as one with more vectors.
  const double sums = columns_ * std::max(vectors(frames_), together < 8 ? 5.0 : 1.3);
  // An input has a line for each frame of the stride.
  const double input_lines = std::min(part_.stride, part_.taps);
  Steps each_group{.sum_store = sums,
                   .row = input_lines * shape_.inputs + columns_,
                   .call = part_.phases + 2.0 * by_phases};
  (shares_loads ? each_group.sliding_product : each_group.unshared_product) =
      sums * part_.taps * shape_.inputs;

  const auto line_move = [&](const Operand& operand, int64_t channels, int64_t stride) {
    const bool is_plain = stride == 1 || operand.has_channels_fastest;
    return is_plain ? move(operand, false, shape_.groups * channels) : strided_move(stride);
  };
  // Only phases that were made together are interleaved by shuffles.
  const bool scatters = part_.output_step > (by_phases ? part_.phases : 1);
  const Steps each_frame =
      input_lines * shape_.inputs * line_move(problem_.x, shape_.inputs, part_.stride) +
      columns_ * line_move(problem_.y, shape_.outputs, scatters ? 0 : part_.output_step);
  // The phases' weights lie among each other, so a pass for one phase reads those of all.
  const double weights = groups_ * shape_.inputs * columns_ * part_.taps / lanes_;
  const double passes = by_phases ? 1 : static_cast<double>(part_.phases);
  return weight_reads(passes * weights, weights * profile_.vector_bytes) +
         batch_ *
             (groups_ * (each_group + frames_ * each_frame) + Steps{.call = 6 + 3 * input_lines});
}

// For each pair of blocks: a transform of each input and segment, a product of spectra for each
// output, and a transform back.
std::optional<Steps> StepCounter::overlap_save(const Segments& segments) const {
  const double terms = shape_.inputs * segments.count;
  const double spectra = terms * groups_ * shape_.outputs;
  const double spectrum_bytes = 2.0 * segments.bins * problem_.value_bytes;
  const double scratch_bytes = (1 + std::min(shape_.outputs, kOverlapSaveOutputs)) * spectrum_bytes;
  // Spectra take four times the span of their taps, and the operands hold at least that span.
  const double weights = groups_ * shape_.outputs * shape_.inputs * shape_.taps;
  const double all_bytes = problem_.operand_bytes() + weights * problem_.value_bytes;
  if (is_too_large(spectra * spectrum_bytes, all_bytes) ||
      scratch_bytes > std::max(4 * all_bytes, kFreeScratchBytes)) {
    return std::nullopt;
  }

  Steps transform{.call = 20};
  (scratch_bytes > profile_.l2_bytes ? transform.spilled_butterfly : transform.butterfly) =
      vectors(segments.bins) * std::log2(segments.bins);
  const Steps load = 2.0 * segments.bins * strided_move(problem_.x.frame_stride);
  const Steps store = 2.0 * segments.bins * strided_move(problem_.y.frame_stride);
  const double products = 2 * terms * vectors(segments.bins);
  const Steps each_output = Steps{.spectrum_product = products} +
                            weight_reads(products, spectra * spectrum_bytes) + transform + store;
  const double forward = ceil_div(shape_.outputs, kOverlapSaveOutputs) * terms;
  const double pairs = groups_ * batch_ * ceil_div(frames_, 2 * segments.hop());
  return pairs * (forward * (transform + load) + shape_.outputs * each_output) +
         (problem_.is_reused ? 0 : 1.5 * spectra) * transform;
}

// Each vector runs along one sum, over a gathered window.
std::optional<Steps> StepCounter::dots() const {
  const int64_t depth = shape_.inputs * shape_.taps;
  if (shape_.transposed || rows_ > kMostDotFrames || rows_ * depth > kMostFewValues) {
    return std::nullopt;
  }
  const auto outputs = static_cast<double>(round_up(shape_.outputs, 4));
  const double weights = outputs * vectors(depth);
  Steps each_group{.dot_product = rows_ * weights,
                   .lane_sum = rows_ * outputs,
                   .scalar_move = rows_ * depth,
                   .row = rows_ * shape_.inputs,
                   .call = 2 * (rows_ + batch_ * ceil_div(shape_.outputs, 32))};
  // Each four outputs read all of the windows.
  if (rows_ * depth * problem_.value_bytes > profile_.l1_bytes)
    each_group.l2_read = rows_ * weights / 4;
  return groups_ * (each_group + weight_reads(weights, groups_ * weights * profile_.vector_bytes));
}

// Each frame of x is multiplied by all weights, and the results are added where they fall.
std::optional<Steps> StepCounter::overlap_add() const {
  const double rows = batch_ * problem_.x.frames;
  const double values =
      std::max<double>(rows * std::max(shape_.inputs, 4 * shape_.taps), 4 * problem_.y.frames);
  const bool is_sparse = problem_.y.frames > 2 * rows * shape_.taps;
  // With more frames, rows of many weights crowd each other out of the cache.
  const bool has_many_frames =
      rows > kMostOverlapAddFrames && shape_.outputs >= kLeastStagedOutputs;
  if (has_many_frames || values > kMostFewValues || is_sparse) return std::nullopt;

  const int64_t columns = shape_.outputs * shape_.taps;
  const double weights = vectors(columns) * shape_.inputs;
  const Steps sums{.overlap_add_product = rows * weights,
                   .scalar_move = rows * columns,
                   .row = rows * shape_.outputs,
                   .call = 4 * batch_,
                   .strided_read = columns > kOverlapAddColumns ? weights : 0};
  const double results = batch_ * shape_.outputs * problem_.y.frames;
  return groups_ * (sums + weight_reads(weights, groups_ * weights * profile_.vector_bytes) +
                    rows * shape_.inputs * move(problem_.x, true, shape_.inputs) +
                    results * move(problem_.y, false, shape_.outputs));
}

// For one group: `planes` products of (rows) by (depth) by (columns).
Steps StepCounter::products(double rows, double depth, int64_t planes,
                            Multiplier multiplier) const {
  const double row_vectors = planes * vectors(columns_);
  const double bytes = weight_bytes(depth * planes);
  // The first block reads the weights from wherever other layers have left them.
  Steps steps = weight_reads(row_vectors * depth, bytes);
  const double later_reads = std::max(rows / kRowsPerWeightRead - 1, 0.0) * row_vectors * depth;
  if (bytes > kWeightShareOfCache * profile_.last_cache_bytes) {
    steps.memory_read += later_reads;
  } else if (bytes > profile_.l2_bytes) {
    steps.last_cache_read += kUnhiddenShare * later_reads;
  }
  if (multiplier == Multiplier::matrix_unit) {
    steps.matrix_product = round_up(std::llround(rows), kMatrixUnitRows) * row_vectors * depth;
    steps.matrix_call = std::ceil(rows / kLeastMatrixRows) * planes *
                        std::max<double>(planes == 1 ? part_.taps : 1, depth / kLongestProduct);
  } else {
    // A block of few rows waits on its own sums.
    const double least_rows =
        1.0 * least_sums(profile_.vector_bytes, profile_.vector_registers) / registers_.vectors;
    (columns_ > lanes_ ? steps.product : steps.narrow_product) =
        std::max(rows, least_rows) * row_vectors * depth;
    steps.call = static_cast<double>(planes);
  }
  steps.sum_store = rows * row_vectors;
  return steps;
}

// Other data needs some of each cache too.
Steps StepCounter::weight_reads(double count, double own_bytes) const {
  const double bytes = own_bytes + problem_.other_weight_bytes;
  if (bytes < kWeightShareOfCache * profile_.l2_bytes) return {.l2_read = count};
  const bool is_cached = bytes < kWeightShareOfCache * profile_.last_cache_bytes;
  return is_cached ? Steps{.last_cache_read = count} : Steps{.memory_read = count};
}

// A function transposes and perhaps transforms the weights in every call.
Steps StepCounter::packing(double depth, int64_t products_each) const {
  if (problem_.is_reused) return {};
  // Large ones are written to memory, and a new block has page faults.
  const double spill = 6 * weight_bytes(depth) > profile_.last_cache_bytes ? 1.5 : 1;
  const Steps each_column{.narrow_product = depth * products_each,
                          .transpose = 1.0 * part_.taps * shape_.inputs,
                          .weight_pack = depth};
  return spill * groups_ * vectors(columns_) * each_column + Steps{.call = 40};
}

// All of x into blocks that have channels fastest, and all of y out of such blocks.
Steps StepCounter::channels_last_moves(int64_t inputs, int64_t columns) const {
  const Steps each_row = 1.0 * part_.stride * inputs * move(problem_.x, true, inputs) +
                         1.0 * columns * move(problem_.y, true, columns / part_.phases);
  const int64_t separate_phases = part_.phases < part_.output_step ? part_.phases : 0;
  return rows_ * each_row + Steps{.call = batch_ * (6 + 2 * separate_phases)};
}

// One value, between an operand and a block of `channels`. Few channels fill part of a vector.
Steps StepCounter::move(const Operand& operand, bool channels_fastest, int64_t channels) const {
  const double filled = static_cast<double>(channels == 1 ? lanes_ : std::min(channels, lanes_));
  if (operand.has_channels_fastest == channels_fastest || channels == 1) {
    return {.copy = 1 / (channels_fastest ? filled : lanes_)};
  }
  return filled >= 4 ? Steps{.transpose = 1 / filled} : Steps{.scalar_move = 1};
}

// One value of a line.
Steps StepCounter::strided_move(int64_t stride) const {
  const bool is_shuffled = stride >= 1 && stride <= kMostShuffledStride;
  return is_shuffled ? Steps{.copy = 1.0 * stride / lanes_} : Steps{.scalar_move = 1};
}

double StepCounter::vectors(int64_t values) const {
  return static_cast<double>(ceil_div(values, lanes_));
}

double StepCounter::weight_bytes(double depth) const {
  return groups_ * depth * vectors(columns_) * profile_.vector_bytes;
}

}  // namespace planish::cpu::conv
