// Which devices there are, and which one a call runs on.
#include "ops/device_choice.h"

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "core/fork.h"
#include "core/warn.h"
#include "gpu/context.h"
#include "ops/known_answers.h"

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

// Finds out once, on a thread of its own so as to stay out of the caller's trace.
bool metal_is_trusted() {
  static std::once_flag tested;
  static bool trusted = false;
  std::optional<std::string> fault;
  std::call_once(tested, [&] {
    if (!is_present(Device::metal)) return;
    fault = std::async(std::launch::async, known_answer_fault, Device::metal).get();
    trusted = !fault;
  });
  if (fault) {
    warn(
        "planish: device 'metal' failed its self-test (" + *fault +
        "), so work will not be moved to it. Please report what 'python -m planish check' prints.");
  }
  return trusted;
}

Device automatic_device(const Workload& workload) {
  const bool wins = metal_clearly_wins(workload, get_num_threads(), cores);
  return wins && fork_generation() == 0 && metal_is_trusted() ? Device::metal : Device::cpu;
}

}  // namespace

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
