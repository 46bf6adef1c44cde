// Turns each function of planish/fft.h into steps along one axis each.
#include "planish/fft.h"

#include <algorithm>

#include "core/fail.h"
#include "core/fft/numbers.h"
#include "cpu/fft/fft.h"
#include "ops/choices.h"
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

constexpr Function function_of(FftFunction function) {
  switch (function) {
    case FftFunction::fft: return {"fft", Kind::complex, false};
    case FftFunction::ifft: return {"ifft", Kind::complex, true};
    case FftFunction::rfft: return {"rfft", Kind::from_real, false};
    case FftFunction::irfft: return {"irfft", Kind::to_real, true};
    case FftFunction::hfft: return {"hfft", Kind::to_real, false};
    default: return {"ihfft", Kind::from_real, true};
  }
}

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

// What the transforms of one axis and of several share. Each has steps_for(a, room).
template <class Derived>
struct Transform : Copyable<Derived> {
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility)
  Transform(const Function& function, Norm norm)
      : Copyable<Derived>(function.name), function(function), norm(norm) {}

  using Room = Step[kMaxRank];

  std::span<const Step> steps(const Array& a, Room& room) const {
    return static_cast<const Derived&>(*this).steps_for(a, room);
  }

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    const Array& a = *inputs[0];
    Room room;
    const std::span<const Step> all = steps(a, room);
    if (function.kind == Kind::from_real) check_real(function.name, "a", a);
    const DType readable = readable_by_fft(a.dtype());
    const bool is_real = function.kind == Kind::to_real;
    Signature signature{
        {a.shape(), is_real ? real_result_of(readable) : complex_result_of(readable)},
        workload_of(a, all, readable)};
    for (const Step& step : all) signature.result.shape[step.axis] = step.points_out();
    return signature;
  }

  void run(Call& call, Operands inputs) const override {
    const Array& input = call.input(*inputs[0], Strides::any, readable_by_fft(inputs[0]->dtype()));
    const InPlace in_place = function.kind == Kind::to_real ? InPlace::unsafe : InPlace::safe;
    Room room;
    run_steps(steps(input, room), {function.inverse, norm}, input,
              call.output(Strides::any, in_place));
  }

  std::optional<int> source_axis(Operands inputs, int /*input*/, int axis) const override {
    Room room;
    const bool is_transformed = std::ranges::count(steps(*inputs[0], room), axis, &Step::axis) > 0;
    return is_transformed ? std::nullopt : std::optional(axis);
  }

  Function function;
  Norm norm;
};

struct OneAxis : Transform<OneAxis> {
  OneAxis(const Function& function, const FftOptions& options)
      : Transform(function, options.norm), n(options.n), axis(options.axis) {}

  std::span<const Step> steps_for(const Array& a, Room& room) const {
    room[0] = step_for(function, function.kind, a, axis, n, "n");
    return {room, 1};
  }

  std::vector<Keyword> keywords() const override {
    return {{"a", Keyword::Operand{0}}, {"n", n}, {"axis", axis}, {"norm", name_in(kNorms, norm)}};
  }

  std::optional<int64_t> n;
  int64_t axis;
};

struct SeveralAxes : Transform<SeveralAxes> {
  // `count` is how many of the last axes it takes if the options do not say.
  SeveralAxes(const Function& function, const FftnOptions& options, int count)
      : Transform(function, options.norm), axes(options.axes.value_or(Dims{})) {
    if (!options.axes) {
      count = options.s ? options.s->size() : std::max(count, 1);
      for (int axis = -count; axis < 0; ++axis) axes.push_back(axis);
    }
    lengths = options.s.value_or(Dims::filled(axes.size(), FftnOptions::kNoLength));
    if (lengths.size() != axes.size()) {
      fail<ValueError>(name, "s ", lengths, " and axes ", axes, " differ in length");
    }
    if (axes.empty() && function.kind != Kind::complex) {
      fail<AxisError>(name, "axes must name at least one axis, got ", axes);
    }
  }

  std::optional<int64_t> length(int index) const {
    return lengths[index] == FftnOptions::kNoLength ? std::nullopt : std::optional(lengths[index]);
  }

