// cast, copy, quantize, dequantize and the formats. The first two are public as they stand, since a
// Python function around them would cost as much as a small call.
#include "planish/conversion.h"

#include <deque>

#include "bindings/boundary.h"
#include "bindings/dtypes.h"
#include "bindings/module.h"
#include "core/fail.h"
#include "core/views.h"
#include "planish/formats.h"

namespace planish::bindings {
namespace {

// numpy holds `bit` as bool.
DType held_as(DType dtype, const Destination& destination) {
  return dtype == DType::bit && destination.gives_numpy() ? DType::bool_ : dtype;
}

nb::object cast_array(nb::handle x, nb::handle dtype_object, nb::handle saturate_object,
                      nb::handle out, nb::handle device) {
  const Input input({"cast", "x"}, x, Untidy::read);
  Destination destination("cast", input, out, device);
  const DType dtype = held_as(to_dtype({"cast", "dtype"}, dtype_object), destination);
  const bool saturate = to_bool({"cast", "saturate"}, saturate_object);
  const Array& array = input.array();
  return destination.run_elementwise(
      array.shape(), dtype, result_order(array.shape(), array.layout(), array.layout()),
      [&](const Placement& placement) { return cast(array, dtype, saturate, placement); });
}

nb::object copy_array(nb::handle x, nb::handle out, nb::handle device) {
  const Input input({"copy", "x"}, x, Untidy::read);
  Destination destination("copy", input, out, device);
  const Array& array = input.array();
  const DType dtype = held_as(array.dtype(), destination);
  return destination.run_elementwise(array.shape(), dtype, {}, [&](const Placement& placement) {
    return dtype == array.dtype() ? copy(array, placement) : cast(array, dtype, false, placement);
  });
}

nb::tuple quantize_array(nb::handle x, nb::handle dtype_object, nb::handle block_object,
                         nb::handle scale_dtype_object, nb::handle out, nb::handle device) {
  const Input input({"quantize", "x"}, x);
  const DType dtype = to_dtype({"quantize", "dtype"}, dtype_object);
  const Dims block = to_dims({"quantize", "block"}, block_object);
  const DType scale_dtype = to_dtype({"quantize", "scale_dtype"}, scale_dtype_object);
  const bool is_pair = (PyTuple_Check(out.ptr()) || PyList_Check(out.ptr())) && nb::len(out) == 2;
  if (!is_pair && !out.is_none()) {
    fail<TypeError>("quantize", "out must be a pair (codes, scales), got ",
                    nb::inst_name(out).c_str());
  }
  const nb::object codes_out = is_pair ? nb::object(out[0]) : nb::none();
  const nb::object scales_out = is_pair ? nb::object(out[1]) : nb::none();
  const Destination codes("quantize", input, codes_out, device);
  const Destination scales("quantize", input, scales_out, device);
  Quantized result = without_gil([&] {
    return quantize(input.array(), dtype, block, scale_dtype, codes.placement(),
                    scales.placement().out);
  });
  return nb::make_tuple(codes.finish(std::move(result.codes)),
                        scales.finish(std::move(result.scales)));
}

nb::object dequantize_array(nb::handle codes_object, nb::handle scales_object,
                            nb::handle block_object, nb::handle dtype_object, nb::handle out,
                            nb::handle device) {
  const Input codes({"dequantize", "codes"}, codes_object);
  const Input scales({"dequantize", "scales"}, scales_object);
  const Dims block = to_dims({"dequantize", "block"}, block_object);
  const DType dtype = to_dtype({"dequantize", "dtype"}, dtype_object);
  return run("dequantize", codes, out, device, [&](const Placement& placement) {
    return dequantize(codes.array(), scales.array(), block, dtype, placement);
  });
}

// `outs` is a tuple, which has an array or None for each part if it has anything.
nb::tuple encode_array(nb::handle x, nb::handle format_object, nb::handle outs, nb::handle device) {
  const Input input({"encode", "x"}, x);
  const std::string_view format = to_string({"encode", "format"}, format_object);
  std::deque<Destination> given;
  std::vector<const Array*> other_outs;
  for (const nb::handle out : outs) {
    const Destination& destination = given.emplace_back("encode", input, out, device);
    if (given.size() > 1) other_outs.push_back(destination.placement().out);
  }
  const Destination fresh("encode", input, nb::none(), device);
  const auto destination = [&](size_t part) -> auto& {
    return part < given.size() ? std::as_const(given[part]) : fresh;
  };
  std::vector<Array> parts = without_gil([&] {
    return formats::encode(input.array(), format, destination(0).placement(), other_outs);
  });
  nb::list results;
  for (size_t part = 0; part < parts.size(); ++part)
    results.append(destination(part).finish(std::move(parts[part])));
  return nb::tuple(results);
}

// `part_objects` is a tuple.
nb::object decode_arrays(nb::handle part_objects, nb::handle format_object, nb::handle dtype_object,
                         nb::handle out, nb::handle device) {
  std::deque<Input> inputs;
  std::vector<Array> parts;
  for (const nb::handle part : part_objects)
    parts.push_back(inputs.emplace_back(Name{"decode", "parts"}, part).array());
  if (parts.empty()) fail<ValueError>("decode", "parts is empty");
  const std::string_view format = to_string({"decode", "format"}, format_object);
  const DType dtype = to_dtype({"decode", "dtype"}, dtype_object);
  return run("decode", inputs[0], out, device, [&](const Placement& placement) {
    return formats::decode(parts, format, dtype, placement);
  });
}

nb::tuple format_names() {
  nb::list names;
  for (const std::string_view name : formats::names())
    names.append(nb::str(name.data(), name.size()));
  return nb::tuple(names);
}

}  // namespace

void bind_conversion(nb::module_& module) {
  using namespace nb::literals;
  module.def("cast", cast_array, "x"_a.none(), "dtype"_a.none(), nb::kw_only(),
             "saturate"_a.none() = true, "out"_a = nb::none(), "device"_a = nb::none(),
             nb::sig("def cast(x: object, dtype: object, *, saturate: bool = True, "
                     "out: object = None, device: str | None = None) -> typing.Any"),
             "Convert `x` to `dtype`, with the same bits on every device.\n\n"
             "Floats round once, to nearest even. Overflow in a float of 8 bits or fewer gives\n"
             "its largest finite value, unless `saturate` is false. Floats become integers by\n"
             "truncating and clamping, and NaN gives 0. Integers wrap.");
  module.def("copy", copy_array, "x"_a.none(), nb::kw_only(), "out"_a = nb::none(),
             "device"_a = nb::none(),
             nb::sig("def copy(x: object, *, out: object = None, "
                     "device: str | None = None) -> typing.Any"),
             "Return a row-major copy of `x`, or write it into `out`.");
  define(module, "quantize", quantize_array);
  define(module, "dequantize", dequantize_array);
  define(module, "encode", encode_array);
  define(module, "decode", decode_arrays);
  module.def("format_names", format_names);
}

}  // namespace planish::bindings
