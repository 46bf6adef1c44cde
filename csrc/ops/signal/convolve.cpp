// convolve and correlate, as a conv1d, which chooses between sums and FFTs.
//
// Under a few taps, lines that alternate in memory, such as the columns of a matrix, are filtered
// where they lie: as one line, by dilated taps. That takes the direct sum, since a transform would
// mix their rounding errors. Under more taps, each line is an item of the batch.
#include <complex>
#include <utility>

#include "core/fail.h"
#include "core/operands.h"
#include "core/views.h"
#include "cpu/conv/outliers.h"
#include "ops/convert.h"
#include "ops/fft_input.h"
#include "ops/signal/audio.h"
#include "ops/signal/bank.h"
#include "ops/signal/choices.h"
#include "planish/math.h"
#include "planish/signal.h"

namespace planish::signal {
namespace {

// An FFT's cost for each output, which sums are chosen only to beat.
constexpr double kNanosecondsPerOutput = 1.5;

// Up to this many taps, the direct sum is as quick as an FFT of gathered lines.
constexpr int64_t kFewTaps = 32;
// A GPU gathers quickly, and would compile a pipeline for each dilation.
constexpr int64_t kFewLines = 4;
constexpr int64_t kLongestDilatedKernel = 1 << 28;

Array reversed(const Array& line) { return line.slice(0, std::nullopt, std::nullopt, -1); }

void check_shapes(std::string_view function, const Array& x, int axis, const Array& taps) {
  if (x.shape()[axis] == 0) {
    fail<ValueError>(function, "x has the shape ", x.shape(), ", with nothing along axis ", axis);
  }
  if (taps.size() == 0) {
    fail<ValueError>(function, "taps has the shape ", taps.shape(), ", with nothing in it");
  }
}

// What to cut from each end of the full result.
Padding cut_for(Mode mode, int64_t samples, int64_t taps) {
  if (mode == Mode::same) return {(taps - 1) / 2, taps / 2};
  return mode == Mode::valid ? std::min(samples, taps) - 1 : 0;
}

// How conv1d gets the signals: with their axes in `order`, as runs of alternating lines.
struct Arrangement {
  Dims order;
  int64_t lines;
  bool is_gathered;
};

Arrangement arrange(const Array& x, Dims order, int axis, int64_t taps, Device device) {
  int64_t* place = std::ranges::find(order, axis);
  int64_t lines = 1;
  for (const int64_t inner : std::span(place + 1, order.end())) lines *= x.shape()[inner];
  const bool stays =
      lines == 1 || (taps <= kFewTaps && (lines <= kFewLines || device == Device::cpu));
  if (stays && lines <= kLongestDilatedKernel / taps) return {order, lines, false};
  std::rotate(place, place + 1, order.end());
  return {order, 1, true};
}

// A complex product is a real layer from the parts of x to the parts of the result.
Array complex_weight(const Array& taps, bool conjugates, int64_t parts) {
  const Array values = dense_copy(taps.to(Device::cpu), DType::complex128);
  const int64_t count = taps.size();
  const Array weight = Array::empty({2, 2, count}, DType::float64);
  for (int64_t tap = 0; tap < count; ++tap) {
    const std::complex value = values.data<std::complex<double>>()[tap];
    double* column = weight.data<double>() + tap;
    column[0] = column[3 * count] = value.real();
    column[2 * count] = conjugates ? -value.imag() : value.imag();
    column[count] = -column[2 * count];
  }
  return weight.slice(1, 0, parts);
}

// A dense weight on `device`, or on one from which conv1d can fetch it.
Array weight_of(const Array& taps, bool correlates, const Array& x, DType real, Device device) {
  const Array ordered = correlates ? taps : reversed(taps);
  if (is_complex(taps)) {
    return dense_copy(complex_weight(ordered, correlates, is_complex(x) ? 2 : 1), real);
  }
  return dense_copy(device == Device::cpu ? ordered.to(device) : ordered, real)
      .with_layout(Layout::dense({1, 1, taps.size()}));
}

// Adds what one weight of a channels-last layer gives to the frames that have an input under it.
void add_tap(const Array& x, const Dims& weight_shape, const cpu::conv::Outlier<double>& tap,
             const ConvOptions& options, const Array& y) {
  const int64_t pair = tap.index / weight_shape[2];
  const int64_t shift = tap.index % weight_shape[2] * options.dilation - options.padding.left;
  const int64_t begin = std::max<int64_t>(-shift, 0);
  const int64_t end = std::min(y.shape()[1], x.shape()[1] - shift);
  if (begin >= end) return;
  const Array inputs = x.select(2, pair % weight_shape[1]).slice(1, begin + shift, end + shift);
  const Array sums = y.select(2, pair / weight_shape[1]).slice(1, begin, end);
  const Array factor = dense_copy(Array::wrap(&tap.value, DType::float64, {}), y.dtype());
  math::add(sums, math::multiply(inputs, factor, {.device = y.device()}),
            {.out = &sums, .device = y.device()});
}

// Each signal is `runs` runs of alternating lines. Those that are complex are dense. Changes
// `weight`.
void filter_lines(const Array& x, const Array& weight, int64_t runs, int64_t lines, Padding cut,
                  const Array& y) {
  const auto with_channels = [&](const Array& signal, int64_t channels) {
    const Array parts = is_complex(signal) ? signal.reshape({-1}).view(weight.dtype()) : signal;
    return parts.reshape({runs, parts.size() / runs / channels, channels});
  };
  const int64_t overlap = weight.shape()[2] - 1;
  const int64_t dilation = is_complex(x) && weight.shape()[1] == 1 ? 2 * lines : lines;
  const ConvOptions options{
      .padding = {(overlap - cut.left) * dilation, (overlap - cut.right) * dilation},
      .dilation = dilation,
      .layout = ConvLayout::nlc,
      .algorithm = lines > 1 ? ConvAlgorithm::direct : ConvAlgorithm::automatic};
  const Array inputs = with_channels(x, weight.shape()[1]);
  const Array sums = with_channels(y, weight.shape()[0]);

  // Near the ends of the result, a tap lies beyond x. One that is NaN or huge must not show there.
  std::vector<cpu::conv::Outlier<double>> outliers;
  if (weight.device() == Device::cpu) outliers = cpu::conv::take_outlying_taps(weight);
  conv1d(inputs, weight, nullptr, options, nullptr,
         {.out = &sums, .device = y.device(), .out_is_fresh = true});
  for (const auto& tap : outliers) add_tap(inputs, weight.shape(), tap, options, sums);
}

// Its inputs are x and the taps.
struct Filter final : Copyable<Filter> {
  Filter(bool correlates, Mode mode, int64_t axis, const Array& x, const Array& taps)
      : Copyable(correlates ? "correlate" : "convolve"),
        correlates(correlates),
        mode(mode),
        given_axis(axis),
        traced_taps(length_of(x, taps)) {}

