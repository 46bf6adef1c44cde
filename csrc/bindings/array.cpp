// planish.Array.
#include <nanobind/stl/string_view.h>

#include "bindings/boundary.h"
#include "bindings/dlpack.h"
#include "bindings/dtypes.h"
#include "bindings/indexing.h"
#include "bindings/module.h"
#include "core/arithmetic.h"
#include "core/operands.h"
#include "planish/conversion.h"

namespace planish::bindings {
namespace {

Array dense_on_host(const Array& array) {
  return without_gil(
      [&] { return copy(array, {.device = array.device(), .result_device = Device::cpu}); });
}

int64_t dense_bytes(std::string_view function, int64_t size, DType dtype) {
  return ceil_div(checked_multiply(function, size, bits_of(dtype)), 8);
}

Array moved(const Array& array, std::optional<Device> device) {
  if (!device || *device == array.device()) return array;
  return without_gil([&] { return array.to(*device); });
}

Array asarray(nb::handle x, nb::handle device) {
  const std::optional<Device> wanted = to_device("asarray", device);
  const Array array = Input({"asarray", "x"}, x).owned();
  return moved(array.storage().pads_nibbles ? dense_on_host(array) : array, wanted);
}

Array frombuffer(nb::handle buffer, nb::handle dtype_object, nb::handle shape_object) {
  const DType dtype = to_dtype({"frombuffer", "dtype"}, dtype_object);
  Dims shape = to_dims({"frombuffer", "shape"}, shape_object);
  if (has_swapped_bytes(dtype_object)) {
    fail<TypeError>("frombuffer", "dtype ", repr_of(dtype_object),
                    " is not in this machine's byte order; use numpy.frombuffer");
  }
  if (PyObject_CheckBuffer(buffer.ptr()) == 0) {
    fail<TypeError>("frombuffer", "buffer must be bytes-like, got ", nb::inst_name(buffer).c_str());
  }
  refuse_masked({"frombuffer", "buffer"}, buffer);
  const nb::object memory = nb::steal(PyMemoryView_FromObject(buffer.ptr()));
  if (!memory.is_valid()) throw nb::python_error();
  const Py_buffer& bytes = *PyMemoryView_GET_BUFFER(memory.ptr());
  if (PyBuffer_IsContiguous(&bytes, 'C') == 0)
    fail<ValueError>("frombuffer", "buffer is not contiguous");

  if (shape == Dims{-1}) shape[0] = bytes.len * 8 / bits_of(dtype);
  const Layout layout = Layout::dense(shape);
  const int64_t needed = dense_bytes("frombuffer", layout.size(), dtype);
  if (bytes.len < needed) {
    fail<ValueError>("frombuffer", "buffer has ", bytes.len, " bytes, but the shape ", shape,
                     " of ", dtype, " needs ", needed);
  }
  const Array array({Device::cpu, bytes.buf, keep_alive(memory), bytes.readonly == 0}, dtype,
                    layout);
  return is_aligned(array) ? array : dense_on_host(array);
}

nb::object as_numpy_array(const Array& array, nb::handle dtype, nb::handle flag) {
  const nb::object copy = flag.is_none()
                              ? nb::none()
                              : nb::object(nb::bool_(to_bool({"Array.__array__", "copy"}, flag)));
  const bool must_copy = array.device() != Device::cpu || is_packed(array.dtype());
  if (must_copy && copy.is(Py_False)) {
    fail<ValueError>("Array.__array__", "copy is False, but numpy cannot share ", array.dtype(),
                     " on '", array.device(), "'");
  }
  nb::object result = to_numpy(copy.is(Py_True) ? dense_on_host(array) : moved(array, Device::cpu));
  if (dtype.is_none()) return result;
  return nb::module_::import_("numpy").attr("asarray")(
      result, dtype, nb::arg("copy") = copy.is(Py_False) ? copy : nb::none());
}

nb::bytes tobytes(const Array& array) {
  const int64_t count = dense_bytes("Array.tobytes", array.size(), array.dtype());
  auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, count));
  if (!bytes.is_valid()) throw nb::python_error();
  if (count == 0) return bytes;
  char* data = PyBytes_AS_STRING(bytes.ptr());
  data[count - 1] = 0;  // the bits after the last packed element
  const Array out = Array::wrap(data, array.dtype(), array.shape());
  without_gil([&] { copy(array, {.out = &out, .device = array.device()}); });
  return bytes;
}

nb::object dtype_of(const Array& array) {
  if (array.dtype() == DType::bit) return nb::str("bit");
  return nb::borrow(reinterpret_cast<PyObject*>(numpy_dtype(array.dtype())));
}

// f(2, 3) or f((2, 3))
Dims spread_dims(const Name& name, const nb::args& values) {
  return to_dims(name, values.size() == 1 ? nb::handle(values[0]) : nb::handle(values));
}

