// Apple's GPUs. Every buffer is in memory that the CPU shares.
#include "drivers/driver.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <vector>

#include "core/arithmetic.h"
#include "drivers/metal/pipeline.h"
#include "drivers/metal/queue.h"
#include "drivers/msl/launch.h"

namespace planish::metal {
namespace {

constexpr int64_t kThreadgroupMemoryUnit = 16;

struct Buffer : gpu::Buffer {
  std::shared_ptr<MTL::Buffer> object;
  std::byte* contents = nullptr;
  mutable Queue::Serial last_use = 0;
  bool is_wrapped = false;
};

MTL::Size to_size(const gpu::Size3& size) { return {size.x, size.y, size.z}; }

// Either way of asking can come back empty, as in a session with no window server.
NS::SharedPtr<MTL::Device> find_device() {
  if (auto device = NS::TransferPtr(MTL::CreateSystemDefaultDevice())) return device;
  const auto all = NS::TransferPtr(MTL::CopyAllDevices());
  if (!all || all->count() == 0) fail<DeviceError>("planish", "device 'metal' found no GPU");
  return NS::RetainPtr(all->object<MTL::Device>(0));
}

// Metal does not count cores. This is the fewest that a chip of that name comes with, in any
// generation; 0 leaves it to the profile.
uint32_t cores_by_name(std::string_view name) {
  if (name.ends_with(" Ultra")) return 48;
  if (name.ends_with(" Max")) return 24;
  return name.ends_with(" Pro") ? 14 : 0;
}

class MetalDriver final : public gpu::Driver {
 public:
  std::string description() const override {
    const AutoreleasePool pool;
    return device_->name()->utf8String();
  }

  gpu::Hardware hardware() const override {
    const AutoreleasePool pool;
    return {.cores = cores_by_name(description()),
            .wraps_host_memory = true,
            .machine = device_->supportsFamily(MTL::GPUFamilyApple9) ? "m3" : "m1"};
  }

  std::shared_ptr<gpu::Buffer> allocate(size_t bytes) override {
    const AutoreleasePool pool;
    if (bytes > device_->maxBufferLength()) return nullptr;
    return adopt(device_->newBuffer(bytes, MTL::ResourceStorageModeShared), bytes);
  }

  std::shared_ptr<gpu::Buffer> wrap(std::span<std::byte> pages) override {
    const AutoreleasePool pool;
    const std::scoped_lock lock(mutex_);
    std::erase_if(wrapped_, [](const Wrapped& other) { return other.buffer.expired(); });
    const auto overlaps = [&](const Wrapped& other) {
      return other.pages.data() < pages.data() + pages.size() &&
             pages.data() < other.pages.data() + other.pages.size();
    };
    if (pages.size() > device_->maxBufferLength() || std::ranges::any_of(wrapped_, overlaps))
      return nullptr;
    auto buffer = adopt(
        device_->newBuffer(pages.data(), pages.size(), MTL::ResourceStorageModeShared, nullptr),
        pages.size());
    if (buffer) buffer->is_wrapped = true;
    wrapped_.push_back({pages, buffer});
    return buffer;
  }

  void upload(gpu::Buffer& buffer, size_t offset, std::span<const std::byte> source) override {
    const bool covers_all = offset == 0 && source.size() + gpu::kWordBytes > buffer.used;
    if (covers_all) replace_if_in_use(static_cast<Buffer&>(buffer));
    std::memcpy(idle_contents(buffer) + offset, source.data(), source.size());
  }

  void download(const gpu::Buffer& buffer, size_t offset,
                std::span<std::byte> destination) override {
    std::memcpy(destination.data(), idle_contents(buffer) + offset, destination.size());
  }

  std::shared_ptr<gpu::Pipeline> build(const gpu::KernelSpec& spec) override {
    const AutoreleasePool pool;
    return std::make_shared<Pipeline>(build_pipeline(device_.get(), spec));
  }

