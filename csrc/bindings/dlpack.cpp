#include "bindings/dlpack.h"

#include "bindings/boundary.h"
#include "bindings/dlpack_abi.h"
#include "core/fail.h"
#include "planish/conversion.h"
#include "planish/cuda.h"

namespace planish::bindings {
namespace {

using namespace dlpack;

TypeCode code_of(DType dtype) {
  switch (dtype) {
    case DType::bfloat16: return kBFloat;
    case DType::float8_e4m3fn: return kFloat8E4M3Fn;
    case DType::float8_e5m2: return kFloat8E5M2;
    case DType::float8_e8m0fnu: return kFloat8E8M0Fnu;
    case DType::float4_e2m1fn: return kFloat4E2M1Fn;
    default: break;
  }
  switch (kind_of(dtype)) {
    case DTypeKind::signed_integer: return kInt;
    case DTypeKind::unsigned_integer: return kUInt;
    case DTypeKind::complex: return kComplex;
    case DTypeKind::boolean: return kBool;
    default: return kFloat;
  }
}

// torch has 4-bit floats as two lanes of one byte.
bool is_byte_of_lanes(const Tensor& tensor) {
  return tensor.lanes > 1 && tensor.bits * tensor.lanes == 8;
}

DType dtype_of(const Name& name, const Tensor& tensor, uint64_t flags) {
  const bool is_plain =
      (tensor.lanes == 1 || is_byte_of_lanes(tensor)) && (flags & kPadsToBytes) == 0;
  for (int index = 0; is_plain && index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (code_of(dtype) == tensor.code && bits_of(dtype) == tensor.bits) return dtype;
  }
  fail<TypeError>(name.function, name.argument, " has the unsupported DLPack dtype of code ",
                  tensor.code, " with ", tensor.lanes, " lanes of ", tensor.bits, " bits");
}

bool is_host(int64_t device_type) { return device_type == kCpu || device_type == kCudaHost; }
bool is_cuda(int64_t device_type) { return device_type == kCuda || device_type == kCudaManaged; }

// A tensor that we have taken from its capsule.
struct Import {
  Tensor tensor;
  uint64_t flags;
  std::shared_ptr<void> owner;

  std::byte* data() const { return static_cast<std::byte*>(tensor.data) + tensor.byte_offset; }
};

Array view_of(const Name& name, const Import& imported) {
  const auto& [tensor, flags, owner] = imported;
  const DType dtype = dtype_of(name, tensor, flags);
  const DType stored = is_byte_of_lanes(tensor) ? DType::uint8 : dtype;
  const Dims shape(std::span(tensor.shape, tensor.rank));
  const Dims strides(std::span(tensor.strides, tensor.strides != nullptr ? tensor.rank : 0));

  const bool is_on_host = is_host(tensor.device_type);
  if (!is_on_host && tensor.device_id != 0) {
    fail<DeviceError>(name.function, name.argument, " is on CUDA device ", tensor.device_id,
                      ", but planish uses only device 0");
  }
  // The host may read managed memory, and no stream holds that back.
  const auto release =
      tensor.device_type == kCuda ? cuda::Release::at_once : cuda::Release::when_idle;
  const Array array = is_on_host
                          ? Array::wrap(imported.data(), stored, shape, strides, owner)
                          : cuda::wrap(imported.data(), stored, shape, strides, owner, release);
  Storage storage = array.storage();
  storage.writable = (flags & kReadOnly) == 0;
  return Array(std::move(storage), stored, array.layout()).view(dtype);
}

template <class Managed>
std::optional<Import> consume(const Name& name, nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  if (managed == nullptr) throw nb::python_error();
  uint64_t flags = 0;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1)
      fail<TypeError>(name.function, name.argument, " uses DLPack ", managed->major, ", not 1");
    flags = managed->flags;
  }
  const Tensor& tensor = managed->tensor;
  if (!is_host(tensor.device_type) && !is_cuda(tensor.device_type)) return std::nullopt;
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  const auto release = [](Managed* done) {
    if (done->deleter != nullptr && nb::is_alive()) done->deleter(done);
  };
  return Import{tensor, flags, std::shared_ptr<Managed>(managed, release)};
}