Array reshape(const Array& array, const nb::args& shape) {
  if (is_traced(array)) {
    return record_with_shape(View::Kind::reshape, array,
                             shape.size() == 1 ? nb::handle(shape[0]) : nb::handle(shape));
  }
  const Dims lengths = spread_dims({"reshape", "shape"}, shape);
  return array.layout().is_dense() ? array.reshape(lengths)
                                   : without_gil([&] { return array.reshape(lengths); });
}

Array transpose(const Array& array, const nb::args& axes) {
  if (axes.empty() || (axes.size() == 1 && axes[0].is_none())) return array.transpose();
  return array.transpose(spread_dims({"transpose", "axes"}, axes));
}

Array window(const Array& array, nb::handle axis, nb::handle size, nb::handle step,
             nb::handle dilation) {
  return array.window(normalize_axis("window", to_integer({"window", "axis"}, axis), array.rank()),
                      to_integer({"window", "size"}, size), to_integer({"window", "step"}, step),
                      to_integer({"window", "dilation"}, dilation));
}

// A placeholder's lengths are only known at each call.
nb::tuple shape_of(const Array& array) {
  if (!is_traced(array)) return to_tuple(array.shape());
  return nb::tuple(nb::module_::import_("planish._placeholders").attr("shape_of")(array));
}

nb::object size_of(const Array& array) {
  if (!is_traced(array)) return nb::int_(array.size());
  return nb::module_::import_("math").attr("prod")(shape_of(array));
}

int64_t length_of(const Array& array) {
  if (array.rank() == 0) fail<TypeError>("Array", "an array with no axes has no len()");
  return is_traced(array) ? to_integer({"len", "array"}, shape_of(array)[0]) : array.shape()[0];
}

nb::object only_element(const Array& array) {
  if (is_traced(array)) array.to(Device::cpu);  // which says that it has no values
  if (array.size() != 1)
    fail<ValueError>("Array", "an array of shape ", array.shape(), " is not one number");
  return get_item(array.reshape({}), nb::tuple()).attr("item")();
}

}  // namespace

void bind_array(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Array>(module, "Array", "A strided view of memory on one device.")
      .def_prop_ro("shape", shape_of)
      .def_prop_ro(
          "strides", [](const Array& array) { return to_tuple(array.strides()); }, "In elements.")
      .def_prop_ro("dtype", dtype_of, "A numpy dtype, or the name 'bit', which has none.")
      .def_prop_ro("device", [](const Array& array) { return name_of(array.device()); })
      .def_prop_ro("ndim", &Array::rank)
      .def_prop_ro("size", size_of)
      .def_prop_ro("nbytes",
                   [](const Array& array) {
                     return dense_bytes("Array.nbytes", array.size(), array.dtype());
                   })
      .def_prop_ro("T", [](const Array& array) { return array.transpose(); })
      .def("reshape", reshape,
           "A view, or a copy if no strides give the shape. One length may be -1.")
      .def("transpose", transpose, "A view with the axes in this order; by default reversed.")
      .def(
          "broadcast_to",
          [](const Array& array, nb::handle shape) {
            if (is_traced(array)) return record_with_shape(View::Kind::broadcast_to, array, shape);
            return array.broadcast_to(to_dims({"broadcast_to", "shape"}, shape));
          },
          "shape"_a, "A read-only view that repeats elements.")
      .def("window", window, "axis"_a, "size"_a, "step"_a = 1, "dilation"_a = 1,
           "A view in which `axis` counts windows, and a new last axis runs along each.")
      .def(
          "view",
          [](const Array& array, nb::handle dtype) {
            return array.view(to_dtype({"view", "dtype"}, dtype));
          },
          "dtype"_a, "The same bits as another dtype.")
      .def(
          "to",
          [](const Array& array, nb::handle device) {
            return moved(array, to_device("Array.to", device));
          },
          "device"_a, "This array on `device`. Moves only the bytes that the view needs.")
      .def("tobytes", tobytes,
           "The elements in row-major order; 4-bit and 1-bit types packed, low bits first.")
      .def("item", only_element, "The one element, as a Python number.")
      .def("__bool__", [](const Array& array) { return nb::bool_(only_element(array)); })
      .def("__float__", [](const Array& array) { return nb::float_(only_element(array)); })
      .def("__int__", [](const Array& array) { return nb::int_(only_element(array)); })
      .def("__len__", length_of)
      .def("__getitem__", get_item, "index"_a.none())
      .def("__setitem__", set_item, "index"_a.none(), "value"_a)
      .def("__repr__",
           [](nb::handle self) {
             return nb::module_::import_("planish._array").attr("describe")(self);
           })
      .def("__reduce__",
           [](nb::handle self) {
             return nb::module_::import_("planish._array").attr("reduce")(self);
           })
      .def("__array__", as_numpy_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", export_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(),
           "copy"_a.none() = nb::ellipsis())
      .def("__dlpack_device__", dlpack_device_of);
  define(module, "asarray", asarray);
  define(module, "frombuffer", frombuffer);
}

}  // namespace planish::bindings
