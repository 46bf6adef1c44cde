#include "bindings/boundary.h"

#include "bindings/dlpack.h"
#include "bindings/dtypes.h"
#include "core/fail.h"
#include "core/operands.h"
#include "core/views.h"
#include "ops/convert.h"
#include "ops/device_choice.h"

namespace planish::bindings {
namespace {

// A few microseconds of a transform, which is less than a thread switch.
constexpr int64_t kBriefElements = 2048;

// Under this, numpy's allocator is quicker than our pool and a capsule, and reuses memory as well.
constexpr int64_t kPooledElements = 1 << 19;

PyArrayObject* as_numpy(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

DType dtype_of(const Name& name, PyArrayObject* array) {
  const std::optional<DType> dtype = find_dtype(PyArray_DESCR(array));
  if (!dtype) {
    const nb::str text(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array))));
    fail<TypeError>(name.function, name.argument, " has the unsupported dtype ", text.c_str());
  }
  if (PyArray_NDIM(array) > kMaxRank) {
    fail<ValueError>(name.function, name.argument, " has ", PyArray_NDIM(array),
                     " axes; the limit is ", kMaxRank);
  }
  return *dtype;
}

bool steps_by_elements(PyArrayObject* array) {
  npy_intp all_strides = 0;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) all_strides |= PyArray_STRIDE(array, axis);
  return (all_strides & (PyArray_ITEMSIZE(array) - 1)) == 0;
}

bool is_addressable(PyArrayObject* array) {
  return PyArray_ISNOTSWAPPED(array) && PyArray_ISALIGNED(array) && steps_by_elements(array);
}

nb::object native_like(PyArrayObject* array, DType dtype) {
  PyArray_Descr* descriptor = numpy_dtype(dtype);
  Py_INCREF(descriptor);
  return checked(PyArray_NewLikeArray(array, NPY_KEEPORDER, descriptor, 0));
}

void assign(nb::handle destination, nb::handle source) {
  int status = 0;
  call_or_park([&] { status = PyArray_CopyInto(as_numpy(destination), as_numpy(source)); });
  if (status < 0) throw nb::python_error();
}

// numpy's shape, and its strides in bytes.
Layout layout_of(PyArrayObject* array) {
  static_assert(sizeof(npy_intp) == sizeof(int64_t));
  const auto dims = [&](const npy_intp* values) {
    return Dims(std::span(reinterpret_cast<const int64_t*>(values), PyArray_NDIM(array)));
  };
  return {dims(PyArray_DIMS(array)), dims(PyArray_STRIDES(array))};
}

[[gnu::always_inline]] inline Array view_of(PyArrayObject* array, DType dtype) {
  const int width_shift = __builtin_ctzl(PyArray_ITEMSIZE(array));
  const bool pads_nibbles = bits_of(dtype) == 4;
  Layout layout = layout_of(array);
  for (int64_t& stride : layout.strides) stride = (stride >> width_shift) * (pads_nibbles ? 2 : 1);
  const bool writable = PyArray_ISWRITEABLE(array);
  const bool swaps_bytes = width_shift > 0 && !PyArray_ISNOTSWAPPED(array);
  return {{Device::cpu, PyArray_DATA(array), nullptr, writable, pads_nibbles, swaps_bytes},
          dtype,
          layout};
}

// Empty `strides` mean row-major. Without `data`, numpy allocates.
nb::object new_numpy(DType dtype, const Dims& shape, Dims strides = {}, void* data = nullptr,
                     int flags = 0) {
  for (int64_t& stride : strides) stride *= std::max(bits_of(dtype) / 8, 1);
  const auto* lengths = reinterpret_cast<const npy_intp*>(shape.begin());
  const auto* steps =
      strides.empty() ? nullptr : reinterpret_cast<const npy_intp*>(strides.begin());
  PyArray_Descr* descriptor = numpy_dtype(dtype);
  Py_INCREF(descriptor);
  return checked(PyArray_NewFromDescr(&PyArray_Type, descriptor, shape.size(), lengths, steps, data,
                                      flags, nullptr));
}

nb::object share_with_numpy(const Array& array) {
  nb::object result = new_numpy(array.dtype(), array.shape(), array.strides(), array.data(),
                                array.writable() ? NPY_ARRAY_WRITEABLE : 0);
  using Owner = std::shared_ptr<void>;
  nb::capsule base(new Owner(array.storage().owner),
                   [](void* owner) noexcept { delete static_cast<Owner*>(owner); });
  if (PyArray_SetBaseObject(as_numpy(result), base.release().ptr()) < 0) throw nb::python_error();
  return result;
}

// The checks that a stand-in would hide, made on the bytes of the real `out`.
void check_bytes_of_out(std::string_view function, PyArrayObject* out) {
  Layout bytes = layout_of(out);
  bytes.shape.push_back(PyArray_ITEMSIZE(out));
  bytes.strides.push_back(1);
  const bool writable = PyArray_ISWRITEABLE(out);
  const Array view({Device::cpu, PyArray_DATA(out), nullptr, writable}, DType::uint8, bytes);
  check_out(function, view, bytes.shape, DType::uint8);
}

}  // namespace

Input::Input(const Name& name, nb::handle value, Untidy untidy)
    : array_(view(name, value, untidy)) {}

