// convolve and correlate, as a conv1d, which chooses between sums and FFTs.
//
// Lines that alternate in memory, such as the columns of a matrix or the two parts of a complex
// signal, are filtered where they lie: as one line, by dilated taps.
#include <complex>
#include <utility>

#include "core/fail.h"
#include "core/operands.h"
#include "core/views.h"
#include "ops/call.h"
#include "ops/convert.h"
#include "ops/fft_input.h"
#include "planish/signal.h"

namespace planish::signal {
namespace {

// An FFT's cost for each output, which sums are chosen only to beat.
constexpr double kNanosecondsPerOutput = 1.5;

// Dilation lengthens an FFT's kernel, so many lines are first gathered, unless the taps are few.
// A GPU gathers quickly, and would compile a pipeline for each dilation.
constexpr int64_t kFewLines = 4;
constexpr int64_t kFewTaps = 32;
constexpr int64_t kLongestDilatedKernel = 1 << 28;

bool is_complex(const Array& array) { return kind_of(array.dtype()) == DTypeKind::complex; }

Array reversed(const Array& line) { return line.slice(0, std::nullopt, std::nullopt, -1); }

void check_shapes(std::string_view function, const Array& x, int axis, const Array& taps) {
  if (taps.rank() != 1) {
    fail<ValueError>(function, "taps must have one axis, but has shape ", taps.shape());
  }
  if (x.shape()[axis] == 0) {
    fail<ValueError>(function, "x has the shape ", x.shape(), ", with nothing along axis ", axis);
  }
  if (taps.size() == 0) fail<ValueError>(function, "taps has the shape (0,), with nothing in it");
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
  const bool stays = lines <= kFewLines || (taps <= kFewTaps && device == Device::cpu);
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

// Each signal is `runs` runs of alternating lines. Those that are complex are dense.
void filter_lines(const Array& x, const Array& weight, int64_t runs, int64_t lines, Padding cut,
                  const Array& y) {
  const auto with_channels = [&](const Array& signal, int64_t channels) {
    const Array parts = is_complex(signal) ? signal.reshape({-1}).view(weight.dtype()) : signal;
    return parts.reshape({runs, parts.size() / runs / channels, channels});
  };
  const int64_t overlap = weight.shape()[2] - 1;
  const int64_t dilation = is_complex(x) && weight.shape()[1] == 1 ? 2 * lines : lines;
  const Array sums = with_channels(y, weight.shape()[0]);
  conv1d(with_channels(x, weight.shape()[1]), weight, nullptr,
         {.padding = {(overlap - cut.left) * dilation, (overlap - cut.right) * dilation},
          .dilation = dilation,
          .layout = ConvLayout::nlc},
         nullptr, {.out = &sums, .device = y.device(), .out_is_fresh = true});
}

Array filter(std::string_view function, bool correlates, const Array& x, const Array& taps,
             Mode mode, int64_t which_axis, const Placement& placement) {
  const int axis = normalize_axis(function, which_axis, x.rank());
  check_shapes(function, x, axis, taps);

  // The data sets the precision, so that taps designed in float64 do not slow float32 audio.
  const DType real = real_result_of(readable_by_fft(x.dtype()));
  const DType dtype = is_complex(x) || is_complex(taps) ? complex_result_of(real) : real;
  const int64_t samples = x.shape()[axis];
  const Padding cut = cut_for(mode, samples, taps.size());
  Dims shape = x.shape();
  shape[axis] = samples + taps.size() - 1 - cut.left - cut.right;

  const auto values = static_cast<double>(x.size());
  Call call(function, x, placement,
            {kNanosecondsPerOutput * values, real == DType::float64, values * bits_of(dtype) / 4});
  const Dims stored = axis_order(x.layout());
  const auto [order, lines, is_gathered] = arrange(x, stored, axis, taps.size(), call.device());
  const Array arranged = x.transpose(order);
  Array signal = call.input(arranged, is_gathered || is_complex(x) ? Strides::dense : Strides::any,
                            is_complex(x) ? dtype : real);
  Array weight = weight_of(taps, correlates, x, real, call.device());
  const Array target =
      call.output(shape, dtype, Strides::any, InPlace::unsafe, stored).transpose(order);
  if (target.size() == 0) return call.finish();

  // Convolution commutes, and the shorter of the two makes the better kernel.
  if (dtype == real && x.size() == samples && samples < taps.size() && mode != Mode::same) {
    const Array longer = reversed(weight.reshape({-1}));
    weight = weight_of(std::exchange(signal, longer).reshape({-1}), false, x, real, call.device());
  }
  const bool is_in_place = target.layout().is_dense();
  const Array sums = is_in_place ? target : Array::empty(target.shape(), dtype, call.device());
  // With one tap, the ends of lines do not matter.
  const int64_t runs =
      taps.size() == 1 && signal.layout().is_dense() ? 1 : x.size() / samples / lines;
  filter_lines(signal, weight, runs, lines, cut, sums);
  if (!is_in_place) convert_into(sums, target);
  return call.finish();
}

}  // namespace

Array convolve(const Array& x, const Array& taps, Mode mode, int64_t axis,
               const Placement& placement) {
  return filter("convolve", false, x, taps, mode, axis, placement);
}

Array correlate(const Array& x, const Array& taps, Mode mode, int64_t axis,
                const Placement& placement) {
  return filter("correlate", true, x, taps, mode, axis, placement);
}

}  // namespace planish::signal
