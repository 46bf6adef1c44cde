// planish.fft.
#include "planish/fft.h"

#include "bindings/dtypes.h"
#include "bindings/fields.h"
#include "bindings/module.h"
#include "core/fail.h"
#include "ops/choices.h"

namespace planish::bindings {
namespace {

using nb::handle;

Norm to_norm(std::string_view function, handle norm) {
  if (norm.is_none()) return Norm::backward;
  const std::string_view text = nb::isinstance<nb::str>(norm) ? to_string({}, norm) : "";
  if (text == "backward") return Norm::backward;
  if (text == "ortho") return Norm::ortho;
  if (text == "forward") return Norm::forward;
  fail<ValueError>(function, "norm must be 'backward', 'ortho' or 'forward', got ", repr_of(norm));
}

FftOptions to_options(std::string_view function, handle n, handle axis, handle norm) {
  return {to_optional_integer({function, "n"}, n), to_integer({function, "axis"}, axis),
          to_norm(function, norm)};
}

std::optional<Dims> to_optional_dims(Name name, handle value) {
  if (value.is_none()) return std::nullopt;
  return to_dims(name, value);
}

std::optional<Dims> to_lengths(Name name, handle value) {
  if (PySequence_Check(value.ptr()) == 0) return to_optional_dims(name, value);
  Dims lengths;
  for (const handle item : value) {
    lengths.push_back(to_optional_integer(name, item).value_or(FftnOptions::kNoLength));
  }
  return lengths;
}

// A bound on the size of the work, which need not be tight when it is large.
int64_t points_at_most(const Array& a, const FftOptions& options) {
  const bool pads = options.n && a.rank() > 0 && *options.n > 2 * a.shape().back();
  const bool is_last_axis = options.axis == -1 || options.axis == a.rank() - 1;
  return pads || !is_last_axis || a.size() == 0 ? INT64_MAX : a.size();
}

int64_t points_at_most(const Array& a, const FftnOptions& options) {
  return options.s ? INT64_MAX : a.size();
}

template <class Options>
using Transform = Array (*)(const Array&, const Options&, const Placement&);

// `Options` says whether the second and third arguments are n and axis, or s and axes.
template <class Options>
void define_transform(nb::module_& module, const char* name, Transform<Options> transform) {
  const auto call = [function = std::string_view(name), transform](handle a, handle lengths,
                                                                   handle axes, handle norm,
                                                                   handle out, handle device) {
    const Input input({function, "a"}, a);
    Options options;
    if constexpr (std::is_same_v<Options, FftOptions>) {
      options = to_options(function, lengths, axes, norm);
    } else {
      options = {to_lengths({function, "s"}, lengths), to_optional_dims({function, "axes"}, axes),
                 to_norm(function, norm)};
    }
    const Destination destination(function, input, out, device);
    const auto work = [&] { return transform(input.array(), options, destination.placement()); };
    const bool is_brief = destination.is_brief(points_at_most(input.array(), options));
    return destination.finish(is_brief ? work() : without_gil(work));
  };
  const auto any = nb::arg().none();
  module.def(name, call, any, any, any, any, any, any);
}

template <class Options>
void define_trigonometric(nb::module_& module, const char* name, Transform<Options> transform) {
  module.def(name, [name, transform](handle arguments) {
    const Fields given(name, arguments);
    const Input x = given.input<"x">();
    Options options{.type = given.get<"type">(to_integer),
                    .norm = to_norm(name, given.get<"norm">())};
    if (!given.get<"orthogonalize">().is_none())
      options.orthogonalize = given.get<"orthogonalize">(to_bool);
    if constexpr (std::is_same_v<Options, DctOptions>) {
      options.n = given.get<"n">(to_optional_integer);
      options.axis = given.get<"axis">(to_integer);
    } else {
      options.s = given.get<"s">(to_optional_dims);
      options.axes = given.get<"axes">(to_optional_dims);
    }
    return given.run(
        x, [&](const Placement& placement) { return transform(x.array(), options, placement); });
  });
}

nb::tuple split(handle re, handle im, handle n, handle axis, handle norm, handle inverse,
                handle device) {
  const Input real({"fft_split", "re"}, re);
  const std::optional<Input> imaginary = optional_input({"fft_split", "im"}, im);
  const FftOptions options = to_options("fft_split", n, axis, norm);
  const bool is_inverse = to_bool({"fft_split", "inverse"}, inverse);
  const Destination destination("fft_split", real, nb::none(), device);
  auto planes = without_gil([&] {
    return fft_split(real.array(), imaginary ? &imaginary->array() : nullptr, options, is_inverse,
                     destination.placement());
  });
  return nb::make_tuple(destination.finish(std::move(planes.first)),
                        destination.finish(std::move(planes.second)));
}

constexpr Choice<FftFunction> kPlannedFunctions[] = {
    {"fft", FftFunction::fft},     {"ifft", FftFunction::ifft}, {"rfft", FftFunction::rfft},
    {"irfft", FftFunction::irfft}, {"hfft", FftFunction::hfft}, {"ihfft", FftFunction::ihfft}};

// It is bound directly, since a Python method around it would cost a tenth of a call.
class Plan {
 public:
  Plan(handle function, handle shape, handle dtype, handle n, handle axis, handle norm)
      : function_(to_choice({"Plan", "function"}, function, kPlannedFunctions)),
        name_(name_in(kPlannedFunctions, function_)),
        shape_(to_dims({"Plan", "shape"}, shape)),
        dtype_(to_dtype({"Plan", "dtype"}, dtype)),
        options_(to_options("Plan", n, axis, norm)),
        plan_(without_gil([&] { return FftPlan(function_, shape_, dtype_, options_); })),
        points_(Layout::dense(shape_).size() + Layout::dense(plan_.result_shape()).size()) {}

