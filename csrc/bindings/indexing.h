// numpy's basic indexing: integers, slices, None and one Ellipsis.
#pragma once

#include "bindings/arguments.h"
#include "ops/view.h"

namespace planish::bindings {

// An integer, or a length of a placeholder, as a parameter of a View.
Array to_length(const Name& name, nb::handle value);

// A view of a placeholder whose parameters are a shape.
Array record_with_shape(View::Kind kind, const Array& placeholder, nb::handle shape);

// A view, or a numpy scalar if integers name one element.
nb::object get_item(const Array& array, nb::handle index);

void set_item(const Array& array, nb::handle index, nb::handle value);

}  // namespace planish::bindings
