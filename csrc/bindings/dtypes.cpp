#include "bindings/dtypes.h"

#include <array>

#include "core/fail.h"

namespace planish::bindings {
namespace {

// Kept for the life of the process.
std::array<PyArray_Descr*, kDTypeCount> descriptors;

PyArray_Descr* as_descriptor(nb::handle dtype) {
  return reinterpret_cast<PyArray_Descr*>(dtype.ptr());
}

// Null if numpy does not take `value` as a dtype.
nb::object parse_dtype(nb::handle value) {
  PyArray_Descr* descriptor = nullptr;
  if (PyArray_DescrConverter2(value.ptr(), &descriptor) == 0) PyErr_Clear();
  return nb::steal(reinterpret_cast<PyObject*>(descriptor));
}

// torch and MLX print their dtypes as "torch.bfloat16" and "mlx.core.float16".
std::optional<DType> dtype_of_framework(nb::handle value) {
  if (PyUnicode_Check(value.ptr())) return std::nullopt;
  const nb::str printed(value);
  const std::string_view text = printed.c_str();
  for (const std::string_view prefix : {"torch.", "mlx.core."}) {
    if (text.starts_with(prefix)) return dtype_named(text.substr(prefix.size()));
  }
  return std::nullopt;
}

}  // namespace

void load_numpy_dtypes() {
  nb::module_::import_("ml_dtypes");  // teaches numpy its names
  const nb::object make_dtype = nb::module_::import_("numpy").attr("dtype");
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    const std::string name = to_text(dtype == DType::bit ? DType::bool_ : dtype);
    descriptors[index] = as_descriptor(make_dtype(name.c_str()).release());
  }
}

PyArray_Descr* numpy_dtype(DType dtype) { return descriptors[static_cast<size_t>(dtype)]; }

std::optional<DType> find_dtype(const PyArray_Descr* descriptor) {
  // numpy has two numbers for each 64-bit integer type.
  int number = descriptor->type_num;
  if (number == NPY_LONG || number == NPY_LONGLONG) number = NPY_INT64;
  if (number == NPY_ULONG || number == NPY_ULONGLONG) number = NPY_UINT64;
  for (int index = 0; index < kDTypeCount; ++index) {
    if (descriptors[index]->type_num == number) return static_cast<DType>(index);
  }
  return std::nullopt;
}

DType to_dtype(const Name& name, nb::handle value) {
  // numpy takes longer to parse a dtype or a scalar type than we take to cast a small array.
  for (int index = 0; index < kDTypeCount; ++index) {
    const PyArray_Descr* descriptor = descriptors[index];
    const void* given = value.ptr();
    if (given == descriptor || given == descriptor->typeobj) return static_cast<DType>(index);
  }
  if (PyUnicode_Check(value.ptr())) {
    if (const std::optional<DType> dtype = dtype_named(to_string(name, value))) return *dtype;
  }
  if (const nb::object parsed = parse_dtype(value); parsed.is_valid()) {
    if (const std::optional<DType> dtype = find_dtype(as_descriptor(parsed))) return *dtype;
  }
  if (const std::optional<DType> dtype = dtype_of_framework(value)) return *dtype;
  fail<TypeError>(name.function, name.argument, " ", repr_of(value), " is not a supported dtype");
}

bool has_swapped_bytes(nb::handle dtype) {
  const nb::object parsed = parse_dtype(dtype);
  return parsed.is_valid() && !PyArray_ISNBO(as_descriptor(parsed)->byteorder);
}

}  // namespace planish::bindings
