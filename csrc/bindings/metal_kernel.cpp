// Users' own kernels.
#include "planish/metal_kernel.h"

#include <nanobind/stl/string.h>

#include <climits>
#include <complex>
#include <list>

#include "bindings/boundary.h"
#include "bindings/dtypes.h"
#include "bindings/module.h"
#include "core/fail.h"

namespace planish::bindings {
namespace {

constexpr std::string_view kFunction = "metal_kernel";

// Calls convert(item) for each item of a list or tuple.
template <class Convert>
auto to_vector(std::string_view argument, nb::handle items, const Convert& convert) {
  if (!nb::isinstance<nb::list>(items) && !nb::isinstance<nb::tuple>(items)) {
    fail<TypeError>(kFunction, argument, " must be a list or a tuple, got ",
                    nb::inst_name(items).c_str());
  }
  std::vector<decltype(convert(Name{}, items))> converted;
  converted.reserve(nb::len(items));
  for (const nb::handle item : items) converted.push_back(convert(Name{kFunction, argument}, item));
  return converted;
}

std::string to_text(const Name& name, nb::handle value) {
  return std::string(to_string(name, value));
}

MathMode to_math_mode(nb::handle value) {
  const std::string_view mode = to_string({kFunction, "math_mode"}, value);
  if (mode == "safe") return MathMode::safe;
  if (mode == "relaxed") return MathMode::relaxed;
  if (mode == "fast") return MathMode::fast;
  fail<ValueError>(kFunction, "math_mode must be 'safe', 'relaxed' or 'fast', got ",
                   repr_of(value));
}

std::array<int64_t, 3> to_size(std::string_view argument, nb::handle value) {
  const Dims size = to_dims({kFunction, argument}, value);
  if (size.size() != 3) fail<ValueError>(kFunction, argument, " must have three axes, got ", size);
  return {size[0], size[1], size[2]};
}

std::pair<std::string, TemplateValue> to_template(const Name& name, nb::handle pair) {
  const auto items =
      to_vector("each item of template", pair, [](const Name&, nb::handle item) { return item; });
  if (items.size() != 2)
    fail<ValueError>(kFunction, "template must hold (name, value) pairs, got ", repr_of(pair));
  std::string parameter = to_text(name, items[0]);
  const nb::handle value = items[1];
  if (PyBool_Check(value.ptr()) || PyArray_IsScalar(value.ptr(), Bool))
    return {parameter, to_bool(name, value)};
  if (PyIndex_Check(value.ptr()) == 0) return {parameter, to_dtype(name, value)};
  const int64_t number = to_integer(name, value);
  if (number < INT_MIN || number > INT_MAX) {
    fail<ValueError>(kFunction, "template: '", parameter, "' must fit in an int, got ", number);
  }
  return {parameter, static_cast<int>(number)};
}

template <class T>
Array scalar_array(T value) {
  const Array array = Array::empty({}, dtype_of<T>());
  *array.data<T>() = value;
  return array;
}

// A Python number has the type that MLX gives it, where numpy would choose 64 bits.
std::optional<Array> from_number(const Name& name, nb::handle value) {
  // numpy's float64 and complex128 scalars are Python numbers too.
  if (PyFloat_Check(value.ptr())) return scalar_array(nb::cast<float>(value));
  if (PyComplex_Check(value.ptr())) {
    return scalar_array(
        std::complex<float>(static_cast<float>(PyComplex_RealAsDouble(value.ptr())),
                            static_cast<float>(PyComplex_ImagAsDouble(value.ptr()))));
  }
  if (!PyLong_CheckExact(value.ptr())) return std::nullopt;
  const int64_t number = to_integer(name, value);
  return number < INT_MIN || number > INT_MAX ? scalar_array(number)
                                              : scalar_array(static_cast<int32_t>(number));
}

MetalKernel define_kernel(nb::handle name, nb::handle input_names, nb::handle output_names,
                          nb::handle source, nb::handle header, nb::handle contiguous,
                          nb::handle atomic, nb::handle math_mode) {
  return MetalKernel(
      {to_text({kFunction, "name"}, name), to_vector("input_names", input_names, to_text),
       to_vector("output_names", output_names, to_text), to_text({kFunction, "source"}, source),
       to_text({kFunction, "header"}, header),
       to_bool({kFunction, "ensure_row_contiguous"}, contiguous),
       to_bool({kFunction, "atomic_outputs"}, atomic), to_math_mode(math_mode)});
}

void print_source(const std::string& source) {
  const nb::gil_scoped_acquire acquire;
  nb::print(source.c_str());
}

// A kernel may print any bytes.
void print_output(const std::string& text) {
  const nb::gil_scoped_acquire acquire;
  nb::print(nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace")), nb::str(""));
}

// `faults` is a list, which gets a tuple of the fields of each KernelFault.
nb::list call_kernel(nb::handle kernel, nb::handle inputs, nb::handle shapes, nb::handle dtypes,
                     nb::handle grid, nb::handle threadgroup, nb::handle templates,
                     nb::handle init_value, nb::handle verbose, nb::handle device,
                     nb::handle faults) {
  KernelLaunch launch{to_vector("output_shapes", shapes, to_dims),
                      to_vector("output_dtypes", dtypes, to_dtype), to_size("grid", grid),
                      to_size("threadgroup", threadgroup)};
  if (!templates.is_none()) launch.templates = to_vector("template", templates, to_template);
  if (!init_value.is_none() && !nb::try_cast(init_value, launch.init_value.emplace())) {
    fail<TypeError>(kFunction, "init_value must be a number, got ", repr_of(init_value));
  }
  if (to_bool({kFunction, "verbose"}, verbose)) launch.show_source = print_source;
  launch.show_printed = print_output;
  launch.show_fault = [faults](const KernelFault& fault) {
    const nb::gil_scoped_acquire acquire;
    nb::cast<nb::list>(faults).append(
        nb::make_tuple(fault.kind, fault.buffer, fault.place, fault.report, fault.is_allowed));
  };

  std::list<Input> held;
  const std::vector<Array> arrays =
      to_vector("inputs", inputs, [&](const Name& name, nb::handle value) {
        const std::optional<Array> number = from_number(name, value);
        return number ? *number : held.emplace_back(name, value).array();
      });
  const bool gives_array = std::ranges::any_of(held, &Input::gives_array);
  Placement placement{.device = to_device(kFunction, device)};
  if (!gives_array) placement.result_device = Device::cpu;

  const MetalKernel& function = nb::cast<const MetalKernel&>(kernel);
  nb::list results;
  for (Array& output : without_gil([&] { return function(arrays, launch, placement); })) {
    results.append(gives_array ? nb::cast(std::move(output)) : to_numpy(output));
  }
  return results;
}

}  // namespace

void bind_metal_kernel(nb::module_& module) {
  const nb::class_<MetalKernel> opaque(module, "MetalKernel");
  define(module, "define_kernel", define_kernel);
  define(module, "call_kernel", call_kernel);
}

}  // namespace planish::bindings