Array Input::view(const Name& name, nb::handle value, Untidy untidy) {
  if (PyArray_Check(value.ptr())) {
    source_ = nb::borrow(value);
  } else if (nb::isinstance<Array>(value)) {
    gives_array_ = true;
    return *nb::inst_ptr<Array>(value);
  } else if (const std::optional<Array> tensor = import_dlpack(name, value)) {
    gives_array_ = tensor->device() != Device::cpu;
    return gives_array_ || is_aligned(*tensor) ? *tensor : dense_copy(*tensor, tensor->dtype());
  } else {
    refuse_masked(name, value);
    PyObject* converted = nullptr;
    call_or_park([&] { converted = PyArray_FROM_O(value.ptr()); });
    source_ = checked(converted);
  }
  refuse_masked(name, source_);
  const DType dtype = dtype_of(name, as_numpy(source_));
  if (!(untidy == Untidy::read ? steps_by_elements : is_addressable)(as_numpy(source_))) {
    const nb::object original = std::exchange(source_, native_like(as_numpy(source_), dtype));
    assign(source_, original);
  }
  return view_of(as_numpy(source_), dtype);
}

Array Input::owned() const {
  if (!source_.is_valid()) return array_;
  Storage storage = array_.storage();
  storage.owner = keep_alive(source_);
  return {std::move(storage), array_.dtype(), array_.layout()};
}

std::optional<Input> optional_input(const Name& name, nb::handle value) {
  if (value.is_none()) return std::nullopt;
  return std::optional<Input>(std::in_place, name, value);
}

Destination::Destination(std::string_view function, const Input& data, nb::handle out,
                         nb::handle device)
    : gives_array_(data.gives_array()), is_on_host_(data.array().device() == Device::cpu) {
  placement_.device = to_device(function, device);
  if (!gives_array_) placement_.result_device = Device::cpu;
  if (out.is_none()) return;

  out_ = nb::borrow(out);
  const Name name{function, "out"};
  if (PyArray_Check(out.ptr())) {
    refuse_masked(name, out);
    PyArrayObject* target = as_numpy(out);
    const DType dtype = dtype_of(name, target);
    if (!is_addressable(target)) {
      check_bytes_of_out(function, target);
      stand_in_ = native_like(target, dtype);
      target = as_numpy(stand_in_);
    }
    placement_.out = &out_array_.emplace(view_of(target, dtype));
  } else if (nb::isinstance<Array>(out)) {
    placement_.out = nb::inst_ptr<Array>(out);
  } else {
    out_array_ = import_dlpack_to_write(name, out);
    if (!out_array_) {
      fail<TypeError>(function, "out must be a numpy array, an Array or a DLPack tensor, got ",
                      nb::inst_name(out).c_str());
    }
    if (out_array_->device() == Device::cpu && !is_aligned(*out_array_)) {
      fail<ValueError>(function, "out is a DLPack tensor that is not aligned for ",
                       out_array_->dtype());
    }
    placement_.out = &*out_array_;
  }
}

bool Destination::gives_numpy() const {
  return out_.is_valid() ? PyArray_Check(out_.ptr()) : !gives_array_;
}

bool Destination::is_brief(int64_t elements) const {
  return elements < kBriefElements && is_on_host_ &&
         (placement_.device ? placement_.device : default_device()).value_or(Device::cpu) ==
             Device::cpu;
}

bool Destination::prepare_elementwise(const Dims& shape, DType dtype, const Dims& order) {
  int64_t size = 1;
  for (const int64_t length : shape)
    size = std::min(size * std::min(length, kPooledElements), kPooledElements);
  if (!out_.is_valid() && !gives_array_ && (size < kPooledElements || bits_of(dtype) == 4)) {
    out_ = new_numpy(dtype, shape, order.empty() ? Dims{} : dense_in_order(shape, order).strides);
    placement_.out = &out_array_.emplace(view_of(as_numpy(out_), dtype));
    placement_.out_is_fresh = true;
  }
  // An element here takes at most an eighth as long as one of a transform.
  return is_brief(size / 8);
}

nb::object Destination::finish(Array&& result) const {
  if (!out_.is_valid()) return gives_array_ ? nb::cast(std::move(result)) : to_numpy(result);
  if (stand_in_.is_valid()) assign(out_, stand_in_);
  if (out_array_ && !PyArray_Check(out_.ptr())) note_write(out_);
  return out_;
}

nb::object to_numpy(const Array& array) {
  if (!is_packed(array.dtype())) return share_with_numpy(array);
  const DType dtype = array.dtype() == DType::bit ? DType::bool_ : array.dtype();
  nb::object result = new_numpy(dtype, array.shape());
  const Array unpacked = view_of(as_numpy(result), dtype);
  without_gil([&] { convert_into(array, unpacked); });
  return result;
}

std::shared_ptr<void> keep_alive(nb::handle object) {
  return {object.inc_ref().ptr(), [](void* kept) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire acquire;
            Py_DECREF(static_cast<PyObject*>(kept));
          }};
}

bool is_aligned(const Array& array) {
  return reinterpret_cast<uintptr_t>(array.data()) % alignment_of(array.dtype()) == 0;
}

}  // namespace planish::bindings
