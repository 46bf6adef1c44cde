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

// The transposition that undoes one by `order`.
Dims inverse_order(const Dims& order);

}  // namespace planish
