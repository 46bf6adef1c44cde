#include "planish/cuda.h"

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "gpu/context.h"

namespace planish::cuda {
namespace {

// Shaders count on a buffer's start being aligned for their widest loads.
constexpr uintptr_t kBufferAlignment = 256;

// Keeps `owner` until `wait` has been called on the driver. A lost GPU has no work to wait for.
std::shared_ptr<void> release_after(void (gpu::Driver::*wait)(), std::shared_ptr<void> owner) {
  void* pointer = owner.get();
  return {
      pointer, [wait, owner = std::move(owner)](void* /*pointer*/) {
        const Uninterruptible in_a_destructor;
        try {
          if (const gpu::Context* context = gpu::Context::if_started(Device::cuda))
            (context->driver().*wait)();
        } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call reports it
        }
      }};
}

void check_is_on_cuda(std::string_view function, const Array& array) {
  if (array.device() != Device::cuda)
    fail<DeviceError>(function, "array is on '", array.device(), "', not on 'cuda'");
}

}  // namespace

Array wrap(void* address, DType dtype, const Dims& shape, const Dims& strides,
           std::shared_ptr<void> owner) {
  gpu::Context::of(Device::cuda);
  if (is_double_precision(dtype)) {
    fail<DeviceError>("planish", dtype,
                      " lives only on 'cpu'; convert the data to float32, or move it there");
  }
  Layout layout = Array::wrap(address, dtype, shape, strides).layout();
  const int bits = bits_of(dtype);
  const auto first = reinterpret_cast<uintptr_t>(address);
  if (first % 16 * 8 % bits != 0)
    fail<ValueError>("planish", "the CUDA address ", first, " is not aligned for ", dtype);
  const uintptr_t start = (first + (layout.extent().first * bits >> 3)) & -kBufferAlignment;
  layout.offset = static_cast<int64_t>(first - start) * 8 / bits;

  const auto bytes = static_cast<size_t>(round_up(layout.extent().last * bits, 128) / 8);
  const auto kept = std::make_shared<std::pair<gpu::Buffer, std::shared_ptr<void>>>(
      gpu::Buffer{reinterpret_cast<void*>(start), bytes}, std::move(owner));
  return {{.device = Device::cuda,
           .base = &kept->first,
           .owner = release_after(&gpu::Driver::wait, kept),
           .cuda_address = start},
          dtype,
          layout};
}

void* address_of(const Array& array) {
  check_is_on_cuda("cuda::address_of", array);
  return reinterpret_cast<void*>(array.storage().cuda_address +
                                 (array.offset() * bits_of(array.dtype()) >> 3));
}

Array lend_to_other_streams(const Array& array, bool wait) {
  check_is_on_cuda("cuda::lend_to_other_streams", array);
  if (wait) gpu::Context::of(Device::cuda).driver().wait();
  Storage storage = array.storage();
  storage.owner = release_after(&gpu::Driver::wait_for_other_libraries, std::move(storage.owner));
  return {std::move(storage), array.dtype(), array.layout()};
}

}  // namespace planish::cuda
