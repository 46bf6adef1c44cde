#include "cpu/signal/resample_blocks.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/arithmetic.h"
#include "core/fft/numbers.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/fft/transform.h"
#include "cpu/signal/kernels.h"

namespace planish::cpu::signal {
namespace {

using fft::Signal;
using resampling::Filter;
using resampling::Job;
using Block = BlockKernels::Block;

// No group of blocks is quicker than this, so a stream's short chunk need not ask for a plan.
constexpr double kLeastNanoseconds = 2000;

// A block is from 1.5 to 16 times as long as the filter. Each of its forms takes 64 bytes a sample.
constexpr double kShortestInFilters = 1.5;
constexpr int64_t kLongestInFilters = 16;
constexpr int64_t kMostSamples = 1 << 15;

// A little under 2, so that nearly simple ratios get simple lengths. With this window, the
// interpolation's images are then 135 dB down (Beatty et al., 2005).
constexpr double kLeastOversampling = 1.96;
constexpr double kBeta = 18.6;
constexpr int kInterpolatedLead = kInterpolatedTaps / 2 - 1;

// Beside the FFT's own costs, in its cycles, as fitted on a Zen 5.
constexpr double kGuardCycles = 2;          // for each pair of inputs
constexpr double kDelayCycles = 20;         // for each bin
constexpr double kInterpolationCycles = 6;  // for each output

struct Shape {
  int64_t inputs;   // of the forward transform
  int64_t samples;  // of the inverse
  int64_t outputs;  // that are kept
  bool interpolates;
  double nanoseconds = 0;  // for a block in each lane
};

// Those worth trying for a filter.
struct Shapes {
  explicit Shapes(const Filter& filter) {
    fft::LanePlanner planner(fft::Machine::here<float>());
    const auto shortest = static_cast<int64_t>(kShortestInFilters * filter.taps);
    const int64_t longest = std::min(kLongestInFilters * filter.taps, kMostSamples);
    const int64_t terms = std::max(filter.up, filter.down);
    if (terms <= kMostSamples && fourier::largest_prime_factor(filter.up * filter.down) <= 13) {
      const int64_t fewest = ceil_div(shortest, filter.down);
      const int64_t most = std::max<int64_t>(longest / filter.down, 4);
      for (const int64_t periods : fourier::smooth_numbers(fewest, most, 3)) {
        if (periods % 2 == 0)
          add(planner, filter, periods * filter.down, periods * filter.up, false);
      }
    }
    for (const int64_t half : fourier::smooth_numbers(shortest / 2, longest / 2, 3)) {
      const auto least = static_cast<int64_t>(kLeastOversampling * filter.bandwidth() * half) + 1;
      add(planner, filter, 2 * half, 2 * fourier::smooth_numbers(least, 2 * least, 5).front(),
          true);
    }
  }

  void add(fft::LanePlanner& planner, const Filter& filter, int64_t inputs, int64_t samples,
           bool interpolates) {
    int64_t outputs = (inputs - filter.taps) * filter.up / filter.down + 1;
    // Whole periods need no delay of their own.
    if (!interpolates) outputs -= outputs % filter.up;
    if (outputs == 0 || std::max({inputs, samples, outputs}) > kMostSamples) return;

    const FftCycles& cycles = planner.machine().cycles();
    const auto transform = [&](int64_t points) {
      return planner.plan(points).cost + cycles.block + cycles.postprocess * points;
    };
    double cost = transform(inputs / 2) + transform(samples / 2) + kGuardCycles * inputs / 2 +
                  cycles.transposed * static_cast<double>(inputs + outputs) / 2;
    if (interpolates) {
      cost += kDelayCycles * filter.bandwidth() * inputs / 2 + kInterpolationCycles * outputs;
    }
    all.push_back({inputs, samples, outputs, interpolates, cost * cycles.nanoseconds_each});
  }

  size_t bytes() const { return all.size() * sizeof(Shape); }