  nb::object call(handle a, handle out) const {
    const Input input({name_, "a"}, a);
    const Destination destination(name_, input, out, nb::none());
    const Array* target = destination.placement().out;
    const auto work = [&] {
      if (target == nullptr) return plan_(input.array());
      plan_(input.array(), *target);
      return *target;
    };
    // Up to 4096 points a side, releasing the GIL would be much of the call.
    return destination.finish(destination.is_brief(points_ / 5) ? work() : without_gil(work));
  }

  nb::tuple result_shape() const { return to_tuple(plan_.result_shape()); }
  nb::object result_dtype() const { return dtype_object(plan_.result_dtype()); }

  nb::tuple reduce() const {
    const nb::object n = options_.n ? nb::cast(*options_.n) : nb::none();
    const auto text = [](std::string_view name) { return nb::str(name.data(), name.size()); };
    return nb::make_tuple(nb::type<Plan>(),
                          nb::make_tuple(text(name_), to_tuple(shape_), dtype_object(dtype_), n,
                                         options_.axis, text(name_in(kNorms, options_.norm))));
  }

 private:
  static nb::object dtype_object(DType dtype) {
    return nb::borrow(reinterpret_cast<PyObject*>(numpy_dtype(dtype)));
  }

  FftFunction function_;
  std::string_view name_;
  Dims shape_;
  DType dtype_;
  FftOptions options_;
  FftPlan plan_;
  int64_t points_;  // of the input and the result
};

void define_plan(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Plan>(
      module, "Plan",
      "A transform along one axis, checked and planned once for input of one shape and dtype.\n\n"
      "`function` is \"fft\", \"ifft\", \"rfft\", \"irfft\", \"hfft\" or \"ihfft\".")
      .def(nb::init<handle, handle, handle, handle, handle, handle>(), "function"_a, "shape"_a,
           "dtype"_a, "n"_a = nb::none(), "axis"_a = -1, "norm"_a = nb::none())
      .def("__call__", &Plan::call, "a"_a, "out"_a = nb::none(),
           nb::sig("def __call__(self, a: object, out: object = None) -> typing.Any"),
           "What the function gives for `a`, computed where `a` lives.")
      .def_prop_ro("result_shape", &Plan::result_shape)
      .def_prop_ro("result_dtype", &Plan::result_dtype)
      .def("__reduce__", &Plan::reduce);
}

template <bool Inverse>
nb::object shift(handle x, handle axes, handle out, handle device) {
  const std::string_view function = Inverse ? "ifftshift" : "fftshift";
  const Input input({function, "x"}, x);
  const std::optional<Dims> chosen = to_optional_dims({function, "axes"}, axes);
  return run(function, input, out, device, [&](const Placement& placement) {
    return (Inverse ? ifftshift : fftshift)(input.array(), chosen, placement);
  });
}

int64_t fast_length(handle target, handle real) {
  return next_fast_len(to_integer({"next_fast_len", "target"}, target),
                       to_bool({"next_fast_len", "real"}, real));
}

}  // namespace

void bind_fft(nb::module_& module) {
  define_trigonometric(module, "dct", dct);
  define_trigonometric(module, "idct", idct);
  define_trigonometric(module, "dst", dst);
  define_trigonometric(module, "idst", idst);
  define_trigonometric(module, "dctn", dctn);
  define_trigonometric(module, "idctn", idctn);
  define_trigonometric(module, "dstn", dstn);
  define_trigonometric(module, "idstn", idstn);

  define_transform(module, "hfftn", hfftn);
  define_transform(module, "ihfftn", ihfftn);
  define_transform(module, "hfft2", hfft2);
  define_transform(module, "ihfft2", ihfft2);
  define_transform(module, "fft", fft);
  define_transform(module, "ifft", ifft);
  define_transform(module, "rfft", rfft);
  define_transform(module, "irfft", irfft);
  define_transform(module, "hfft", hfft);
  define_transform(module, "ihfft", ihfft);
  define_transform(module, "fft2", fft2);
  define_transform(module, "ifft2", ifft2);
  define_transform(module, "rfft2", rfft2);
  define_transform(module, "irfft2", irfft2);
  define_transform(module, "fftn", fftn);
  define_transform(module, "ifftn", ifftn);
  define_transform(module, "rfftn", rfftn);
  define_transform(module, "irfftn", irfftn);
  define_plan(module);
  define(module, "fft_split", split);
  define(module, "fftshift", shift<false>);
  define(module, "ifftshift", shift<true>);
  define(module, "next_fast_len", fast_length);
}

}  // namespace planish::bindings