  // Of each filter.
  int64_t length_of(const Array& x, const Array& taps) const {
    const int axis = normalize_axis(name, given_axis, x.rank());
    return taps.rank() == 1 ? taps.size() : aligned_taps(name, taps, x, axis).shape()[axis];
  }

  Signature infer(Operands inputs, const Stretch& stretch) const override {
    const Array& x = *inputs[0];
    const Array& taps = *inputs[1];
    const int64_t length = length_of(x, taps);
    const int axis =
        time_axis(name, "x", x, given_axis, stretch.frames ? 0 : std::min<int64_t>(length - 1, 8));
    check_shapes(name, x, axis, taps);
    const Padding cut = cut_for(mode, x.shape()[axis], length);
    Dims shape =
        taps.rank() == 1 ? x.shape() : filtered_shape(x, aligned_taps(name, taps, x, axis), axis);
    shape[axis] = stretch.frames.value_or(shape[axis] + length - 1 - cut.left - cut.right);

    // The data sets the precision, so that taps designed in float64 do not slow float32 audio.
    const DType real = real_result_of(float_holding(x.dtype()));
    const DType dtype = is_complex(x) || is_complex(taps) ? complex_result_of(real) : real;
    const auto values = static_cast<double>(x.size());
    return {{shape, dtype},
            {kNanosecondsPerOutput * values, real == DType::float64, values * bits_of(dtype) / 4}};
  }

  void run(Call& call, Operands inputs) const override;
  void run_each_filter(Call& call, const Array& x, const Array& bank, int axis) const;

  std::vector<Keyword> keywords() const override {
    return {{"x", Keyword::Operand{0}},
            {"taps", Keyword::Operand{1}},
            {"mode", name_in(kModes, mode)},
            {"axis", given_axis}};
  }

  // What "valid" keeps depends on which operand is the longer.
  std::optional<Sliding> sliding(Operands inputs) const override {
    if (mode == Mode::valid || length_of(*inputs[0], *inputs[1]) != traced_taps) {
      return std::nullopt;
    }
    const int axis = normalize_axis(name, given_axis, inputs[0]->rank());
    return Sliding{axis, axis, inputs[0]->dtype()};
  }

