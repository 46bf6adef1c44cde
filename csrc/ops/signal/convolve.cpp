// convolve and correlate, as a conv1d of one channel, which chooses between sums and FFTs.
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

// The same elements with `axis` last.
Array along_last(const Array& array, int axis) {
  Layout layout = array.layout();
  for (Dims* dims : {&layout.shape, &layout.strides}) {
    std::rotate(dims->begin() + axis, dims->begin() + axis + 1, dims->end());
  }
  return array.with_layout(layout);
}

void check_operand(std::string_view function, std::string_view name, const Array& array, int axis) {
  check_real(function, name, array);
  if (array.shape()[axis] == 0) {
    fail<ValueError>(function, name, " has the shape ", array.shape(), ", with nothing along axis ",
                     axis);
  }
}

// What to cut from each end of the full result.
Padding cut_for(Mode mode, int64_t samples, int64_t taps) {
  if (mode == Mode::same) return {(taps - 1) / 2, taps / 2};
  return mode == Mode::valid ? std::min(samples, taps) - 1 : 0;
}

Array filter(std::string_view function, bool reverses, const Array& x, const Array& taps, Mode mode,
             int64_t which_axis, const Placement& placement) {
  const int axis = normalize_axis(function, which_axis, x.rank());
  if (taps.rank() != 1)
    fail<ValueError>(function, "taps must have one axis, but has shape ", taps.shape());
  check_operand(function, "x", x, axis);
  check_operand(function, "taps", taps, 0);

  // The data sets the precision, so that taps designed in float64 do not slow float32 audio.
  const DType readable = readable_by_fft(x.dtype());
  const DType dtype = real_result_of(readable);
  const int64_t samples = x.shape()[axis];
  const int64_t count = taps.size();
  const Padding cut = cut_for(mode, samples, count);
  Dims shape = x.shape();
  shape[axis] = samples + count - 1 - cut.left - cut.right;

  const auto values = static_cast<double>(x.size());
  Call call(function, x, placement,
            {kNanosecondsPerOutput * values, dtype == DType::float64, values * bits_of(dtype) / 4});
  const Dims flat{x.size() / samples, 1, shape[axis]};
  const Array rows =
      along_last(call.input(x, Strides::any, readable), axis).reshape({flat[0], 1, samples});
  const Array weight =
      dense_copy(taps.slice(0, std::nullopt, std::nullopt, reverses ? -1 : 1), dtype);
  const Array target = along_last(call.output(shape, dtype), axis);

  const std::optional<Layout> in_place = reshaped(target.layout(), flat);
  const Array sums =
      in_place ? target.with_layout(*in_place) : Array::empty(flat, dtype, call.device());
  conv1d(rows, weight.reshape({1, 1, count}), nullptr,
         {.padding = {count - 1 - cut.left, count - 1 - cut.right}}, nullptr,
         {&sums, call.device()});
  if (!in_place) convert_into(sums.reshape(target.shape()), target);
  return call.finish();
}

}  // namespace

Array convolve(const Array& x, const Array& taps, Mode mode, int64_t axis,
               const Placement& placement) {
  return filter("convolve", true, x, taps, mode, axis, placement);
}

Array correlate(const Array& x, const Array& taps, Mode mode, int64_t axis,
                const Placement& placement) {
  return filter("correlate", false, x, taps, mode, axis, placement);
}

}  // namespace planish::signal