enum class Access : uint8_t { read, write };

nb::object ask_for_capsule(nb::handle value, int64_t device_type, Access access) {
  nb::dict old_options;
  if (is_cuda(device_type)) old_options["stream"] = kLegacyDefaultStream;
  nb::dict options;
  options.update(old_options);
  options["max_version"] = nb::make_tuple(1, 1);
  if (!is_cuda(device_type) && !is_host(device_type))
    options["dl_device"] = nb::make_tuple(int{kCpu}, 0);
  if (access == Access::write) options["copy"] = false;
  try {
    return value.attr("__dlpack__")(**options);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;  // how a producer from before DLPack 1 answers
  }
  return value.attr("__dlpack__")(**old_options);
}

std::optional<Import> import_tensor(const Name& name, nb::handle value, Access access) {
  if (!nb::hasattr(value, "__dlpack__") || !nb::hasattr(value, "__dlpack_device__"))
    return std::nullopt;
  // torch would export such a view without its sign.
  if (nb::hasattr(value, "is_neg") && value.attr("is_neg")().is(Py_True)) {
    fail<TypeError>(name.function, name.argument, " is a lazily negated tensor; use resolve_neg()");
  }
  const int64_t device_type = to_integer(name, value.attr("__dlpack_device__")()[0]);
  nb::object capsule;
  try {
    capsule = ask_for_capsule(value, device_type, access);
  } catch (nb::python_error& error) {
    // numpy may yet read what DLPack will not bring to the host.
    const bool is_elsewhere = !is_host(device_type) && !is_cuda(device_type);
    if (is_elsewhere && access == Access::read && error.matches(PyExc_Exception))
      return std::nullopt;
    throw;
  }
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName) != 0)
    return consume<Versioned>(name, capsule);
  return consume<Unversioned>(name, capsule);
}

// None unless the program has imported it.
nb::object loaded_torch() {
  PyObject* torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  return torch != nullptr ? nb::borrow(torch) : nb::none();
}

// Not every producer heeds `copy` or sets the flag. But two copies cannot share an address. torch
// does both, and takes 13 us for each export from a GPU.
bool is_copy(const Name& name, nb::handle value, const Import& first) {
  if ((first.flags & kIsCopy) != 0) return true;
  const nb::object torch = loaded_torch();
  if (!torch.is_none() && value.type().is(torch.attr("Tensor"))) return false;
  const std::optional<Import> second = import_tensor(name, value, Access::write);
  return !second || second->data() != first.data();
}

DeviceType device_type_of(Device device) {
  if (device == Device::cpu) return kCpu;
  if (device == Device::cuda) return kCuda;
  return device == Device::metal ? kMetal : kOtherDevice;
}

template <class Managed>
struct Export {
  Managed managed;
  Array array;
  Layout layout;
};

template <class Managed>
nb::object make_capsule(const Array& array, uint64_t flags) {
  auto exported = std::make_unique<Export<Managed>>(Export<Managed>{{}, array, array.layout()});
  Managed& managed = exported->managed;
  managed.tensor = {array.device() == Device::cpu ? array.data() : cuda::address_of(array),
                    device_type_of(array.device()),
                    0,
                    array.rank(),
                    code_of(array.dtype()),
                    static_cast<uint8_t>(bits_of(array.dtype())),
                    1,
                    exported->layout.shape.begin(),
                    exported->layout.strides.begin(),
                    0};
  managed.context = exported.get();
  managed.deleter = [](Managed* done) { delete static_cast<Export<Managed>*>(done->context); };
  if constexpr (std::is_same_v<Managed, Versioned>) managed.flags = flags;

  PyObject* capsule = PyCapsule_New(&managed, Managed::kName, [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, Managed::kName) == 0) return;  // a consumer has taken it
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(dying, Managed::kName));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  static_cast<void>(exported.release());  // NOLINT(bugprone-unused-return-value): now the deleter's
  return nb::steal(capsule);
}

