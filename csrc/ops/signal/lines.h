// An array's signals as the rows of a dense matrix, for kernels that run along time.
#pragma once

#include "core/views.h"
#include "ops/call.h"
#include "ops/convert.h"
#include "ops/signal/audio.h"

namespace planish::signal {

// The order of axes that moves one to the end.
inline Dims with_last(int axis, int rank) {
  Dims order;
  for (int other = 0; other < rank; ++other) {
    if (other != axis) order.push_back(other);
  }
  order.push_back(axis);
  return order;
}

inline Array time_last(const Array& x, int axis) { return x.transpose(with_last(axis, x.rank())); }

// One axis of clips, and then the last `kept` axes.
inline Dims with_one_batch_axis(const Dims& shape, int kept) {
  Dims flat{1};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis < shape.size() - kept) flat[0] *= shape[axis];
    if (axis >= shape.size() - kept) flat.push_back(shape[axis]);
  }
  return flat;
}

inline Array as_clips(const Array& array, int kept) {
  return array.reshape(with_one_batch_axis(array.shape(), kept));
}

// Calls write(clips) to fill `result`: through a dense array, if its batch axes do not merge.
template <class Write>
void write_as_clips(const Array& result, int kept, const Write& write) {
  const Dims shape = with_one_batch_axis(result.shape(), kept);
  if (const auto layout = reshaped(result.layout(), shape))
    return write(result.with_layout(*layout));
  const Array dense = Array::empty(shape, result.dtype(), result.device());
  write(dense);
  convert_into(dense.reshape(result.shape()), result);
}

// Read-only zeros like `x`, but with this length along one axis.
inline Array zeros_like(const Array& x, int axis, int64_t length) {
  constexpr uint8_t kZero = 0;
  Dims shape = x.shape();
  shape[axis] = length;
  return dense_copy(Array::wrap(&kZero, DType::uint8, {}), x.dtype())
      .to(x.device())
      .broadcast_to(shape);
}

// A real array as it is. A complex one gets an axis for its two parts, before the last `kept`.
inline Array in_parts(const Array& array, int kept) {
  if (!is_complex(array)) return array;
  Dims order = with_last(array.rank() - 1, array.rank());
  order.insert(array.rank() - kept, array.rank());
  return array.expand(array.rank()).view(real_result_of(array.dtype())).transpose(order);
}

// What a real filter makes of `x`.
inline DType filtered_dtype(const Array& x) {
  return is_complex(x) ? x.dtype() : real_result_of(float_holding(x.dtype()));
}

// Calls filter(input, output) with dense real (lines, samples) in the result's precision, unless
// the result is empty. A new result has its axes in memory in the order of x's.
template <class Filter>
void filter_dense_lines(Call& call, const Array& x, int axis, const Filter& filter) {
  const DType dtype = real_result_of(call.result().dtype);
  const Array lines = time_last(x, axis);
  const Array input = is_complex(x) ? dense_copy(in_parts(call.input(lines), 1), dtype)
                                    : call.input(lines, Strides::dense, dtype);
  const Array target = in_parts(
      time_last(call.output(Strides::any, InPlace::unsafe, axis_order(x.layout())), axis), 1);
  if (target.size() == 0) return;
  const bool is_in_place = target.layout().is_dense();
  const Array output = is_in_place ? target : Array::empty(target.shape(), dtype, call.device());
  filter(as_clips(input, 1), as_clips(output, 1));
  if (!is_in_place) convert_into(output, target);
}

}  // namespace planish::signal
