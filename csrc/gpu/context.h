// A driver, with the buffer pool and pipeline cache that every driver needs.
#pragma once

#include <atomic>
#include <forward_list>
#include <initializer_list>
#include <map>
#include <thread>
#include <type_traits>

#include "core/cache.h"
#include "core/fail.h"
#include "core/memory.h"
#include "drivers/driver.h"
#include "gpu/profile.h"
#include "planish/array.h"

namespace planish::gpu {

// A shader entry point, specialised and ready to dispatch.
struct Kernel {
  std::shared_ptr<Pipeline> pipeline;
  std::string entry;

  uint32_t max_threads() const { return pipeline->max_threads(); }
  size_t bytes() const;
};

// Binds the whole buffer under `array`. The shader adds array.offset(), from its argument struct.
inline Argument buffer_of(const Array& array) {
  return {static_cast<const Buffer*>(array.storage().base), {}};
}

template <class Struct>
  requires(std::is_trivially_copyable_v<Struct> && sizeof(Struct) <= kMaxInlineBytes)
Argument bytes_of(const Struct& value) {
  return {nullptr, std::as_bytes(std::span(&value, 1))};
}

class Context {
 public:
  // Starts the device on first use. Throws DeviceError if it is absent, or was started by the
  // process that this one was forked from.
  static Context& of(Device device);

  // Null unless this process has started the device.
  static Context* if_started(Device device);

  ~Context() = delete;

  Device device() const { return device_; }
  Driver& driver() const { return *driver_; }
  const Hardware& hardware() const { return hardware_; }
  Memory memory() const { return memory_; }

  // At first the stored profile, or else the untuned one. One that is replaced lives on.
  const GpuProfile& profile() const { return *profile_; }
  const GpuProfile& untuned_profile() const { return untuned_profile_; }
  void set_figures(const NamedValues& figures);
  std::string store_figures() const;  // returns the file's path

  // Dense, uninitialised and pooled. The buffer is whole 16-byte words long.
  Array empty(const Dims& shape, DType dtype);

  // A copy of a dense host array that starts on a byte.
  Array upload(const Array& host);

  // Of a dense array that starts on a byte.
  void download(const Array& array, std::span<std::byte> host);

  // From the cache, or built. If another thread is building it, this waits.
  std::shared_ptr<const Kernel> kernel(const KernelSpec& spec);

  // Those that have to be built are built in parallel.
  std::vector<std::shared_ptr<const Kernel>> kernels(std::span<const KernelSpec> specs);

  // Checks the launch against the pipeline's and Apple's limits, and queues it.
  void dispatch(const Kernel& kernel, const Geometry& geometry,
                std::span<const Argument> arguments);
  void dispatch(const Kernel& kernel, const Geometry& geometry,
                std::initializer_list<Argument> arguments) {
    dispatch(kernel, geometry, std::span(arguments));
  }

 private:
  explicit Context(Device device);

  Device device_;
  int generation_;
  std::unique_ptr<Driver> driver_;
  Hardware hardware_;
  GpuProfile untuned_profile_;
  std::forward_list<GpuProfile> tuned_profiles_;  // guarded by tables_mutex()
  std::atomic<const GpuProfile*> profile_ = &untuned_profile_;
  std::string profile_warning_;
  std::atomic<bool> owes_warning_ = false;
  Memory memory_;
  Pool& buffers_;
  Cache& kernels_;
  std::map<std::string, std::thread::id> builders_;  // by key; guarded by tables_mutex()
};

template <class Plan>
struct Planned {
  Plan plan;
  std::shared_ptr<const Kernel> kernel;
};

// Calls planner(max_threads), whose result has a KernelSpec named `spec`, with ever fewer threads
// until the pipeline allows as many as the plan uses.
template <class Planner>
auto plan_to_fit(Context& context, const Planner& planner) {
  for (uint32_t limit = kMaxThreadsPerGroup;;) {
    auto plan = planner(limit);
    if (plan.spec.threads > limit) {
      fail<DeviceError>(plan.spec.entry, "needs ", plan.spec.threads, " threads a group, but ",
                        context.device(), " allows it ", limit);
    }
    auto kernel = context.kernel(plan.spec);
    if (kernel->max_threads() >= plan.spec.threads) {
      return Planned<decltype(plan)>{std::move(plan), std::move(kernel)};
    }
    limit = kernel->max_threads();
  }
}

}  // namespace planish::gpu