  std::vector<Shape> all;
};

// A real transform in each lane.
struct RealLanes {
  RealLanes(fourier::Kind kind, int64_t length)
      : passes(fft::LanePlanner(fft::Machine::here<float>()).plan(length / 2),
               kind == fourier::Kind::to_real),
        postprocess(kind, length / 2, kind == fourier::Kind::to_real) {}

  size_t bytes() const { return passes.bytes() + postprocess.bytes(); }

  fft::LaneTransform<float> passes;
  fft::Postprocess<float> postprocess;
};

double interpolating_window(double time) {
  const double place = time / (kInterpolatedTaps / 2.0);
  return resampling::bessel_i0(kBeta * kBeta * (1 - place * place));
}

// Its Fourier transform.
double interpolating_gain(double frequency) {
  const double angle = std::numbers::pi * kInterpolatedTaps * frequency;
  const double root = std::sqrt(kBeta * kBeta - angle * angle);
  return kInterpolatedTaps * std::sinh(root) / root;
}

struct Tables {
  Tables(const Filter& filter, const Shape& shape)
      : forward(fourier::Kind::from_real, shape.inputs),
        inverse(fourier::Kind::to_real, shape.samples) {
    const auto inputs = static_cast<double>(shape.inputs);
    const auto samples = static_cast<double>(shape.samples);
    const int64_t bins = std::min(static_cast<int64_t>(std::ceil(filter.bandwidth() * inputs / 2)),
                                  shape.samples / 2);
    const double scale = fourier::real_scale(fourier::Kind::from_real, shape.inputs) / inputs;
    const double turns =
        filter.lead / inputs - (shape.interpolates ? kInterpolatedLead / samples : 0);
    for (const double gain : filter.gains(bins, 1 / inputs)) {
      const auto bin = static_cast<double>(gains.size());
      const double droop =
          shape.interpolates ? interpolating_gain(bin / samples) / interpolating_gain(0) : 1;
      const double angle = 2 * std::numbers::pi * turns * bin;
      gains.push_back(fourier::rounded<float>(
          scaled(Complex<double>{std::cos(angle), std::sin(angle)}, gain * scale / droop)));
    }
    if (shape.interpolates) prepare_interpolation(filter, shape);
  }

  void prepare_interpolation(const Filter& filter, const Shape& shape) {
    const double spacing = static_cast<double>(filter.down) / static_cast<double>(filter.up) *
                           static_cast<double>(shape.samples) / static_cast<double>(shape.inputs);
    const double area = interpolating_gain(0);
    for (int64_t output = 0; output < shape.outputs; ++output) {
      const double time = spacing * static_cast<double>(output);
      Interpolant interpolant{static_cast<int32_t>(time)};
      for (int tap = 0; tap < kInterpolatedTaps; ++tap) {
        interpolant.weights[tap] = static_cast<float>(
            interpolating_window(time + kInterpolatedLead - (interpolant.first + tap)) / area);
      }
      interpolants.push_back(interpolant);
    }
    const int lanes = inverse.passes.lanes();
    for (int sample = 0; sample < shape.samples; ++sample) {
      offsets.push_back((2 * inverse.passes.output_positions()[sample / 2] + sample % 2) * lanes);
    }
    in_order.resize(ceil_div(shape.outputs, 2));
    std::iota(in_order.begin(), in_order.end(), 0);
  }

  size_t bytes() const {
    return forward.bytes() + inverse.bytes() + gains.size() * sizeof(Complex<float>) +
           interpolants.size() * sizeof(Interpolant) +
           (offsets.size() + in_order.size()) * sizeof(int32_t);
  }

  RealLanes forward;
  RealLanes inverse;
  std::vector<Complex<float>> gains;

