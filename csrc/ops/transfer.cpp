// Moves arrays between devices. Only dense runs of bytes cross.
#include "ops/transfer.h"

#include "core/arithmetic.h"
#include "core/views.h"
#include "gpu/context.h"
#include "ops/convert.h"

namespace planish {
namespace {

bool is_byte_run(const Array& array) {
  return array.layout().is_dense() && array.offset() * bits_of(array.dtype()) % 8 == 0;
}

Array as_byte_run(const Array& array) {
  return is_byte_run(array) ? array : dense_copy(array, array.dtype());
}

void download(const Array& source, const Array& host) {
  const Array run = as_byte_run(source);
  const size_t bytes = ceil_div(run.size() * bits_of(run.dtype()), 8);
  gpu::Context::of(run.device()).download(run, {host.data(), bytes});
}

Array move_dense(const Array& source, Device device) {
  if (source.device() == Device::cpu) return gpu::Context::of(device).upload(as_byte_run(source));
  Array host = Array::empty(source.shape(), source.dtype());
  if (source.size() > 0) download(source, host);
  return device == Device::cpu ? host : move_dense(host, device);
}

}  // namespace

Array Array::to(Device device) const {
  if (device == this->device()) return *this;
  if (is_double_precision(dtype_) && device != Device::cpu) {
    fail<DeviceError>("Array.to", dtype_, " lives only on 'cpu', but device is '", device,
                      "'; convert the data to float32 first");
  }
  if (layout_.is_dense()) return move_dense(*this, device);

  Layout distinct = layout_;
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides()[axis] == 0) distinct.shape[axis] = 1;
  }
  // Overlapping windows cover less memory than they have elements.
  const Layout::Extent extent = distinct.extent();
  const bool overlaps = extent.last - extent.first < distinct.size() && !storage_.pads_nibbles;
  const Layout needed =
      overlaps ? Layout{{extent.last - extent.first}, {1}, extent.first} : distinct;
  const Array moved = move_dense(with_layout(needed), device);
  if (overlaps) return moved.with_layout({shape(), strides(), offset() - extent.first});
  return distinct.shape == shape() ? moved : moved.broadcast_to(shape());
}

Array move_as_stored(const Array& array, Device device) {
  if (device == array.device() || array.layout().is_dense()) return array.to(device);
  const Dims order = axis_order(array.layout());
  return array.transpose(order).to(device).transpose(inverse_order(order));
}

void transfer_into(const Array& source, const Array& destination) {
  if (source.size() == 0) return;
  const bool is_download = source.device() != Device::cpu && destination.device() == Device::cpu;
  const Dims order = axis_order(destination.layout());
  const Array as_stored = destination.transpose(order);
  if (is_download && is_byte_run(as_stored) && !is_packed(destination.dtype())) {
    download(source.transpose(order), as_stored);
  } else {
    convert_into(move_as_stored(source, destination.device()), destination);
  }
}

}  // namespace planish
