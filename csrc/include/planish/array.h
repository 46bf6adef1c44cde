#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "planish/device.h"
#include "planish/dtype.h"
#include "planish/layout.h"

namespace planish {

// The memory under an array.
struct Storage {
  Device device = Device::cpu;
  void* base = nullptr;         // a host address on `cpu`; elsewhere, the driver's handle
  std::shared_ptr<void> owner;  // keeps the memory alive; null where the caller does that
  bool writable = true;
  // For 4-bit types on `cpu`, as numpy holds them: strides and offset are even, and a write clears
  // the high half of the element's byte.
  bool pads_nibbles = false;
  // Each number has its bytes in the other order. Only copy, cast and math may be given such input.
  bool swaps_bytes = false;
  // Where a buffer starts on `cuda`. Buffers that come from other libraries may overlap there.
  uintptr_t cuda_address = 0;
  // The numbers came with no dtype, as in a Python list, and take that of the other operands.
  bool is_untyped = false;
};

// A strided view of memory on one device. Copies of an Array share that memory.
class PLANISH_API Array {
 public:
  // Trusts that `layout` stays inside `storage`.
  Array(Storage storage, DType dtype, const Layout& layout)
      : storage_(std::move(storage)), dtype_(dtype), layout_(layout) {}

  // Dense and uninitialised.
  static Array empty(const Dims& shape, DType dtype, Device device = Device::cpu);

  // Views host memory, which must be aligned for `dtype` and outlive the array unless `owner`
  // keeps it. Strides count elements, and default to dense. Const memory gives a read-only array.
  static Array wrap(void* data, DType dtype, const Dims& shape, const Dims& strides = {},
                    std::shared_ptr<void> owner = nullptr);
  static Array wrap(const void* data, DType dtype, const Dims& shape, const Dims& strides = {},
                    std::shared_ptr<void> owner = nullptr);

  DType dtype() const { return dtype_; }
  Device device() const { return storage_.device; }
  bool writable() const { return storage_.writable; }
  const Storage& storage() const { return storage_; }
  const Layout& layout() const { return layout_; }
  const Dims& shape() const { return layout_.shape; }
  const Dims& strides() const { return layout_.strides; }
  int64_t offset() const { return layout_.offset; }
  int rank() const { return layout_.rank(); }
  int64_t size() const { return layout_.size(); }

  // The address of element (0, 0, ...), or of the byte that holds it. Throws DeviceError off `cpu`.
  template <class T = std::byte>
  T* data() const {
    if (device() != Device::cpu) throw_not_on_host();
    std::byte* first = static_cast<std::byte*>(storage_.base) + (offset() * bits_of(dtype_) >> 3);
    return reinterpret_cast<T*>(first);
  }

  // Another view of the same memory. Trusts that `layout` stays inside it.
  Array with_layout(const Layout& layout) const { return {storage_, dtype_, layout}; }

  // This array if it is on `device` already, else a copy there. Only the bytes that the view needs
  // are moved: the copy is dense, unless the view repeats elements, as a broadcast or window does.
  Array to(Device device) const;

  // Views, which allocate nothing. A negative axis or index counts from the end.

  // One length may be -1. Copies if no strides can give the new shape.
  Array reshape(const Dims& shape) const;
  Array transpose() const;
  Array transpose(const Dims& axes) const;
  // Read-only.
  Array broadcast_to(const Dims& shape) const;
  // As Python's start:stop:step.
  Array slice(int axis, std::optional<int64_t> start, std::optional<int64_t> stop,
              int64_t step = 1) const;
  // Drops the axis.
  Array select(int axis, int64_t index) const;
  // Puts in an axis of length 1.
  Array expand(int axis) const;
  // `axis` comes to count the windows, and a new last axis runs along each one.
  Array window(int axis, int64_t size, int64_t step = 1, int64_t dilation = 1) const;
  // The same bits as another type. If the width differs, the last axis must be dense.
  Array view(DType dtype) const;

  // One element, converted as by cast(). On a GPU, get() waits for queued work.
  template <class T>
  T get(const Dims& index) const {
    T value;
    wrap(&value, dtype_of<T>(), {}).assign(element(index));
    return value;
  }

  template <class T>
  void set(const Dims& index, const T& value) const {
    element(index).assign(wrap(&value, dtype_of<T>(), {}));
  }

  // Writes `values`, broadcast and converted. They may be on any device, and may overlap this
  // array.
  void assign(const Array& values) const;

 private:
  [[noreturn]] void throw_not_on_host() const;
  Array element(const Dims& index) const;

  Storage storage_;
  DType dtype_;
  Layout layout_;
};

// The last argument of every operation: where it runs, and where its result goes.
struct Placement {
  // Receives the result, and is returned. Any strides; it may overlap an input.
  const Array* out = nullptr;
  // Left out, the work runs where its data lives.
  std::optional<Device> device = std::nullopt;
  // Where a new result lives. Left out: on `device` if one is named, else where the data lives.
  std::optional<Device> result_device = std::nullopt;
  // Vouches that `out` was just made for this result, which spares a small call the checks on it.
  bool out_is_fresh = false;
};

}  // namespace planish