  // If it interpolates.
  std::vector<Interpolant> interpolants;
  std::vector<int32_t> offsets;   // of each sample in the inverse's work space
  std::vector<int32_t> in_order;  // the positions of the outputs
};

// Blocks are counted through the lines, so that short lines fill the lanes too.
class BlockResampler {
 public:
  BlockResampler(const Job& job, const Shape& shape, const MakeOutputs& sum_directly)
      : job_(job),
        shape_(shape),
        sum_directly_(sum_directly),
        tables_(fourier::host_plan_cache().get<Tables>(
            concatenate("resample blocks ", Dims{shape.inputs, shape.samples, shape.interpolates},
                        job.filter.key()),
            [&] { return Tables(job.filter, shape); })),
        lanes_(tables_->forward.passes.lanes()),
        length_(job.output.shape()[1]),
        in_line_(ceil_div(length_, shape.outputs)) {}

  void run() const {
    trace_algorithm(shape_.interpolates ? "overlap_save, interpolated" : "overlap_save");
    const int64_t blocks = job_.output.shape()[0] * in_line_;
    parallel_for(ceil_div(blocks, lanes_), shape_.nanoseconds, [&](int64_t begin, int64_t end) {
      // Rows of samples wait in the one while the other is in use.
      const size_t rows = lanes_ * pitch() * sizeof(float);
      const Scratch first(std::max(tables_->forward.passes.work_bytes(), rows));
      const Scratch second(std::max(tables_->inverse.passes.work_bytes(), rows));
      for (int64_t block = begin * lanes_; block < std::min(end * lanes_, blocks);
           block += lanes_) {
        run_group(group_of(block, static_cast<int>(std::min<int64_t>(lanes_, blocks - block))),
                  first.as<float>(), second.as<float>());
      }
    });
  }

 private:
  // A block in each lane.
  struct Group {
    int lanes;
    bool is_in_one_line;
    int64_t lines[kMostLanes];
    int64_t done[kMostLanes];    // outputs before the block
    int64_t starts[kMostLanes];  // its first sample
    float angles[kMostLanes];    // its delay, in radians for each bin
    bool is_delayed;
  };

  // An odd number of cache lines, so that the rows spread over the cache's sets.
  int64_t pitch() const {
    constexpr int64_t kLine = kHostAlignment / sizeof(float);
    return (ceil_div(std::max(shape_.inputs, shape_.outputs), kLine) | 1) * kLine;
  }

  int64_t outputs_of(const Group& group, int lane) const {
    return std::min(shape_.outputs, length_ - group.done[lane]);
  }

  Group group_of(int64_t first, int lanes) const {
    const Filter& filter = job_.filter;
    const double angle = 2 * std::numbers::pi / static_cast<double>(filter.up * shape_.inputs);
    Group group{lanes, first % in_line_ + lanes <= in_line_};
    for (int lane = 0; lane < lanes; ++lane) {
      group.lines[lane] = (first + lane) / in_line_;
      group.done[lane] = (first + lane) % in_line_ * shape_.outputs;
      const resampling::Position position =
          filter.position_of(job_.first_output + group.done[lane]);
      group.starts[lane] = position.whole - filter.lead;
      group.angles[lane] = static_cast<float>(angle * static_cast<double>(position.remainder));
      group.is_delayed |= position.remainder != 0;
    }
    return group;
  }

  void run_group(const Group& group, float* first, float* second) const {
    const Tables& tables = *tables_;
    const fft::LaneTransform<float>& forward = tables.forward.passes;
    const fft::LaneTransform<float>& inverse = tables.inverse.passes;
    const BlockKernels& simd = kernels<BlockKernels>();

    const Block samples{first, forward.input_positions(), forward.length(), group.lanes};
    read(group, second, samples);
    const uint32_t spoiled = simd.find_outliers(samples);

    const Block spectra{first, forward.output_positions(), forward.length() + 1, group.lanes};
    forward.run({}, first, {});
    tables.forward.postprocess.run(spectra, nullptr);

    const Block filtered{second, inverse.input_positions(), inverse.length() + 1, group.lanes};
    simd.filter(spectra, tables.gains.data(), static_cast<int>(tables.gains.size()),
                group.is_delayed ? group.angles : nullptr, filtered);
    tables.inverse.postprocess.run(filtered, nullptr);
    inverse.run({}, second, {});

    const auto pairs = static_cast<int>(ceil_div(shape_.outputs, 2));
    if (shape_.interpolates) {
      simd.interpolate(second, tables.offsets.data(), tables.interpolants.data(),
                       static_cast<int>(shape_.outputs), first);
      write(group, {first, tables.in_order.data(), pairs, group.lanes}, second);
    } else {
      write(group, {second, inverse.output_positions(), pairs, group.lanes}, first);
    }
    for (int lane = 0; lane < group.lanes; ++lane) {
      if ((spoiled >> lane & 1) == 0) continue;
      sum_directly_(group.lines[lane], group.done[lane], outputs_of(group, lane));
    }
  }

