// The rules of broadcasting, reshaping and transposing, on layouts.
#pragma once

#include <optional>
#include <string_view>

#include "planish/layout.h"

namespace planish {

// The shape that both broadcast to, if there is one.
std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b);

// The strides that show `layout` in a shape of `rank` axes that it broadcasts to.
inline Dims broadcast_strides(const Layout& layout, int rank) {
  Dims strides = Dims::filled(rank - layout.rank(), 0);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    strides.push_back(layout.shape[axis] == 1 ? 0 : layout.strides[axis]);
  }
  return strides;
}

// The same elements in the same order, if strides can give `shape`, which has the same size.
std::optional<Layout> reshaped(const Layout& layout, const Dims& shape);

// The axes as they lie in memory, outermost first. One that never moves keeps its place.
Dims axis_order(const Layout& layout);

// The axis order for an element-wise result of `shape`: that of the operands which have this shape
// too. It is empty, for row-major, if they disagree.
Dims result_order(const Dims& shape, const Layout& first, const Layout& second);

// Without gaps, and with the axes in memory in `order`, which is not empty.
Layout dense_in_order(const Dims& shape, const Dims& order);

// The transposition that undoes one by `order`.
Dims inverse_order(const Dims& order);

}  // namespace planish