  // The last of the axes is the real one. It comes first, or last on the way back to real data.
  std::span<const Step> steps_for(const Array& a, Room& room) const {
    const int last = axes.size() - 1;
    for (int index = 0; index <= last; ++index) {
      std::optional<int64_t> n = length(index);
      if (n == -1) n = a.shape()[normalize_axis(name, axes[index], a.rank())];
      const Kind kind = index == last ? function.kind : Kind::complex;
      room[function.kind == Kind::to_real ? index : last - index] =
          step_for(function, kind, a, axes[index], n, "each length in s");
    }
    return {room, room + axes.size()};
  }

  std::vector<Keyword> keywords() const override {
    Keyword::Tuple s;
    for (int index = 0; index < axes.size(); ++index) s.emplace_back(length(index));
    return {{"a", Keyword::Operand{0}}, {"s", s}, {"axes", axes}, {"norm", name_in(kNorms, norm)}};
  }

  Dims axes;
  Dims lengths;
};

Array transform_axis(FftFunction function, const Array& a, const FftOptions& options,
                     const Placement& placement) {
  return execute(OneAxis(function_of(function), options), std::array{&a}, placement);
}

Array transform_axes(const Function& function, const Array& a, const FftnOptions& options,
                     int default_count, const Placement& placement) {
  return execute(SeveralAxes(function, options, default_count), std::array{&a}, placement);
}

// Its inputs and its results are the real and the imaginary parts.
struct Split final : OneAxis {
  using OneAxis::OneAxis;

  Signature infer(Operands inputs, const Stretch& stretch) const override {
    const Array& re = *inputs[0];
    const Array* im = inputs[1];
    const DType dtype = re.dtype();
    if (dtype != DType::float32 && dtype != DType::float16 && dtype != DType::bfloat16) {
      fail<TypeError>(name, "re must be float32, float16 or bfloat16, got ", dtype);
    }
    if (im != nullptr && im->dtype() != dtype) {
      fail<TypeError>(name, "im has dtype ", im->dtype(), ", but re has ", dtype);
    }
    if (im != nullptr && im->shape() != re.shape()) {
      fail<ValueError>(name, "im has shape ", im->shape(), ", but re has ", re.shape());
    }
    Signature signature = OneAxis::infer(inputs, stretch);
    signature.result.dtype = dtype;
    signature.other_results = {signature.result};
    return signature;
  }

  void run(Call& call, Operands inputs) const override {
    fourier::Operand input{&call.input(*inputs[0]),
                           inputs[1] != nullptr ? &call.input(*inputs[1]) : nullptr};
    if (input.imaginary != nullptr && input.array->strides() != input.imaginary->strides()) {
      input = {&call.input(*input.array, Strides::dense),
               &call.input(*input.imaginary, Strides::dense)};
    }
    Room room;
    run_step(steps_for(*inputs[0], room)[0], {function.inverse, norm}, input,
             {&call.output(Strides::dense), call.other_outputs().data()});
  }

  std::shared_ptr<const Operation> keep() const override { return std::make_shared<Split>(*this); }

  std::vector<Keyword> keywords() const override {
    std::vector<Keyword> all = OneAxis::keywords();
    all[0].name = "re";
    all.insert(all.end(), {{"im", Keyword::Operand{1}}, {"inverse", function.inverse}});
    return all;
  }
};

}  // namespace

Array fft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis(FftFunction::fft, a, options, placement);
}
Array ifft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis(FftFunction::ifft, a, options, placement);
}
Array rfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis(FftFunction::rfft, a, options, placement);
}
Array irfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis(FftFunction::irfft, a, options, placement);
}
Array hfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis(FftFunction::hfft, a, options, placement);
}
Array ihfft(const Array& a, const FftOptions& options, const Placement& placement) {
  return transform_axis(FftFunction::ihfft, a, options, placement);
}

