// Which devices there are, and which one a call runs on.
#include "ops/device_choice.h"

#include <atomic>
#include <thread>

#include "core/fork.h"
#include "gpu/context.h"
#include "ops/self_test.h"

namespace planish {
namespace {

constexpr Device kGpus[] = {Device::metal, Device::cuda, Device::sim};

const int cores = std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);

std::atomic<std::optional<Device>> chosen_default;

// Naming an absent device says why it is.
bool is_present(Device device) {
  try {
    gpu::Context::of(device);
    return true;
  } catch (const DeviceError&) {
    return false;
  }
}

bool metal_is_lost() {
  try {
    gpu::Context::of(Device::metal).driver().wait();
    return false;
  } catch (const DeviceError&) {
    return true;
  }
}

// A stored profile is read when its device starts, which is not worth doing just to ask.
gpu::Crossover metal_crossover() {
  const gpu::Context* context = gpu::Context::if_started(Device::metal);
  return context != nullptr ? context->profile().crossover : gpu::Crossover{};
}

Device automatic_device(const Workload& workload) {
  const bool moves = may_be_moved(workload) &&
                     gpu_clearly_wins(workload, cores, metal_crossover()) &&
                     metal_is_trusted_with(workload.families | kElementFamily);
  return moves ? Device::metal : Device::cpu;
}

}  // namespace

bool gpu_clearly_wins(const Workload& work, int cores, const gpu::Crossover& gpu) {
  constexpr double kMargin = 1.5;
  const double on_cpu = work.cpu_nanoseconds / 1000 / cores;
  return on_cpu >=
         kMargin * (gpu.round_trip + work.bytes / gpu.mapped_bytes + on_cpu / gpu.times_all_cores);
}

Device choose_device(std::string_view operation, Device home, std::optional<Device> named,
                     const Workload& workload) {
  if (named && *named != Device::cpu) {
    if (workload.double_precision) {
      fail<DeviceError>(operation, "float64 runs only on 'cpu', but device is '", *named,
                        "'; convert the data to float32 first");
    }
    gpu::Context::of(*named);
  }
  if (named) return *named;
  if (workload.double_precision) return Device::cpu;
  if (home != Device::cpu) return home;
  if (const std::optional<Device> chosen = default_device()) return *chosen;
  return automatic_device(workload);
}

bool may_be_moved(const Workload& workload) {
  constexpr double kShortestMovedNanoseconds = 250'000;  // which spares small calls the question
  return workload.cpu_nanoseconds >= kShortestMovedNanoseconds && gpu::has_metal_driver() &&
         fork_generation() == 0;
}

bool was_moved(Device device, Device home, std::optional<Device> named) {
  return device != Device::cpu && home == Device::cpu && !named && !default_device();
}

bool falls_back(const Error& error, const Workload& workload) {
  if (dynamic_cast<const KernelError*>(&error) != nullptr) {
    distrust_metal(workload.families, error.what());
    return true;
  }
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) {
    if (metal_is_lost()) distrust_metal(kEveryFamily, error.what());
    return true;
  }
  return dynamic_cast<const MemoryError*>(&error) != nullptr;
}

Device device_for_shaders() {
  if (const std::optional<Device> chosen = default_device()) return *chosen;
  for (const Device device : {Device::metal, Device::cuda}) {
    if (is_present(device)) return device;
  }
  return Device::sim;
}

std::vector<Device> devices() {
  std::vector<Device> present = {Device::cpu};
  for (const Device device : kGpus) {
    if (is_present(device)) present.push_back(device);
  }
  return present;
}

std::optional<Device> default_device() { return chosen_default; }

void set_default_device(std::optional<Device> device) {
  if (device && *device != Device::cpu) gpu::Context::of(*device);
  chosen_default = device;
}

void synchronize() {
  for (const Device device : kGpus) {
    if (const gpu::Context* context = gpu::Context::if_started(device)) context->driver().wait();
  }
}

}  // namespace planish
