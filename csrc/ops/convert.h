// Copies that other operations use to stage their operands.
#pragma once

#include "planish/array.h"

namespace planish {

// Writes `source` into `destination`, converting as cast() does. They have one shape and one
// device, any strides, and do not overlap.
void convert_into(const Array& source, const Array& destination);

// A dense copy on the same device.
inline Array dense_copy(const Array& source, DType dtype) {
  Array copy = Array::empty(source.shape(), dtype, source.device());
  convert_into(source, copy);
  return copy;
}

// For what keeps an operand, which the caller may then change.
inline Array read_only_host_copy(const Array& source) {
  const Array copy = dense_copy(source.to(Device::cpu), source.dtype());
  Storage storage = copy.storage();
  storage.writable = false;
  storage.is_untyped = source.storage().is_untyped;
  return {std::move(storage), copy.dtype(), copy.layout()};
}

}  // namespace planish