struct FftPlan::State {
  State(FftFunction function, const Dims& shape, DType dtype, const FftOptions& options)
      : operation(function_of(function), options),
        input(on_host({shape, dtype})),
        output(on_host(operation.infer(std::array<const Array*, 1>{&input}, {}).result)) {
    // Input of other dtypes is converted first, or its spectrum mirrored.
    const bool is_real = operation.function.kind == Kind::from_real;
    if (dtype != (is_real ? real_result_of(dtype) : complex_result_of(dtype)) || input.size() == 0)
      return;
    OneAxis::Room room;
    const Direction direction{operation.function.inverse, options.norm};
    prepared = cpu::fft::prepare(
        problem_of(operation.steps(input, room)[0], direction, {&input}, {&output}));
  }

  // Row-major, at an address that is never read.
  static Array on_host(const Spec& spec) {
    static const Complex<double> nowhere{};
    return Array::wrap(&nowhere, spec.dtype, spec.shape);
  }

  static bool is_like(const Array& array, const Array& model) {
    return array.device() == Device::cpu && array.dtype() == model.dtype() &&
           array.shape() == model.shape() && array.strides() == model.strides();
  }

  bool can_run_prepared(const Array& a, const Array& out) const {
    if (!prepared || !is_like(a, input) || !is_like(out, output) || !out.writable()) return false;
    const bool is_in_place =
        operation.function.kind == Kind::complex && input.shape() == output.shape();
    return overlap_of(a, out) <= (is_in_place ? Overlap::exact : Overlap::none);
  }

  Array run_checked(const Array& a, const Array* out) const {
    if (a.dtype() != input.dtype()) {
      fail<TypeError>(operation.name, "the plan is for dtype ", input.dtype(), ", but a has ",
                      a.dtype());
    }
    if (a.shape() != input.shape()) {
      fail<ValueError>(operation.name, "the plan is for shape ", input.shape(), ", but a has ",
                       a.shape());
    }
    const std::optional<Device> device =
        is_placeholder(&a) ? std::nullopt : std::optional(a.device());
    return execute(operation, std::array{&a}, {.out = out, .device = device});
  }

  OneAxis operation;
  Array input;
  Array output;
  cpu::fft::Prepared prepared;
};

FftPlan::FftPlan(FftFunction function, const Dims& shape, DType dtype, const FftOptions& options)
    : state_(std::make_shared<State>(function, shape, dtype, options)) {}

const Dims& FftPlan::result_shape() const { return state_->output.shape(); }
DType FftPlan::result_dtype() const { return state_->output.dtype(); }

Array FftPlan::operator()(const Array& a) const {
  if (!state_->prepared || !State::is_like(a, state_->input))
    return state_->run_checked(a, nullptr);
  Array result = Array::empty(result_shape(), result_dtype());
  (*this)(a, result);
  return result;
}

void FftPlan::operator()(const Array& a, const Array& out) const {
  if (!state_->can_run_prepared(a, out)) {
    state_->run_checked(a, &out);
    return;
  }
  const DefaultFloatMode float_mode;
  const CallRecord record(state_->operation.name, Device::cpu);
  state_->prepared(a.data(), out.data());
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

Array hfftn(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"hfftn", Kind::to_real, false}, a, options, a.rank(), placement);
}
Array ihfftn(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"ihfftn", Kind::from_real, true}, a, options, a.rank(), placement);
}
Array hfft2(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"hfft2", Kind::to_real, false}, a, options, 2, placement);
}
Array ihfft2(const Array& a, const FftnOptions& options, const Placement& placement) {
  return transform_axes({"ihfft2", Kind::from_real, true}, a, options, 2, placement);
}

std::pair<Array, Array> fft_split(const Array& re, const Array* im, const FftOptions& options,
                                  bool inverse, const Placement& placement) {
  if (placement.out != nullptr) fail<ValueError>("fft_split", "out is not supported");
  const Split split({"fft_split", Kind::complex, inverse}, options);
  const std::vector<Array> parts = execute_all(split, std::array{&re, im}, placement);
  return {parts[0], parts[1]};
}

int64_t next_fast_len(int64_t target, bool real) {
  if (target < 0 || target > int64_t{1} << 61) {
    fail<ValueError>("next_fast_len", "target must be from 0 to 2**61, got ", target);
  }
  if (target <= 1) return target;
  return fourier::smooth_numbers(target, 2 * target, real ? 5 : 11).front();
}

}  // namespace planish
