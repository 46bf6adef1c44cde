#include "bindings/indexing.h"

#include "bindings/boundary.h"
#include "core/fail.h"

namespace planish::bindings {
namespace {

Array apply_slice(const Array& array, int axis, nb::handle slice) {
  if (is_traced(array)) {
    const auto bound = [&](const char* name, int64_t left_out) {
      const nb::object value = slice.attr(name);
      return value.is_none() ? integer_array(left_out) : to_length({"slice", name}, value);
    };
    const int64_t step = to_optional_integer({"slice", "step"}, slice.attr("step")).value_or(1);
    return record_view(
        View::Kind::slice, array,
        std::array{integer_array(axis), bound("start", step < 0 ? INT64_MAX : 0),
                   bound("stop", step < 0 ? INT64_MIN : INT64_MAX), integer_array(step)});
  }
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) < 0) throw nb::python_error();
  return array.slice(axis, start, stop, step);
}

// A bool or an array would be a mask or a gather in numpy, which are not views.
int64_t to_position(nb::handle item) {
  const bool is_integer = PyIndex_Check(item.ptr()) != 0 && !PyBool_Check(item.ptr());
  const Py_ssize_t position = is_integer ? PyNumber_AsSsize_t(item.ptr(), PyExc_IndexError) : -1;
  if (!is_integer || PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail<IndexError>("Array", "an index must be a 64-bit integer, a slice, None or ..., got ",
                     repr_of(item));
  }
  return position;
}

struct Indexed {
  Array view;
  bool is_element;
};

Indexed apply_index(const Array& array, nb::handle index) {
  const nb::tuple items =
      PyTuple_Check(index.ptr()) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index);
  int64_t named_axes = 0;
  int64_t ellipses = 0;
  for (const nb::handle item : items) {
    ellipses += item.is(Py_Ellipsis) ? 1 : 0;
    named_axes += item.is(Py_Ellipsis) || item.is_none() ? 0 : 1;
  }
  if (ellipses > 1)
    fail<IndexError>("Array", "the index ", repr_of(index), " has more than one ...");
  if (named_axes > array.rank()) {
    fail<IndexError>("Array", "the index ", repr_of(index), " is too long for an array of shape ",
                     array.shape());
  }

  Array view = array;
  int axis = 0;
  for (const nb::handle item : items) {
    if (item.is(Py_Ellipsis)) {
      axis += array.rank() - static_cast<int>(named_axes);
    } else if (item.is_none()) {
      view = view.expand(axis++);
    } else if (PySlice_Check(item.ptr())) {
      view = apply_slice(view, axis++, item);
    } else if (is_traced(view) && nb::hasattr(item, "traced_length")) {
      view = record_view(View::Kind::select, view,
                         std::array{integer_array(axis), to_length({}, item)});
    } else {
      view = view.select(axis, to_position(item));
    }
  }
  return {view, view.rank() == 0 && ellipses == 0 && !is_traced(view)};
}

}  // namespace

Array to_length(const Name& name, nb::handle value) {
  if (nb::isinstance<Array>(value)) {
    const auto& array = nb::cast<const Array&>(value);
    if (array.rank() == 0 && array.dtype() == DType::int64)
      return is_traced(array) ? array : array.to(Device::cpu);
  }
  const nb::object traced = nb::getattr(value, "traced_length", nb::none());
  return traced.is_none() ? integer_array(to_integer(name, value)) : nb::cast<Array>(traced);
}

Array record_with_shape(View::Kind kind, const Array& placeholder, nb::handle shape) {
  const Name name{name_in(View::kKinds, kind), "shape"};
  std::vector<Array> lengths;
  if (PySequence_Check(shape.ptr()) == 0) {
    lengths.push_back(to_length(name, shape));
  } else {
    for (const nb::handle length : shape) lengths.push_back(to_length(name, length));
  }
  return record_view(kind, placeholder, lengths);
}

nb::object get_item(const Array& array, nb::handle index) {
  Indexed indexed = apply_index(array, index);
  if (!indexed.is_element) return nb::cast(std::move(indexed.view));
  if (array.device() == Device::cpu) return to_numpy(indexed.view)[nb::tuple()];
  return to_numpy(without_gil([&] { return indexed.view.to(Device::cpu); }))[nb::tuple()];
}

void set_item(const Array& array, nb::handle index, nb::handle value) {
  const Array view = apply_index(array, index).view;
  const Input values({"Array.__setitem__", "value"}, value);
  without_gil([&] { view.assign(values.array()); });
}

}  // namespace planish::bindings
