#include "drivers/cuda/gpu.h"

#include <array>

#include "core/fail.h"

namespace planish::cuda {
namespace {

const Api& loaded_api() {
  try {
    static const Api& api = *new Api;  // never unloaded: the driver has threads of its own
    return api;
  } catch (const DeviceError& error) {
    fail<DeviceError>("planish", "device 'cuda' needs NVIDIA's driver (", error.what(), ")");
  }
}

}  // namespace

Gpu::Gpu() : api(loaded_api()) {
  check(api.init(0), "starting");
  check(api.get_device(&device_, 0), "starting");
}

void Gpu::start() { check(api.retain_primary_context(&context_, device_), "starting"); }

std::string Gpu::name() const {
  std::array<char, 256> name{};
  check(api.device_name(name.data(), name.size(), device_), "naming the GPU");
  return name.data();
}

int Gpu::driver_major() const {
  int version = 0;
  check(api.driver_version(&version), "starting");
  return version / 1000;
}

int Gpu::architecture() const {
  return static_cast<int>(10 * attribute(kDeviceCapabilityMajor) +
                          attribute(kDeviceCapabilityMinor));
}

uint32_t Gpu::attribute(int which) const {
  int value = 0;
  check(api.device_attribute(&value, which, device_), "starting");
  return value;
}

void Gpu::check(Status status, std::string_view doing) const {
  if (status == kSuccess) return;
  const char* reason = nullptr;
  api.error_string(status, &reason);
  fail<DeviceError>("planish", "device 'cuda', ", doing, ": ",
                    reason != nullptr ? reason : "unknown error", " (CUDA error ", status, ")");
}

Gpu::Current::Current(const Gpu& gpu) : api_(gpu.api) {
  gpu.check(api_.push_context(gpu.context_), "using the GPU");
}

Gpu::Current::~Current() {
  Context ours = nullptr;
  api_.pop_context(&ours);
}

Event::Event(const Gpu& gpu) : gpu_(gpu) {
  const Gpu::Current current(gpu_);
  gpu_.check(gpu_.api.create_event(&handle_, kEventWithoutTiming), "waiting");
}

Event::Event(const Gpu& gpu, gpu::Stream stream) : Event(gpu) { record(stream); }

Event::~Event() {
  gpu_.release([this] { gpu_.api.destroy_event(handle_); });
}

void Event::record(gpu::Stream stream) {
  const Gpu::Current current(gpu_);
  const Api& api = gpu_.api;
  if (stream == gpu::Stream::every) {
    if (api.record_in_context && api.record_in_context(gpu_.context_, handle_) == kSuccess) return;
    gpu_.check(api.synchronize_context(), "waiting");
    stream = gpu::Stream::ours;
  }
  gpu_.check(api.record_event(handle_, handle_of(stream)), "waiting");
}

void Event::hold(gpu::Stream stream) const {
  const Gpu::Current current(gpu_);
  const Api& api = gpu_.api;
  if (stream != gpu::Stream::every) {
    gpu_.check(api.hold_stream(handle_of(stream), handle_, 0), "ordering streams");
  } else if (!api.hold_context || api.hold_context(gpu_.context_, handle_) != kSuccess) {
    wait();
  }
}

bool Event::is_reached() const {
  const Gpu::Current current(gpu_);
  const Status status = gpu_.api.query_event(handle_);
  if (status != kNotReady) gpu_.check(status, "waiting");
  return status == kSuccess;
}

}  // namespace planish::cuda
