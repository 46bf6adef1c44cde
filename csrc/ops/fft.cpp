// Turns each function of planish/fft.h into steps along one axis each.
#include "planish/fft.h"

#include <algorithm>

#include "core/fail.h"
#include "core/fft/numbers.h"
#include "ops/call.h"
#include "ops/fft_input.h"
#include "ops/fft_steps.h"

namespace planish {
namespace {

using namespace fourier;

struct Function {
  std::string_view name;
  Kind kind;
  bool inverse;
};

Step step_for(const Function& function, Kind kind, const Array& a, int64_t axis,
              std::optional<int64_t> n, std::string_view n_name) {
  const int index = normalize_axis(function.name, axis, a.rank());
  const int64_t points = a.shape()[index];
  const int64_t length = n.value_or(kind == Kind::to_real ? 2 * (points - 1) : points);
  if (length < 1 && n) fail<ValueError>(function.name, n_name, " must be at least 1, got ", length);
  if (length < 1) {
    fail<ValueError>(function.name, n_name, " must be at least 1, but axis ", axis, " of shape ",
                     a.shape(), " makes it ", length);
  }
  return {kind, index, length};
}

Workload workload_of(const Array& a, std::span<const Step> steps, DType readable) {
  Dims lengths;
  for (const Step& step : steps) lengths.push_back(step.length);
  return fft_workload(static_cast<double>(a.size()), {lengths.begin(), lengths.end()}, readable);
}

Array transform(const Function& function, const Array& a, std::span<const Step> steps, Norm norm,
                const Placement& placement) {
  if (function.kind == Kind::from_real) check_real(function.name, "a", a);
  const DType readable = readable_by_fft(a.dtype());
  const DType complex = complex_result_of(readable);
  const DType real = real_result_of(readable);
  Dims shape = a.shape();
  for (const Step& step : steps) shape[step.axis] = step.points_out();

  Call call(function.name, a, placement, workload_of(a, steps, readable));
  const Array& input = call.input(a, Strides::any, readable);
  const Array& output = function.kind == Kind::to_real
                            ? call.output(shape, real)
                            : call.output(shape, complex, Strides::any, InPlace::safe);
  run_steps(steps, {function.inverse, norm}, input, output);
  return call.finish();
}

Array transform_axis(const Function& function, const Array& a, const FftOptions& options,
                     const Placement& placement) {
  const Step step = step_for(function, function.kind, a, options.axis, options.n, "n");
  return transform(function, a, {&step, 1}, options.norm, placement);
}

Array transform_axes(const Function& function, const Array& a, const FftnOptions& options,
                     int default_count, const Placement& placement) {
  Dims axes = options.axes.value_or(Dims{});
  if (!options.axes) {
    const int count = options.s ? options.s->size() : std::max(default_count, 1);
    for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
  }
  if (options.s && options.s->size() != axes.size()) {
    fail<ValueError>(function.name, "s ", *options.s, " and axes ", axes, " differ in length");
  }
  if (axes.empty() && function.kind != Kind::complex) {
    fail<AxisError>(function.name, "axes must name at least one axis, got ", axes);
  }

  // The last of the axes is the real one. It comes first, or last on the way back to real data.
  Step steps[kMaxRank];
  const int last = axes.size() - 1;
  for (int index = 0; index <= last; ++index) {
    std::optional<int64_t> n;
    if (options.s && (*options.s)[index] != FftnOptions::kNoLength) n = (*options.s)[index];
    if (n == -1) n = a.shape()[normalize_axis(function.name, axes[index], a.rank())];
    const Kind kind = index == last ? function.kind : Kind::complex;
    steps[function.kind == Kind::to_real ? index : last - index] =
        step_for(function, kind, a, axes[index], n, "each length in s");
  }
  return transform(function, a, {steps, steps + axes.size()}, options.norm, placement);
}

void check_planes(const Array& re, const Array* im, const Placement& placement) {
  const DType dtype = re.dtype();
  if (dtype != DType::float32 && dtype != DType::float16 && dtype != DType::bfloat16) {
    fail<TypeError>("fft_split", "re must be float32, float16 or bfloat16, got ", dtype);
  }
  if (im != nullptr && im->dtype() != dtype) {
    fail<TypeError>("fft_split", "im has dtype ", im->dtype(), ", but re has ", dtype);
  }
  if (im != nullptr && im->shape() != re.shape()) {
    fail<ValueError>("fft_split", "im has shape ", im->shape(), ", but re has ", re.shape());
  }
  if (placement.out != nullptr) fail<ValueError>("fft_split", "out is not supported");
}

}  // namespace

Array fft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis({"fft", Kind::complex, false}, a, options, placement);
}
Array ifft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis({"ifft", Kind::complex, true}, a, options, placement);
}
Array rfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis({"rfft", Kind::from_real, false}, a, options, placement);
}
Array irfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis({"irfft", Kind::to_real, true}, a, options, placement);
}
Array hfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis({"hfft", Kind::to_real, false}, a, options, placement);
}
Array ihfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis({"ihfft", Kind::from_real, true}, a, options, placement);
}

Array fftn(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"fftn", Kind::complex, false}, a, options, a.rank(), placement);
}
Array ifftn(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"ifftn", Kind::complex, true}, a, options, a.rank(), placement);
}
Array rfftn(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"rfftn", Kind::from_real, false}, a, options, a.rank(), placement);
}
Array irfftn(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"irfftn", Kind::to_real, true}, a, options, a.rank(), placement);
}

Array fft2(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"fft2", Kind::complex, false}, a, options, 2, placement);
}
Array ifft2(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"ifft2", Kind::complex, true}, a, options, 2, placement);
}
Array rfft2(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"rfft2", Kind::from_real, false}, a, options, 2, placement);
}
Array irfft2(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"irfft2", Kind::to_real, true}, a, options, 2, placement);
}

std::pair<Array, Array> fft_split(const Array& re, const Array* im, const FftOptions& options,
                                  bool inverse, const Placement& placement) {
  check_planes(re, im, placement);
  const Function function{"fft_split", Kind::complex, inverse};
  const Step step = step_for(function, Kind::complex, re, options.axis, options.n, "n");

  Call call(function.name, re, placement, workload_of(re, {&step, 1}, re.dtype()));
  fourier::Operand input{&call.input(re), im != nullptr ? &call.input(*im) : nullptr};
  if (im != nullptr && input.array->strides() != input.imaginary->strides()) {
    input = {&call.input(*input.array, Strides::dense),
             &call.input(*input.imaginary, Strides::dense)};
  }
  Dims shape = re.shape();
  shape[step.axis] = step.length;
  const Array out_re = Array::empty(shape, re.dtype(), call.device());
  const Array out_im = Array::empty(shape, re.dtype(), call.device());
  run_step(step, {inverse, options.norm}, input, {&out_re, &out_im});
  return {call.deliver(out_re), call.deliver(out_im)};
}

int64_t next_fast_len(int64_t target, bool real) {
  if (target < 0 || target > int64_t{1} << 61) {
    fail<ValueError>("next_fast_len", "target must be from 0 to 2**61, got ", target);
  }
  if (target <= 1) return target;
  return fourier::smooth_numbers(target, 2 * target, real ? 5 : 11).front();
}

}  // namespace planish
