#include "bindings/arguments.h"

#include "bindings/numpy_api.h"
#include "core/fail.h"

namespace planish::bindings {
namespace {

bool is_bool(nb::handle value) {
  return PyBool_Check(value.ptr()) || PyArray_IsScalar(value.ptr(), Bool);
}

bool has_masked_values(nb::handle value, int depth) {
  if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) {
    if (depth > kMaxRank) return false;  // a list may hold itself
    for (const nb::handle item : value) {
      if (has_masked_values(item, depth + 1)) return true;
    }
    return false;
  }
  if (!PyArray_Check(value.ptr()) || PyArray_CheckExact(value.ptr())) return false;
  if (!nb::hasattr(value, "mask")) return false;
  return static_cast<bool>(nb::bool_(nb::module_::import_("numpy.ma").attr("is_masked")(value)));
}

}  // namespace

std::string repr_of(nb::handle value) { return nb::repr(value).c_str(); }

void refuse_masked(const Name& name, nb::handle value) {
  if (!has_masked_values(value, 0)) return;
  fail<TypeError>(name.function, name.argument,
                  " has masked values, whose mask would be lost; replace them with filled()");
}

bool to_bool(const Name& name, nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.is(Py_True);
  const bool is_integer = PyLong_Check(value.ptr()) || PyArray_IsScalar(value.ptr(), Integer);
  if (!is_bool(value) && !(is_integer && (value.equal(nb::int_(0)) || value.equal(nb::int_(1))))) {
    fail<TypeError>(name.function, name.argument, " must be True or False, got ", repr_of(value));
  }
  return static_cast<bool>(nb::bool_(value));
}

int64_t to_integer(const Name& name, nb::handle value) {
  if (!PyLong_CheckExact(value.ptr())) {
    refuse_masked(name, value);
    if (PyIndex_Check(value.ptr()) == 0 || is_bool(value)) {
      fail<TypeError>(name.function, name.argument, " must be an integer, got ", repr_of(value));
    }
  }
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow != 0) {
    fail<ValueError>(name.function, name.argument, " must fit in 64 bits, got ", repr_of(value));
  }
  if (integer == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail<TypeError>(name.function, name.argument, " must be an integer, got ", repr_of(value));
  }
  return integer;
}

std::optional<int64_t> to_optional_integer(const Name& name, nb::handle value) {
  if (value.is_none()) return std::nullopt;
  return to_integer(name, value);
}

Dims to_dims(const Name& name, nb::handle value) {
  const bool has_no_axes = PyArray_Check(value.ptr()) &&
                           PyArray_NDIM(reinterpret_cast<PyArrayObject*>(value.ptr())) == 0;
  if (PySequence_Check(value.ptr()) == 0 || has_no_axes) return {to_integer(name, value)};
  Dims dims;
  for (const nb::handle item : value) dims.push_back(to_integer(name, item));
  return dims;
}

nb::tuple to_tuple(const Dims& dims) {
  nb::list items;
  for (const int64_t value : dims) items.append(value);
  return nb::tuple(items);
}

std::string_view to_string(const Name& name, nb::handle value) {
  if (!nb::isinstance<nb::str>(value)) {
    fail<TypeError>(name.function, name.argument, " must be a string, got ", repr_of(value));
  }
  Py_ssize_t length = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &length);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(length)};
}

double to_real(const Name& name, nb::handle value) {
  refuse_masked(name, value);
  // numpy would drop an imaginary part.
  const bool is_other_kind = is_bool(value) || PyArray_IsScalar(value.ptr(), ComplexFloating);
  const double real = is_other_kind ? 0 : PyFloat_AsDouble(value.ptr());
  if (is_other_kind || (real == -1 && PyErr_Occurred() != nullptr)) {
    PyErr_Clear();
    fail<TypeError>(name.function, name.argument, " must be a number, got ", repr_of(value));
  }
  return real;
}

std::optional<Device> to_device(std::string_view function, nb::handle value) {
  if (value.is_none()) return std::nullopt;
  const std::string_view text = to_string({function, "device"}, value);
  // `device=x.device` in a traced function leaves the choice to the compiled call.
  if (text == name_of(Device::placeholder)) return std::nullopt;
  const std::optional<Device> device = device_named(text);
  if (!device) {
    fail<ValueError>(function, "device must be 'cpu', 'metal', 'cuda' or 'sim', got ",
                     repr_of(value));
  }
  return device;
}

}  // namespace planish::bindings
