#include "core/views.h"

#include <cstdlib>

#include "core/arithmetic.h"

namespace planish {

std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  std::optional<Dims> shape(a.size() < b.size() ? b : a);
  const int extra = shape->size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    int64_t& length = (*shape)[extra + axis];
    if (length == 1) length = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != length) shape.reset();
    if (!shape) break;
  }
  return shape;
}

// From the innermost axis out, new axes are cut from a group of old ones that step evenly.
std::optional<Layout> reshaped(const Layout& layout, const Dims& shape) {
  Layout result = Layout::dense(shape);
  result.offset = layout.offset;
  if (layout.is_dense()) return result;

  int old_axis = layout.rank() - 1;
  int64_t left_in_group = 1;
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (; left_in_group % shape[axis] != 0; --old_axis) {
      if (layout.shape[old_axis] == 1) continue;
      if (left_in_group == 1) stride = layout.strides[old_axis];
      if (layout.strides[old_axis] != stride * left_in_group) return std::nullopt;
      left_in_group *= layout.shape[old_axis];
    }
    result.strides[axis] = shape[axis] == 1 ? 0 : stride;
    stride *= shape[axis];
    left_in_group /= shape[axis];
  }
  return result;
}

Dims axis_order(const Layout& layout) {
  const auto step = [&](int64_t axis) {
    return layout.shape[axis] == 1 ? 0 : std::abs(layout.strides[axis]);
  };
  Dims order;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    order.push_back(axis);
    if (step(axis) == 0) continue;
    for (int place = axis, outer = axis - 1; outer >= 0; --outer) {
      if (step(order[outer]) == 0) continue;
      if (step(order[outer]) >= step(axis)) break;
      std::swap(order[outer], order[place]);
      place = outer;
    }
  }
  return order;
}

Dims result_order(const Dims& shape, const Layout& first, const Layout& second) {
  Dims order;
  if (shape.size() < 2) return order;
  const Layout& leading = first.shape == shape ? first : second;
  if (leading.is_dense() || leading.shape != shape) return order;
  order = axis_order(leading);
  if (&leading != &second && second.shape == shape && axis_order(second) != order) order = {};
  return order;
}

Layout dense_in_order(const Dims& shape, const Dims& order) {
  Layout layout{shape, shape};
  int64_t stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    layout.strides[order[place]] = stride;
    stride = checked_multiply("planish", stride, std::max<int64_t>(shape[order[place]], 1));
  }
  return layout;
}

Dims inverse_order(const Dims& order) {
  Dims inverse = order;
  for (int place = 0; place < order.size(); ++place) inverse[order[place]] = place;
  return inverse;
}

}  // namespace planish
