// DType to and from numpy's dtypes, those of ml_dtypes included.
#pragma once

#include "bindings/arguments.h"
#include "bindings/numpy_api.h"

namespace planish::bindings {

// Once, when the module is imported.
void load_numpy_dtypes();

// A borrowed reference. numpy holds `bit` as bool.
PyArray_Descr* numpy_dtype(DType dtype);

// Ignores byte order.
std::optional<DType> find_dtype(const PyArray_Descr* descriptor);

// A name, a dtype of torch or MLX, or anything that numpy.dtype takes.
DType to_dtype(const Name& name, nb::handle value);
bool has_swapped_bytes(nb::handle dtype);

}  // namespace planish::bindings