  int64_t frames_ready(int64_t seen) const override { return std::max<int64_t>(seen - delay(), 0); }

  int64_t first_needed(int64_t /*seen*/, int64_t made) const override {
    return made + delay() - (traced_taps - 1);
  }

  int64_t delay() const { return cut_for(mode, 0, traced_taps).left; }

  bool correlates;
  Mode mode;
  int64_t given_axis;
  int64_t traced_taps;
};

void Filter::run_each_filter(Call& call, const Array& x, const Array& bank, int axis) const {
  // A copy, since `out` may overlap it, and a filter on the host can be checked for outliers.
  const Array filters = read_only_host_copy(bank);
  Dims shape = call.result().shape;
  shape[axis] = x.shape()[axis];
  const Array signals = call.input(x).broadcast_to(shape);
  const Array& result = call.output(Strides::any, InPlace::unsafe, axis_order(x.layout()));
  const int64_t count = result.size() > 0 ? bank.size() / bank.shape()[axis] : 0;
  for (int64_t filter = 0; filter < count; ++filter) {
    std::array parts{signals, filters, result};
    int64_t rest = filter;
    for (int other = 0; other < x.rank(); ++other) {
      const int64_t length = bank.shape()[other];
      if (other == axis || length == 1) continue;
      for (Array& part : parts) part = part.slice(other, rest % length, rest % length + 1);
      rest /= length;
    }
    const Array taps = parts[1].reshape({-1});
    execute(Filter(correlates, mode, axis, x, taps),
            std::array<const Array*, 2>{parts.data(), &taps},
            {.out = &parts[2], .device = call.device()}, call.stretch());
  }
}

void Filter::run(Call& call, Operands inputs) const {
  const Array& x = *inputs[0];
  const Array& taps = *inputs[1];
  const int axis = normalize_axis(name, given_axis, x.rank());
  if (taps.rank() > 1) return run_each_filter(call, x, aligned_taps(name, taps, x, axis), axis);
  const DType dtype = call.result().dtype;
  const DType real = real_result_of(dtype);
  const int64_t samples = x.shape()[axis];
  const Stretch& stretch = call.stretch();
  const int64_t left =
      cut_for(mode, samples, taps.size()).left + stretch.first_output - stretch.first_input;
  const Padding cut{left, samples + taps.size() - 1 - left - call.result().shape[axis]};

  const Dims stored = axis_order(x.layout());
  const auto [order, lines, is_gathered] = arrange(x, stored, axis, taps.size(), call.device());
  const Array arranged = x.transpose(order);
  Array signal = call.input(arranged, is_gathered || is_complex(x) ? Strides::dense : Strides::any,
                            is_complex(x) ? dtype : real);
  Array weight = weight_of(taps, correlates, x, real, call.device());
  const Array target = call.output(Strides::any, InPlace::unsafe, stored).transpose(order);
  if (target.size() == 0) return;

  // Convolution commutes, and the shorter of the two makes the better kernel. Many outliers are
  // better left in the signal, and to look for them on a GPU would be to wait for it.
  const bool is_short_line =
      x.size() == samples && samples < taps.size() && mode != Mode::same && !stretch.frames;
  if (dtype == real && is_short_line && x.device() == Device::cpu) {
    const Array kernel = weight_of(x.reshape({-1}), false, x, real, call.device());
    if (cpu::conv::can_be_taps(kernel)) {
      signal = reversed(std::exchange(weight, kernel).reshape({-1}));
    }
  }
  const bool is_in_place = target.layout().is_dense();
  const Array sums = is_in_place ? target : Array::empty(target.shape(), dtype, call.device());
  // With one tap, the ends of lines do not matter.
  const int64_t runs =
      taps.size() == 1 && signal.layout().is_dense() ? 1 : x.size() / samples / lines;
  filter_lines(signal, weight, runs, lines, cut, sums);
  if (!is_in_place) convert_into(sums, target);
}

}  // namespace

Array convolve(const Array& x, const Array& taps, Mode mode, int64_t axis,
               const Placement& placement) {
  return execute(Filter(false, mode, axis, x, taps), std::array{&x, &taps}, placement);
}

Array correlate(const Array& x, const Array& taps, Mode mode, int64_t axis,
                const Placement& placement) {
  return execute(Filter(true, mode, axis, x, taps), std::array{&x, &taps}, placement);
}

}  // namespace planish::signal
