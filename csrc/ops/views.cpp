// Views of an Array, and access to its elements.
#include "core/views.h"

#include "core/arithmetic.h"
#include "core/operands.h"
#include "ops/convert.h"
#include "ops/view.h"
#include "planish/conversion.h"

namespace planish {
namespace {

Dims resolve_unknown_length(const Dims& shape, const Array& array) {
  Dims resolved = shape;
  int64_t* unknown = std::ranges::find(resolved, -1);
  if (unknown != resolved.end()) *unknown = 1;
  if (std::ranges::any_of(resolved, [](int64_t length) { return length < 0; })) {
    fail<ValueError>("reshape", "shape may have one -1 and no other negative length, got ", shape);
  }
  int64_t known = 1;
  for (const int64_t length : resolved) known = checked_multiply("reshape", known, length);
  const bool fits =
      unknown == resolved.end() ? known == array.size() : known > 0 && array.size() % known == 0;
  if (!fits)
    fail<ValueError>("reshape", "an array of shape ", array.shape(), " cannot take the shape ",
                     shape);
  if (unknown != resolved.end()) *unknown = array.size() / known;
  return resolved;
}

// A slice's start or stop, between one step before its first possible index and its last.
int64_t clamp_bound(int64_t bound, int64_t length, bool is_backwards) {
  const int64_t shift = is_backwards ? 1 : 0;
  return std::clamp(bound < 0 ? bound + length : bound, -shift, length - shift);
}

void check_positive(std::string_view name, int64_t value) {
  if (value < 1) fail<ValueError>("window", name, " must be at least 1, got ", value);
}

}  // namespace

Array Array::reshape(const Dims& shape) const {
  if (is_traced(*this)) return record_view(View::Kind::reshape, *this, shape);
  const Dims resolved = resolve_unknown_length(shape, *this);
  if (const std::optional<Layout> layout = reshaped(layout_, resolved)) return with_layout(*layout);
  return dense_copy(*this, dtype_).with_layout(Layout::dense(resolved));
}

Array Array::transpose() const {
  Dims axes;
  for (int axis = rank() - 1; axis >= 0; --axis) axes.push_back(axis);
  return transpose(axes);
}

Array Array::transpose(const Dims& axes) const {
  if (is_traced(*this)) return record_view(View::Kind::transpose, *this, axes);
  Array result = *this;
  uint64_t seen = 0;
  for (int axis = 0; axis < axes.size(); ++axis) {
    const int source = normalize_axis("transpose", axes[axis], rank());
    seen |= uint64_t{1} << source;
    result.layout_.shape[axis] = shape()[source];
    result.layout_.strides[axis] = strides()[source];
  }
  if (axes.size() != rank() || seen != (uint64_t{1} << rank()) - 1) {
    fail<ValueError>("transpose", "axes must name each of the ", rank(), " axes once, got ", axes);
  }
  return result;
}

Array Array::broadcast_to(const Dims& shape) const {
  if (is_traced(*this)) return record_view(View::Kind::broadcast_to, *this, shape);
  if (broadcast_shapes(this->shape(), shape) != shape) {
    fail<ValueError>("broadcast_to", "an array of shape ", this->shape(),
                     " does not broadcast to the shape ", shape);
  }
  Layout::dense(shape);  // refuses negative lengths, and overflow
  Array result = with_layout({shape, broadcast_strides(layout_, shape.size()), offset()});
  result.storage_.writable = false;
  return result;
}

Array Array::slice(int axis, std::optional<int64_t> start, std::optional<int64_t> stop,
                   int64_t step) const {
  axis = normalize_axis("slice", axis, rank());
  if (step == 0) fail<ValueError>("slice", "step must not be 0");
  const int64_t length = shape()[axis];
  const bool is_backwards = step < 0;
  const int64_t from = start.value_or(is_backwards ? INT64_MAX : 0);
  const int64_t to = stop.value_or(is_backwards ? INT64_MIN : INT64_MAX);
  if (is_traced(*this)) return record_view(View::Kind::slice, *this, {axis, from, to, step});
  const int64_t first = clamp_bound(from, length, is_backwards);
  const int64_t end = clamp_bound(to, length, is_backwards);
  const bool is_empty = is_backwards ? end >= first : end <= first;
  const int64_t count = is_empty ? 0 : (end - first + (is_backwards ? 1 : -1)) / step + 1;

  Array result = *this;
  result.layout_.shape[axis] = count;
  if (count > 0) result.layout_.offset += first * strides()[axis];
  if (count > 1) result.layout_.strides[axis] *= step;
  return result;
}

Array Array::select(int axis, int64_t index) const {
  axis = normalize_axis("select", axis, rank());
  if (is_traced(*this)) return record_view(View::Kind::select, *this, {axis, index});
  const int64_t length = shape()[axis];
  if (index < -length || index >= length) {
    fail<IndexError>("Array", "index ", index, " is out of bounds for an axis of length ", length);
  }
  Array result = *this;
  result.layout_.offset += (index < 0 ? index + length : index) * strides()[axis];
  result.layout_.shape.erase(axis);
  result.layout_.strides.erase(axis);
  return result;
}

Array Array::window(int axis, int64_t size, int64_t step, int64_t dilation) const {
  axis = normalize_axis("window", axis, rank());
  if (is_traced(*this)) return record_view(View::Kind::window, *this, {axis, size, step, dilation});
  check_positive("size", size);
  check_positive("step", step);
  check_positive("dilation", dilation);
  const int64_t reach = checked_multiply("window", size - 1, dilation);
  if (reach >= shape()[axis]) {
    fail<ValueError>("window", "size ", size, " with dilation ", dilation, " is longer than axis ",
                     axis, ", of length ", shape()[axis]);
  }
  const int64_t count = (shape()[axis] - reach - 1) / step + 1;
  Array result = *this;
  result.layout_.shape[axis] = count;
  if (count > 1) result.layout_.strides[axis] *= step;
  result.layout_.shape.push_back(size);
  result.layout_.strides.push_back(strides()[axis] * (size > 1 ? dilation : 1));
  Layout::dense(result.shape());  // refuses overflow
  return result;
}

Array Array::expand(int axis) const {
  axis = normalize_axis("expand", axis, rank() + 1);
  if (is_traced(*this)) return record_view(View::Kind::expand, *this, Dims{axis});
  Array result = *this;
  result.layout_.shape.insert(axis, 1);
  result.layout_.strides.insert(axis, 0);
  return result;
}

Array Array::view(DType dtype) const {
  if (is_traced(*this)) return record_view(View::Kind::view, *this, std::array{empty({0}, dtype)});
  Array result(storage_, dtype, layout_);
  const int old_bits = bits_of(dtype_);
  const int new_bits = bits_of(dtype);
  if (old_bits == new_bits) return result;
  if (rank() == 0 || (strides().back() != 1 && shape().back() > 1 && size() > 0) ||
      storage_.pads_nibbles) {
    fail<ValueError>("view", "to see ", dtype_, " as ", dtype,
                     " the last axis must be dense, but shape is ", shape(), " and strides are ",
                     strides());
  }

  int64_t start = offset() * old_bits;
  uintptr_t misalignment = 0;
  if (device() == Device::cpu) {
    result.storage_.base = data();
    start &= 7;
    misalignment = reinterpret_cast<uintptr_t>(data()) % alignment_of(dtype);
  }
  const auto in_new_elements = [&](int64_t bits) {
    if (bits % new_bits != 0 || misalignment != 0) {
      fail<ValueError>("view", "the rows of a ", dtype_, " array of shape ", shape(),
                       " and strides ", strides(), " do not start and end on whole, aligned ",
                       dtype, " elements");
    }
    return bits / new_bits;
  };
  result.layout_.offset = in_new_elements(start);
  result.layout_.shape.back() = in_new_elements(checked_multiply("view", shape().back(), old_bits));
  result.layout_.strides.back() = 1;
  for (int axis = 0; axis + 1 < rank(); ++axis) {
    const bool is_stepped = shape()[axis] > 1 && size() > 0;
    result.layout_.strides[axis] = is_stepped ? in_new_elements(strides()[axis] * old_bits) : 0;
  }
  Layout::dense(result.shape());  // refuses overflow
  return result;
}

Array Array::element(const Dims& index) const {
  if (index.size() != rank()) {
    fail<IndexError>("Array", "index ", index, " does not have one entry for each of ", rank(),
                     " axes");
  }
  Array result = *this;
  for (const int64_t position : index) result = result.select(0, position);
  return result;
}

void Array::assign(const Array& values) const {
  if (!writable()) fail<ValueError>("Array", "the array is read-only");
  if (broadcast_shapes(values.shape(), shape()) != shape()) {
    fail<ValueError>("Array", "values of shape ", values.shape(), " do not broadcast to the shape ",
                     shape());
  }
  // Converted first, and where they live, since this array's device may lack their type.
  const Array converted =
      values.dtype() == dtype_
          ? values
          : cast(values, dtype_, true, {.device = values.device(), .result_device = device()});
  copy(converted.broadcast_to(shape()), {.out = this, .device = device()});
}

}  // namespace planish
