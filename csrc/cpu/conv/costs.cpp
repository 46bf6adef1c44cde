// A cycle here is the time of one vector multiply-add. The figures were fitted on Zen 4 with
// AVX-512 and AVX2. Cores with narrower vectors do more of them at once, so the ratios carry over.
#include "cpu/conv/costs.h"

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "cpu/conv/blocking.h"

namespace planish::cpu::conv {
namespace {

constexpr double kMultipliedBytesPerNanosecond = 237;

// For a vector of values.
constexpr double kCopyCycles = 3.5;
constexpr double kTransposeCycles = 9;

// What narrower vectors make no quicker: a value that moves alone, a short row, and a call.
constexpr double kSingleValueNanoseconds = 0.4;
constexpr double kRowNanoseconds = 1;
constexpr double kCallNanoseconds = 15;

constexpr double kUnalignedLoadCycles = 2.4;
constexpr double kSumStoreCycles = 8;
constexpr double kPackedPlaneCycles = 5;
constexpr double kLaneSumCycles = 5;
// For a multiply-add in the kernels that load more than a product does.
constexpr double kThinProductCycles = 1.15;
constexpr double kUnsharedProductCycles = 1.8;
// Moves take this many times as long where there are too few sums to hide the wait for memory.
constexpr double kThinMoves = 1.5;

// For one vector of channels, in or out, by kind of tile.
constexpr double kTransformCycles[kTileKinds] = {28, 110, 300, 900};
// For a long transform: for each vector of bins, and each doubling of their number.
constexpr double kBinCycles = 5;
// How many times as long it takes once it has outgrown the second-level cache.
constexpr double kSpilledTransform = 1.4;

// Weights stream from the last cache while they fit in it, and from memory after that.
constexpr double kLastCacheBytes = 20e6;
constexpr double kCacheReadCycles = 3.2;
constexpr double kMemoryReadCycles = 11;
// A block has about this many rows, which share each read of the weights.
constexpr double kRowsPerRead = 32;

// Transformed weights may take this much, or this many times the layer's own.
constexpr double kTransformedBytes = 64e6;
constexpr double kTransformedGrowth = 4;

// The depthwise kernel adds its pieces one after another, so their rounding error bounds them.
constexpr int64_t kMostDepthwiseTaps = 1024;

// The methods for few frames hold all of them in scratch.
constexpr int64_t kMostDotFrames = 96;
constexpr int64_t kMostOverlapAddFrames = 36;
constexpr int64_t kMostFewValues = 128 << 10;

constexpr double kNever = std::numeric_limits<double>::infinity();

double read_cycles(double all_bytes) {
  return all_bytes > kLastCacheBytes ? kMemoryReadCycles : kCacheReadCycles;
}

bool is_too_large(double transformed_bytes, double own_bytes) {
  return transformed_bytes > std::max(kTransformedBytes, kTransformedGrowth * own_bytes);
}

}  // namespace

Costs::Costs(const Job& job, const Pass& pass, const Registers& registers)
    : job_(job),
      pass_(pass),
      shape_(job.filter.shape),
      registers_(registers),
      lanes_(registers.lanes),
      batch_(static_cast<double>(job.y.batch)),
      rows_(batch_ * pass.frames),
      columns_(pass.phases * shape_.outputs),
      vector_bytes_(lanes_ * bits_of(job.filter.weight.dtype()) / 8.0),
      cycle_(vector_bytes_ / kMultipliedBytesPerNanosecond),
      single_value_(kSingleValueNanoseconds / cycle_),
      row_(kRowNanoseconds / cycle_),
      call_(kCallNanoseconds / cycle_) {}

double Costs::per_tap() const {
  const double depth = pass_.taps * shape_.inputs;
  const double each_group = products(rows_, depth, 1) + channel_fast_moves(shape_.inputs, columns_);
  return cycle_ * (shape_.groups * each_group + packing(depth, kCopyCycles));
}

double Costs::tiles(const Tile& tile) const {
  const int64_t inputs = pass_.stride * shape_.inputs;
  const double depth = tile.segments * inputs;
  if (is_too_large(weight_bytes(depth * tile.planes), weight_bytes(pass_.taps * shape_.inputs)))
    return kNever;

  const int64_t steps = ceil_div(ceil_div(pass_.frames, pass_.dilation), tile.outputs);
  const double across = batch_ * std::min(pass_.dilation, pass_.frames);
  const double count = across * steps;
  // The smallest block that fills the registers.
  const int64_t least_steps = std::min(steps, registers_.rows);
  const int64_t most_lines = registers_.rows / least_steps;
  const auto least_lines = static_cast<int64_t>(std::min<double>(across, most_lines));
  const Columns columns(shape_, pass_.phases, registers_);
  if (tile_scratch_bytes(job_, pass_, tile, columns, least_lines, least_steps) >
      std::max(operand_bytes(job_), kFreeScratchBytes))
    return kNever;

  const double transforms =
      across * (steps + tile.segments - 1) * vectors(inputs) + count * vectors(columns_);
  // Starting a segment takes about as long as one more input.
  const double each_group = products(count, depth + tile.segments - 1, tile.planes) +
                            transforms * kTransformCycles[tile.kind] + count * call_ +
                            channel_fast_moves(shape_.inputs, columns_);
  return cycle_ * (shape_.groups * each_group +
                   packing(depth * tile.planes, tile.taps + kPackedPlaneCycles));
}

double Costs::depthwise() const {
  const bool applies = shape_.inputs * shape_.outputs == 1 && pass_.phases <= kMostThinPhases;
  if (!applies || pass_.taps > kMostDepthwiseTaps) return kNever;
  const double sums = rows_ * pass_.phases * (kThinProductCycles * pass_.taps + kSumStoreCycles);
  const double packing = job_.filter.is_reused ? 0 : shape_.taps * kTransposeCycles;
  return cycle_ * (vectors(shape_.groups) * (sums + packing) +
                   kThinMoves * channel_fast_moves(shape_.groups, shape_.groups * pass_.phases));
}

double Costs::across_items() const {
  if (batch_ < 2) return kNever;
  const auto window = static_cast<double>(Window(pass_, nullptr, pass_.frames, 1).frames());
  const double results = static_cast<double>(pass_.frames) * pass_.phases;
  const double values = shape_.inputs * window + std::min(shape_.outputs, kItemsOutputs) * results;
  if (values * kLineChannels > kMostFewValues) return kNever;

  const int64_t run = pass_.stride == 1 && pass_.phases == 1 ? pass_.frames : 1;
  const double run_vectors = vectors(job_.y.batch * run);
  const bool fills_registers =
      run_vectors >= 3 ? shape_.outputs > 1 : std::min(shape_.outputs, registers_.rows) >= 8;
  const double each_tap = fills_registers ? kThinProductCycles : kUnsharedProductCycles;
  const double each_vector = pass_.taps * shape_.inputs * each_tap + kSumStoreCycles;
  const double each_run = shape_.outputs * (run_vectors * each_vector + row_) + call_;
  const auto moves = [&](const Signal& signal, double frames) {
    const bool is_by_squares = signal.frame_stride == 1 && frames > 4;
    const double each_item =
        is_by_squares ? vectors(frames) * kTransposeCycles : frames * single_value_;
    return kThinMoves * batch_ * each_item + 4 * call_;
  };
  const double all_moves =
      shape_.inputs * moves(job_.x, window) + shape_.outputs * moves(job_.y, results);
  return cycle_ * shape_.groups * (results / run * each_run + all_moves);
}

double Costs::sliding() const {
  const bool by_phases = slides_by_phases(job_, pass_);
  const int64_t together = by_phases ? pass_.phases : shape_.outputs;
  const bool is_consecutive = pass_.stride == 1 && pass_.dilation == 1;
  const bool shares_loads = together > 1 || (is_consecutive && pass_.taps > lanes_);
  // Thin blocks wait on their own sums.
  const double frame_vectors = std::max(vectors(pass_.frames), together < 8 ? 5.0 : 1.3);
  const double each_tap = 0.1 + (shares_loads ? 1 : kUnalignedLoadCycles);
  const double sums =
      columns_ * frame_vectors * (pass_.taps * shape_.inputs * each_tap + kSumStoreCycles);

  const auto line_cycles = [&](const Signal& signal, int64_t step, bool has_shuffles) {
    if (step == 1 || signal.has_channels_fastest())
      return move_cycles(signal, false, signal.channels);
    return has_shuffles ? strided_cycles(step) : single_value_;
  };
  const double loads = std::min(pass_.stride, pass_.taps);
  const double each_row = loads * shape_.inputs * line_cycles(job_.x, pass_.stride, true) +
                          columns_ * line_cycles(job_.y, pass_.output_step,
                                                 by_phases && pass_.phases == pass_.output_step);
  const double starts =
      (loads * shape_.inputs + columns_) * row_ + (pass_.phases + 2 * by_phases) * call_;
  const double each_group = sums + starts + pass_.frames * each_row;
  return cycle_ * batch_ * (shape_.groups * each_group + (6 + 3 * loads) * call_);
}

double Costs::overlap_save(const Segments& segments) const {
  const double terms = shape_.inputs * segments.count;
  const double spectra = terms * job_.y.channels;
  const double spectrum_vectors = 2 * vectors(segments.bins);
  const double bytes = spectra * spectrum_vectors * vector_bytes_;
  const double scratch_bytes =
      (1 + std::min(shape_.outputs, kOverlapSaveOutputs)) * spectrum_vectors * vector_bytes_;
  const double own_bytes = vectors(job_.filter.weight.size()) * vector_bytes_;
  // Spectra take four times the span of their taps, and the operands hold at least that span.
  const double all_bytes = operand_bytes(job_) + own_bytes;
  if (is_too_large(bytes, all_bytes) ||
      scratch_bytes > std::max(4 * all_bytes, kFreeScratchBytes)) {
    return kNever;
  }

  const double spill = scratch_bytes > kFreeScratchBytes ? kSpilledTransform : 1;
  const double transform =
      spill * vectors(segments.bins) * std::log2(segments.bins) * kBinCycles + 20 * call_;
  const auto moves = [&](const Signal& signal) {
    return spectrum_vectors * strided_cycles(signal.frame_stride) * lanes_;
  };
  const double forward =
      ceil_div(shape_.outputs, kOverlapSaveOutputs) * terms * (transform + moves(job_.x));
  const double each_output =
      terms * spectrum_vectors * (read_cycles(bytes) + kCopyCycles) + transform + 2 * moves(job_.y);
  const double blocks = shape_.groups * batch_ * ceil_div(pass_.frames, 2 * segments.hop());
  const double packing = job_.filter.is_reused ? 0 : 1.5 * spectra * transform;
  return cycle_ * (blocks * (forward + shape_.outputs * each_output) + packing);
}

double Costs::dots() const {
  const int64_t depth = shape_.inputs * shape_.taps;
  if (shape_.transposed || rows_ > kMostDotFrames || rows_ * depth > kMostFewValues) return kNever;
  const double each_step = kThinProductCycles * rows_ + 0.3 * kCacheReadCycles;
  const double sums =
      round_up(shape_.outputs, 4) * (vectors(depth) * each_step + rows_ * kLaneSumCycles);
  const double moves = rows_ * (depth * single_value_ + shape_.inputs * row_ + 2 * call_) +
                       batch_ * ceil_div(shape_.outputs, 32) * 2 * call_;
  return cycle_ * shape_.groups * (sums + moves);
}

double Costs::overlap_add() const {
  const double rows = batch_ * job_.x.frames;
  const double values =
      std::max<double>(rows * std::max(shape_.inputs, 4 * shape_.taps), 4 * job_.y.frames);
  const bool is_sparse = job_.y.frames > 2 * rows * shape_.taps;
  // With more frames, rows of many weights crowd each other out of the cache.
  const bool has_many_frames =
      rows > kMostOverlapAddFrames && shape_.outputs >= kLeastStagedOutputs;
  if (has_many_frames || values > kMostFewValues || is_sparse) return kNever;
  const int64_t columns = shape_.outputs * shape_.taps;
  const double sums =
      vectors(columns) * shape_.inputs * (kThinProductCycles * rows + kCacheReadCycles);
  const double moves =
      rows * (shape_.inputs * move_cycles(job_.x, true, shape_.inputs) + columns * single_value_ +
              shape_.outputs * row_) +
      batch_ * shape_.outputs * job_.y.frames * move_cycles(job_.y, false, shape_.outputs);
  return cycle_ * shape_.groups * (sums + moves + 4 * batch_ * call_);
}

// For one group.
double Costs::products(double rows, double depth, int64_t planes) const {
  const double column_vectors = planes * vectors(columns_);
  const double reading = std::max(rows / kRowsPerRead, 1.0) * column_vectors * depth *
                         read_cycles(weight_bytes(depth * planes));
  const double multiplying = std::max(rows, 2.0) * column_vectors * (depth + kSumStoreCycles) *
                             (columns_ <= lanes_ ? 1.25 : 1);
  // The two mostly overlap.
  return std::max(multiplying, reading) + 0.4 * std::min(multiplying, reading) + planes * call_;
}

double Costs::packing(double depth, double cycles_each) const {
  if (job_.filter.is_reused) return 0;
  const double transposing = pass_.taps * shape_.inputs * kTransposeCycles;
  // Weights that outgrow the last cache are written to memory, and a new block has page faults.
  const double spill = weight_bytes(depth) > kLastCacheBytes / 4 ? 2 : 1.3;
  return spill * shape_.groups * vectors(columns_) * (transposing + depth * cycles_each) +
         40 * call_;
}

// For each value that moves between `signal` and a block of `channels`.
double Costs::move_cycles(const Signal& signal, bool channels_fastest, int64_t channels) const {
  const bool is_straight = signal.has_channels_fastest() == channels_fastest || channels == 1;
  const double filled = static_cast<double>(channels == 1 ? lanes_ : std::min(channels, lanes_));
  if (is_straight) return kCopyCycles / (channels_fastest ? filled : lanes_);
  return std::min(kTransposeCycles / filled, single_value_);
}

// For each value of a line whose values lie `step` apart.
double Costs::strided_cycles(int64_t step) const {
  return step >= 1 && step <= 4 ? step * kCopyCycles / lanes_ : single_value_;
}

double Costs::channel_fast_moves(int64_t inputs, int64_t columns) const {
  const double each_row = pass_.stride * inputs * move_cycles(job_.x, true, inputs) +
                          columns * move_cycles(job_.y, true, columns / pass_.phases);
  const int64_t extra_stores = pass_.phases < pass_.output_step ? pass_.phases : 0;
  return rows_ * each_row + batch_ * (6 + 2 * extra_stores) * call_;
}

double Costs::vectors(int64_t values) const {
  return static_cast<double>(ceil_div(values, lanes_));
}

double Costs::weight_bytes(double depth) const {
  return shape_.groups * depth * vectors(columns_) * vector_bytes_;
}

}  // namespace planish::cpu::conv
