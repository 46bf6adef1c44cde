#include "drivers/cuda/gpu.h"

#include <array>

#include "core/fail.h"
#include "core/interrupt.h"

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
  int major = 0;
  int minor = 0;
  check(api.device_attribute(&major, kDeviceCapabilityMajor, device_), "starting");
  check(api.device_attribute(&minor, kDeviceCapabilityMinor, device_), "starting");
  return 10 * major + minor;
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

Marker::Marker(const Gpu& gpu) : gpu_(gpu) {
  gpu.check(gpu.api.create_event(&event_, kEventWithoutTiming), "waiting");
}

Marker::~Marker() { gpu_.api.destroy_event(event_); }

void Marker::move_to_end() { gpu_.check(gpu_.api.record_event(event_, nullptr), "waiting"); }

void Marker::wait() const {
  Status status = kSuccess;
  wait_until([&] {
    status = gpu_.api.query_event(event_);
    return status != kNotReady;
  });
  gpu_.check(status, "waiting");
}

void wait_for_queue(const Gpu& gpu) {
  const Gpu::Current current(gpu);
  Marker end(gpu);
  end.move_to_end();
  end.wait();
}

}  // namespace planish::cuda