  // Straight from the input if the blocks are evenly spaced inside it, and else through `rows`.
  void read(const Group& group, float* rows, const Block& block) const {
    const int64_t step = shape_.outputs / job_.filter.up * job_.filter.down;
    float* source = nullptr;
    if (group.is_in_one_line && !shape_.interpolates) {
      source = job_.find_samples<float>(group.lines[0], group.starts[0],
                                        (group.lanes - 1) * step + shape_.inputs);
    }
    for (int lane = 0; source == nullptr && lane < group.lanes; ++lane) {
      job_.copy_samples(group.lines[lane], group.starts[lane], shape_.inputs,
                        rows + lane * pitch());
    }
    Block target = block;
    target.is_prefetched = source == nullptr;
    kernels<fft::StagingKernels<float>>().read_lines(
        fft::in_pairs(Signal<float>::of(source != nullptr ? source : rows, shape_.inputs)),
        source != nullptr ? step : pitch(), target);
  }

  // Straight to the output if the blocks are whole.
  void write(const Group& group, const Block& block, float* rows) const {
    const auto output_of = [&](int lane) {
      return job_.output.data<float>() + group.lines[lane] * length_ + group.done[lane];
    };
    const bool is_direct =
        group.is_in_one_line && outputs_of(group, group.lanes - 1) == shape_.outputs;
    kernels<fft::StagingKernels<float>>().write_lines(
        fft::in_pairs(Signal<float>::of(is_direct ? output_of(0) : rows, shape_.outputs)),
        is_direct ? shape_.outputs : pitch(), block);
    for (int lane = 0; !is_direct && lane < group.lanes; ++lane) {
      std::copy_n(rows + lane * pitch(), outputs_of(group, lane), output_of(lane));
    }
  }

  const Job& job_;
  const Shape& shape_;
  const MakeOutputs& sum_directly_;
  std::shared_ptr<const Tables> tables_;
  int lanes_;
  int64_t length_;   // of a line of outputs
  int64_t in_line_;  // blocks
};

}  // namespace

bool resample_in_blocks(const Job& job, double nanoseconds, const MakeOutputs& sum_directly) {
  if (nanoseconds < kLeastNanoseconds || job.filter.up == job.filter.down) return false;
  const auto machine = reinterpret_cast<uintptr_t>(&profile());
  const auto shapes = fourier::host_plan_cache().get<Shapes>(
      concatenate("resample shapes ", key_of(machine), job.filter.key()),
      [&] { return Shapes(job.filter); });
  const int lanes = fft::Machine::here<float>().lanes;
  const Shape* best = nullptr;
  for (const Shape& shape : shapes->all) {
    const int64_t blocks = job.output.shape()[0] * ceil_div(job.output.shape()[1], shape.outputs);
    const double cost = shape.nanoseconds * static_cast<double>(ceil_div(blocks, lanes));
    if (cost >= nanoseconds) continue;
    nanoseconds = cost;
    best = &shape;
  }
  if (best != nullptr) BlockResampler(job, *best, sum_directly).run();
  return best != nullptr;
}

}  // namespace planish::cpu::signal