  void dispatch(const gpu::Pipeline& base, const gpu::Geometry& geometry,
                std::span<const gpu::Argument> arguments) override {
    const auto& pipeline = static_cast<const Pipeline&>(base);
    const AutoreleasePool pool;
    const std::scoped_lock lock(mutex_);
    MTL::ComputeCommandEncoder* encoder = queue_.encoder();
    encoder->setComputePipelineState(pipeline.state.get());
    bind(encoder, pipeline, geometry, arguments);
    const auto& [groups, threads, threadgroup_bytes, grid] = geometry;
    if (grid) {
      encoder->dispatchThreads(to_size(*grid), to_size(threads));
    } else {
      encoder->dispatchThreadgroups(to_size(groups), to_size(threads));
    }
    queue_.dispatched(uint64_t{groups.x} * groups.y * groups.z * threads.x * threads.y * threads.z);
  }

  // No other library shares our memory, so ours is the only stream that matters.
  std::unique_ptr<gpu::Event> record(gpu::Stream /*stream*/) override {
    const std::scoped_lock lock(mutex_);
    return std::make_unique<Event>(*this, queue_.open_serial());
  }

 private:
  // The end of a command buffer.
  class Event final : public gpu::Event {
   public:
    Event(MetalDriver& driver, Queue::Serial serial) : driver_(driver), serial_(serial) {}

    bool is_reached() const override {
      const AutoreleasePool pool;
      const std::scoped_lock lock(driver_.mutex_);
      return driver_.queue_.has_finished(serial_);
    }

   private:
    MetalDriver& driver_;
    Queue::Serial serial_;
  };

  struct Wrapped {
    std::span<std::byte> pages;
    std::weak_ptr<gpu::Buffer> buffer;
  };

  static std::shared_ptr<Buffer> adopt(MTL::Buffer* object, size_t bytes) {
    if (object == nullptr) return nullptr;
    auto* contents = static_cast<std::byte*>(object->contents());
    return std::make_shared<Buffer>(Buffer{{object, bytes}, share(object), contents});
  }

  // A pooled buffer has often just been bound by the call before. New memory spares the wait for
  // that call, whose command buffer keeps the old.
  void replace_if_in_use(Buffer& buffer) {
    const AutoreleasePool pool;
    const std::scoped_lock lock(mutex_);
    if (buffer.is_wrapped || !queue_.is_pending(buffer.last_use)) return;
    const auto fresh = std::static_pointer_cast<Buffer>(allocate(buffer.bytes));
    if (!fresh) return;
    fresh->used = buffer.used;
    buffer = *fresh;
  }

  std::byte* idle_contents(const gpu::Buffer& base) {
    const auto& buffer = static_cast<const Buffer&>(base);
    std::unique_lock lock(mutex_);
    const Event last_use(*this, buffer.last_use);
    lock.unlock();
    last_use.wait();
    return buffer.contents;
  }

  void bind(MTL::ComputeCommandEncoder* encoder, const Pipeline& pipeline,
            const gpu::Geometry& geometry, std::span<const gpu::Argument> arguments) const {
    size_t dynamic_bytes = 0;
    for (const msl::Parameter& parameter : pipeline.entry.parameters) {
      if (parameter.kind == msl::Parameter::Kind::threadgroup) {
        dynamic_bytes = round_up(std::max(geometry.threadgroup_bytes, 1u), kThreadgroupMemoryUnit);
      } else if (parameter.kind == msl::Parameter::Kind::buffer) {
        const auto& [buffer, bytes, view] = msl::argument_for(pipeline.entry, parameter, arguments);
        if (buffer == nullptr) {
          encoder->setBytes(bytes.data(), bytes.size(), parameter.index);
        } else {
          const auto& ours = static_cast<const Buffer&>(*buffer);
          encoder->setBuffer(ours.object.get(), 0, parameter.index);
          ours.last_use = queue_.open_serial();
        }
      }
    }
    msl::check_threadgroup_bytes(pipeline.entry, pipeline.static_bytes + dynamic_bytes);
    if (dynamic_bytes > 0) encoder->setThreadgroupMemoryLength(dynamic_bytes, 0);
  }

  NS::SharedPtr<MTL::Device> device_ = find_device();
  std::mutex mutex_;  // guards what follows, and each buffer's last_use
  Queue queue_{device_.get()};
  std::vector<Wrapped> wrapped_;
};

}  // namespace
}  // namespace planish::metal

std::unique_ptr<planish::gpu::Driver> planish::gpu::open_metal() {
  const metal::AutoreleasePool pool;
  return std::make_unique<metal::MetalDriver>();
}