[[noreturn]] void refuse(const std::string& reason) {
  throw nb::buffer_error(("Array.__dlpack__: " + reason).c_str());
}

Device export_device(const Array& array, nb::handle dl_device) {
  Device device = array.device();
  if (!dl_device.is_none()) {
    const Dims wanted = to_dims({"Array.__dlpack__", "dl_device"}, dl_device);
    if (wanted == Dims{kCpu, 0}) device = Device::cpu;
    if (wanted != Dims{device_type_of(device), 0})
      refuse(concatenate("cannot move to dl_device ", wanted));
  }
  if (device != Device::cpu && device != Device::cuda) {
    refuse(concatenate("memory on '", device, "' cannot be shared; use to('cpu') first"));
  }
  return device;
}

}  // namespace

std::optional<Array> import_dlpack(const Name& name, nb::handle value) {
  const std::optional<Import> tensor = import_tensor(name, value, Access::read);
  return tensor ? std::optional(view_of(name, *tensor)) : std::nullopt;
}

std::optional<Array> import_dlpack_to_write(const Name& name, nb::handle value) {
  const std::optional<Import> tensor = import_tensor(name, value, Access::write);
  if (!tensor) return std::nullopt;
  Array view = view_of(name, *tensor);
  if (view.size() > 0 && is_copy(name, value, *tensor)) {
    fail<ValueError>(name.function, name.argument,
                     " exports a copy of its memory through DLPack, so a result would be lost");
  }
  return view;
}

void note_write(nb::handle tensor) {
  const nb::object torch = loaded_torch();
  if (!torch.is_none() && nb::isinstance(tensor, torch.attr("Tensor")))
    torch.attr("autograd").attr("graph").attr("increment_version")(tensor);
}

nb::object export_dlpack(const Array& array, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy) {
  const Device device = export_device(array, dl_device);
  const bool is_versioned = !max_version.is_none() &&
                            to_dims({"Array.__dlpack__", "max_version"}, max_version[0])[0] >= 1;
  const int64_t their_stream =
      to_optional_integer({"Array.__dlpack__", "stream"}, stream).value_or(kLegacyDefaultStream);
  if (their_stream < kDoNotSynchronize) refuse(concatenate("there is no stream ", their_stream));

  const bool is_inexpressible =
      array.offset() * bits_of(array.dtype()) % 8 != 0 || (!is_versioned && !array.writable());
  // torch aborts the process on a negative stride. Unlike numpy, it leaves `copy` out.
  const bool is_unsafe =
      copy.is(Py_Ellipsis) &&
      std::ranges::any_of(array.strides(), [](int64_t stride) { return stride < 0; });
  const bool is_open = copy.is_none() || copy.is(Py_Ellipsis);
  const bool wants_copy = !is_open && to_bool({"Array.__dlpack__", "copy"}, copy);
  const bool copies = wants_copy || device != array.device() || is_inexpressible || is_unsafe;
  if (copies && !is_open && !wants_copy) {
    refuse(
        "copy is False, but the array is on another device, starts inside a byte, or is read-only");
  }
  const Array shared = without_gil([&] {
    Array source =
        copies ? planish::copy(array, {.device = array.device(), .result_device = device}) : array;
    if (device != Device::cuda || their_stream == kLegacyDefaultStream) return source;
    if (their_stream == kDoNotSynchronize) return cuda::lend_to_other_streams(source, false);
    return cuda::lend_to_stream(source, reinterpret_cast<void*>(their_stream));
  });
  const uint64_t flags = (shared.writable() ? 0 : kReadOnly) | (copies ? kIsCopy : 0);
  return is_versioned ? make_capsule<Versioned>(shared, flags)
                      : make_capsule<Unversioned>(shared, flags);
}

nb::tuple dlpack_device_of(const Array& array) {
  return nb::make_tuple(int{device_type_of(array.device())}, 0);
}

}  // namespace planish::bindings
