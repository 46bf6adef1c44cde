#include "planish/cuda.h"

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "gpu/stream_scope.h"
#include "ops/cuda_stream.h"

namespace planish::cuda {
namespace {

// Shaders count on a buffer's start being aligned for their widest loads.
constexpr uintptr_t kBufferAlignment = 256;

using gpu::Stream;

void wait_for_ours(gpu::Driver& driver) { driver.wait(); }

template <Stream First, Stream Second>
void order(gpu::Driver& driver) {
  driver.hold(Second, *driver.record(First));
}

// Keeps `owner` until `protect` has been called. A lost GPU has no work to protect.
std::shared_ptr<void> release_after(void (*protect)(gpu::Driver&), std::shared_ptr<void> owner) {
  void* pointer = owner.get();
  return {
      pointer, [protect, owner = std::move(owner)](void* /*pointer*/) {
        const Uninterruptible in_a_destructor;
        try {
          if (const gpu::Context* context = gpu::Context::if_started(Device::cuda))
            protect(context->driver());
        } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call reports it
        }
      }};
}

void check_is_on_cuda(std::string_view function, const Array& array) {
  if (array.device() != Device::cuda)
    fail<DeviceError>(function, "array is on '", array.device(), "', not on 'cuda'");
}

Stream stream_of(void* handle) { return static_cast<Stream>(reinterpret_cast<intptr_t>(handle)); }

}  // namespace

Array wrap(void* address, DType dtype, const Dims& shape, const Dims& strides,
           std::shared_ptr<void> owner, Release release) {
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
  const auto protect =
      release == Release::at_once ? order<Stream::ours, Stream::every> : wait_for_ours;
  return {{.device = Device::cuda,
           .base = &kept->first,
           .owner = release == Release::in_order ? kept : release_after(protect, kept),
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
  storage.owner = release_after(order<Stream::every, Stream::ours>, std::move(storage.owner));
  return {std::move(storage), array.dtype(), array.layout()};
}

Array lend_to_stream(const Array& array, void* stream) {
  check_is_on_cuda("cuda::lend_to_stream", array);
  gpu::Driver& driver = gpu::Context::of(Device::cuda).driver();
  driver.hold(stream_of(stream), *driver.record(Stream::ours));
  return lend_to_other_streams(array, false);
}

std::shared_ptr<void> work_on_stream(void* stream, gpu::StreamScope::Allocate allocate) {
  return std::make_shared<gpu::StreamScope>(gpu::Context::of(Device::cuda), stream_of(stream),
                                            std::move(allocate));
}

}  // namespace planish::cuda
