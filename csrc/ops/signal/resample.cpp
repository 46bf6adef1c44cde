// resample and its stream.
#include "cpu/signal/resample.h"

#include "gpu/signal/filters.h"
#include "ops/signal/audio.h"
#include "ops/signal/choices.h"
#include "ops/signal/lines.h"
#include "planish/signal.h"

namespace planish::signal {
namespace {

// The shortest Kaiser windows, found by search, that keep each promise with 2 dB to spare. Both
// stop bands are as low as float32's rounding, since the CPU's FFT drops what the sum lets through.
constexpr resampling::Design kHigh{.cutoff = 0.9425, .half_width = 72, .beta = 12.8};
constexpr resampling::Design kFast{.cutoff = 0.8625, .half_width = 30, .beta = 12.8};

constexpr double kTapNanoseconds = 0.01;
constexpr int64_t kMostChannels = 8;

struct Resample final : Copyable<Resample> {
  Resample(bool is_stream, const ResampleOptions& options)
      : Copyable(is_stream ? "ResampleStream" : "resample"),
        is_stream(is_stream),
        options(options),
        filter(name, options.orig_sr, options.target_sr,
               options.quality == Quality::high ? kHigh : kFast) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override {
    const Array& x = *inputs[0];
    const std::string_view argument = is_stream ? "chunk" : "x";
    const int axis = time_axis(name, argument, x, options.axis, is_stream ? 0 : kMostChannels);
    Spec result{x.shape(), filtered_dtype(x)};
    result.shape[axis] = stretch.frames.value_or(filter.outputs_before(x.shape()[axis]));
    return {result,
            {kTapNanoseconds * result.size() * static_cast<double>(filter.taps),
             is_double_precision(result.dtype),
             (result.size() + static_cast<double>(x.size())) * bits_of(result.dtype) / 8}};
  }

  void run(Call& call, Operands inputs) const override {
    const Array& x = *inputs[0];
    const Stretch& stretch = call.stretch();
    filter_dense_lines(
        call, x, normalize_axis(name, options.axis, x.rank()),
        [&](const Array& input, const Array& output) {
          if (filter.up == filter.down) {
            const int64_t first = stretch.first_output - stretch.first_input;
            return convert_into(input.slice(1, first, first + output.shape()[1]), output);
          }
          (call.device() == Device::cpu ? cpu::signal::resample : gpu::signal::resample)(
              {filter, input, output, stretch.first_input, stretch.first_output});
        });
  }

  std::vector<Keyword> keywords() const override {
    return {{"x", Keyword::Operand{0}},
            {"orig_sr", options.orig_sr},
            {"target_sr", options.target_sr},
            {"quality", name_in(kQualities, options.quality)},
            {"axis", options.axis}};
  }

  std::optional<Sliding> sliding(Operands inputs) const override {
    const int axis = normalize_axis(name, options.axis, inputs[0]->rank());
    return Sliding{axis, axis, filtered_dtype(*inputs[0])};
  }

  int64_t frames_ready(int64_t seen) const override {
    return filter.outputs_before(seen - (filter.taps - 1 - filter.lead));
  }

  int64_t first_needed(int64_t seen, int64_t made) const override {
    return std::min(filter.position_of(made).whole - filter.lead, seen);
  }

  bool is_stream;
  ResampleOptions options;
  resampling::Filter filter;
};

}  // namespace

Array resample(const Array& x, const ResampleOptions& options, const Placement& placement) {
  return execute(Resample(false, options), std::array{&x}, placement);
}

ResampleStream::ResampleStream(const ResampleOptions& options)
    : Stream(std::make_shared<Resample>(true, options)) {}

}  // namespace planish::signal
