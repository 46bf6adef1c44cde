// planish.math. These are public as they stand, since a Python function around them would cost as
// much as a small call.
#include "planish/math.h"

#include "bindings/boundary.h"
#include "bindings/module.h"
#include "core/fail.h"
#include "core/views.h"
#include "ops/convert.h"

namespace planish::bindings {
namespace {

using Unary = Array (*)(const Array&, const Placement&);
using Binary = Array (*)(const Array&, const Array&, const Placement&);

constexpr std::string_view kSignatureEnd =
    ", *, out: object = None, device: str | None = None) -> typing.Any";

bool is_python_number(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr()) ||
         PyBool_Check(value.ptr());
}

// As in numpy, a Python number takes the precision of the array beside it.
class Number {
 public:
  Number(nb::handle value, DType beside)
      : array_({Device::cpu, &stored_}, math::result_dtype(beside, beside), Layout{}) {
    stored_ = PyFloat_AsDouble(value.ptr());
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    const double exact = stored_;
    if (array_.dtype() != DType::float64)
      convert_into(Array::wrap(&exact, DType::float64, {}), array_);
  }
  Number(const Number&) = delete;
  Number& operator=(const Number&) = delete;
  ~Number() = default;

  const Array& array() const { return array_; }

 private:
  double stored_ = 0;
  Array array_;
};

struct BinaryFunction {
  const char* name;
  const char* first;
  const char* second;
  Binary function;

  nb::object operator()(nb::handle a, nb::handle b, nb::handle out, nb::handle device) const {
    if (is_python_number(b) && !is_python_number(a)) {
      const Input input({name, first}, a, Untidy::read);
      return run_on(input.array(), Number(b, input.array().dtype()).array(), input, out, device);
    }
    const Input other({name, second}, b, Untidy::read);
    if (is_python_number(a)) {
      const DType beside = is_python_number(b) ? DType::float64 : other.array().dtype();
      const Number number(a, beside);
      return run_on(number.array(), other.array(), other, out, device);
    }
    const Input input({name, first}, a, Untidy::read);
    return run_on(input.array(), other.array(), input.gives_array() ? input : other, out, device);
  }

  nb::object run_on(const Array& a, const Array& b, const Input& data, nb::handle out,
                    nb::handle device) const {
    Destination destination(name, data, out, device);
    const Dims shape = broadcast_shapes(a.shape(), b.shape()).value_or(a.shape());
    return destination.run_elementwise(
        shape, math::result_dtype(a.dtype(), b.dtype()),
        result_order(shape, a.layout(), b.layout()),
        [&](const Placement& placement) { return function(a, b, placement); });
  }
};

void define_binary(nb::module_& module, const BinaryFunction& binary, const char* doc) {
  using namespace nb::literals;
  const std::string signature = concatenate("def ", binary.name, "(", binary.first, ": object, ",
                                            binary.second, ": object", kSignatureEnd);
  module.def(binary.name, binary, nb::arg(binary.first).none(), nb::arg(binary.second).none(),
             nb::kw_only(), "out"_a = nb::none(), "device"_a = nb::none(),
             nb::sig(signature.c_str()), doc);
}

void define_unary(nb::module_& module, const char* name, Unary function, const char* doc) {
  using namespace nb::literals;
  const auto call = [name, function](nb::handle x, nb::handle out, nb::handle device) {
    const Input input({name, "x"}, x, Untidy::read);
    const Array& array = input.array();
    Destination destination(name, input, out, device);
    return destination.run_elementwise(
        array.shape(), math::result_dtype(array.dtype(), array.dtype()),
        result_order(array.shape(), array.layout(), array.layout()),
        [&](const Placement& placement) { return function(array, placement); });
  };
  const std::string signature = concatenate("def ", name, "(x: object", kSignatureEnd);
  module.def(name, call, "x"_a.none(), nb::kw_only(), "out"_a = nb::none(), "device"_a = nb::none(),
             nb::sig(signature.c_str()), doc);
}

}  // namespace

void bind_math(nb::module_& module) {
  define_binary(module, {"add", "x", "y", math::add}, "Return x + y.");
  define_binary(module, {"subtract", "x", "y", math::subtract}, "Return x - y.");
  define_binary(module, {"multiply", "x", "y", math::multiply}, "Return x * y.");
  define_binary(module, {"divide", "x", "y", math::divide}, "Return x / y.");
  define_binary(module, {"pow", "x", "y", math::pow}, "Return x to the power y.");
  define_binary(module, {"atan2", "y", "x", math::atan2}, "Return the angle of the point (x, y).");
  define_unary(module, "exp", math::exp, "Return e to the power x.");
  define_unary(module, "exp2", math::exp2, "Return 2 to the power x.");
  define_unary(module, "expm1", math::expm1, "Return exp(x) - 1, accurate near 0.");
  define_unary(module, "log", math::log, "Return the natural logarithm of x.");
  define_unary(module, "log2", math::log2, "Return the base-2 logarithm of x.");
  define_unary(module, "log1p", math::log1p, "Return log(1 + x), accurate near 0.");
  define_unary(module, "sin", math::sin, "Return the sine of x radians.");
  define_unary(module, "cos", math::cos, "Return the cosine of x radians.");
  define_unary(module, "tan", math::tan, "Return the tangent of x radians.");
  define_unary(module, "asin", math::asin, "Return the arc sine of x, in radians.");
  define_unary(module, "acos", math::acos, "Return the arc cosine of x, in radians.");
  define_unary(module, "atan", math::atan, "Return the arc tangent of x, in radians.");
  define_unary(module, "sinh", math::sinh, "Return the hyperbolic sine of x.");
  define_unary(module, "cosh", math::cosh, "Return the hyperbolic cosine of x.");
  define_unary(module, "tanh", math::tanh, "Return the hyperbolic tangent of x.");
  define_unary(module, "erf", math::erf, "Return the error function of x.");
}

}  // namespace planish::bindings
