#include "core/operands.h"

#include <vector>

#include "core/coalesce.h"
#include "core/fail.h"

namespace planish {
namespace {

bool overlaps_itself(const Layout& layout) {
  if (layout.is_dense() || layout.size() == 0) return false;
  const Loop<1> loop = coalesce<1>(layout.shape, {&layout.strides});

  // Slices and transposes nest: each axis steps over everything inside it.
  int64_t inner_span = 1;
  bool nested = true;
  for (int axis = loop.shape.size() - 1; axis >= 0; --axis) {
    const int64_t stride = std::abs(loop.strides[0][axis]);
    nested = nested && stride >= inner_span;
    inner_span += stride * (loop.shape[axis] - 1);
  }
  if (nested) return false;
  if (layout.size() > inner_span) return true;

  // Interleaved axes are rare, so visit every element.
  const int64_t first = layout.extent().first - layout.offset;
  std::vector<bool> seen(inner_span);
  for (int64_t index = 0; index < loop.size(); ++index) {
    const int64_t position = loop.offsets_at(index)[0] - first;
    if (seen[position]) return true;
    seen[position] = true;
  }
  return false;
}

// Addresses on `cpu` and `cuda`; elsewhere, positions in the array's buffer.
struct ByteRange {
  int64_t first;
  int64_t last;
};

[[gnu::always_inline]] inline ByteRange bytes_of(const Array& array) {
  const bool on_host = array.device() == Device::cpu;
  const auto base = static_cast<int64_t>(on_host ? reinterpret_cast<uintptr_t>(array.storage().base)
                                                 : array.storage().cuda_address);
  const Layout::Extent extent = array.layout().extent();
  const int bits = bits_of(array.dtype());
  return {base + (extent.first * bits >> 3), base + ((extent.last * bits + 7) >> 3)};
}

bool has_same_steps(const Array& a, const Array& b) {
  const int bits = bits_of(a.dtype());
  if (bits != bits_of(b.dtype()) || a.shape() != b.shape()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] != 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return (a.offset() - b.offset()) * bits % 8 == 0;
}

}  // namespace

int normalize_axis(std::string_view function, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<AxisError>(function, "axis ", axis, " is out of bounds for an array of dimension ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void check_out(std::string_view function, const Array& out, const Dims& shape, DType dtype) {
  if (out.shape() != shape) {
    fail<ValueError>(function, "out has the wrong shape ", out.shape(), "; the result's is ",
                     shape);
  }
  if (out.dtype() != dtype) {
    fail<TypeError>(function, "out has dtype ", out.dtype(), ", but the result is ", dtype);
  }
  if (!out.writable()) fail<ValueError>(function, "out is read-only");
  if (overlaps_itself(out.layout())) {
    fail<ValueError>(function, "out overlaps itself: its shape is ", out.shape(),
                     " and its strides, in elements, are ", out.strides());
  }
}

Overlap overlap_of(const Array& a, const Array& b) {
  if (a.device() != b.device()) return Overlap::none;
  const bool has_addresses = a.device() == Device::cpu || a.storage().cuda_address != 0;
  if (!has_addresses && a.storage().base != b.storage().base) return Overlap::none;
  const ByteRange first = bytes_of(a);
  const ByteRange second = bytes_of(b);
  if (first.last <= second.first || second.last <= first.first) return Overlap::none;
  if (a.size() == 0 || b.size() == 0) return Overlap::none;
  return first.first == second.first && has_same_steps(a, b) ? Overlap::exact : Overlap::partial;
}

}  // namespace planish
