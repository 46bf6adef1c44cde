// The simulator as a driver. A dispatch runs at once, with its groups shared among the threads.
#include "drivers/driver.h"

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "core/fail.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "drivers/msl/launch.h"
#include "drivers/sim/checked_dispatch.h"
#include "drivers/sim/scheduler.h"

namespace planish::sim {
namespace {

// A rough cost of one simulated thread, which only has to tell tiny dispatches from the rest.
constexpr double kThreadNanoseconds = 200;

// An interrupt waits for a wave of groups to end, which takes at most the product of these.
constexpr std::chrono::milliseconds kBriefWave{20};
constexpr int kWaveGrowth = 16;

// A larger buffer may never be touched in whole, and should not be made to take up memory.
constexpr size_t kMostPoisonedBytes = size_t{16} << 20;

struct SimPipeline final : gpu::Pipeline {
  std::shared_ptr<const Module> module;
  std::vector<uint32_t> constants;
  uint32_t threads = 0;

  uint32_t max_threads() const override { return threads; }
};

class SimDriver final : public gpu::Driver {
 public:
  explicit SimDriver(bool is_host) : is_host_(is_host) {}

  std::string description() const override { return "simulator, with " + compiler_; }

  std::shared_ptr<gpu::Buffer> allocate(size_t bytes) override {
    void* memory = nullptr;
    if (posix_memalign(&memory, kHostAlignment, bytes) != 0) return nullptr;
    std::memset(memory, kPoison, std::min(bytes, kMostPoisonedBytes));
    return {new gpu::Buffer{memory, bytes}, [](const gpu::Buffer* buffer) {
              std::free(buffer->handle);
              delete buffer;
            }};
  }

  void upload(gpu::Buffer& buffer, size_t offset, std::span<const std::byte> source) override {
    std::memcpy(static_cast<std::byte*>(buffer.handle) + offset, source.data(), source.size());
  }

  void download(const gpu::Buffer& buffer, size_t offset,
                std::span<std::byte> destination) override {
    std::memcpy(destination.data(), static_cast<std::byte*>(buffer.handle) + offset,
                destination.size());
  }

  std::shared_ptr<gpu::Pipeline> build(const gpu::KernelSpec& spec) override {
    auto pipeline = std::make_shared<SimPipeline>();
    // The library's own shaders are checked only on request, as that is several times slower.
    const bool checks = !spec.source.empty() || host::environment("PLANISH_SIM_CHECK") == "1";
    pipeline->module = Module::of(spec, is_host_ ? Mode::host
                                        : checks ? Mode::checked
                                                 : Mode::plain);
    pipeline->constants = spec.constants;
    pipeline->threads = spec.threads;
    return pipeline;
  }

  void dispatch(const gpu::Pipeline& base, const gpu::Geometry& geometry,
                std::span<const gpu::Argument> arguments) override {
    const auto& pipeline = static_cast<const SimPipeline&>(base);
    const Module& module = *pipeline.module;
    const Launch launch{module, msl::shader_geometry(geometry), bind(module, arguments),
                        geometry.threadgroup_bytes};

    // The thread that has the module may be in an endless loop.
    std::unique_lock lock(module.in_use, std::try_to_lock);
    if (!lock) wait_until([&] { return lock.try_lock(); });
    std::optional<Traps> traps;
    if (module.is_instrumented()) traps.emplace();
    if (launch.observer != nullptr && !module.warning.empty())
      launch.observer->warnings.push_back(module.warning);
    module.configure(&Scheduler::kRuntime, pipeline.constants.data(), pipeline.constants.size());
    if (module.mode == Mode::checked) return run_checked(launch, arguments);
    run_unchecked(launch);
  }

 private:
  // A kernel may cost anything, so groups run in waves, which grow for as long as they are brief.
  static void run_unchecked(const Launch& launch) {
    const double nanoseconds_each = launch.threads_in_group() * kThreadNanoseconds;
    int64_t wave = available_threads();
    for (int64_t first = 0; first < launch.groups();) {
      check_interrupt();
      const auto start = std::chrono::steady_clock::now();
      const int64_t count = std::min(wave, launch.groups() - first);
      parallel_for(count, nanoseconds_each, [&](int64_t begin, int64_t end) {
        Scheduler scheduler(launch);
        for (int64_t group = begin; group < end; ++group) scheduler.run_group(first + group);
      });
      first += count;
      if (std::chrono::steady_clock::now() - start < kBriefWave) wave *= kWaveGrowth;
    }
  }

  static std::vector<void*> bind(const Module& module, std::span<const gpu::Argument> arguments) {
    const std::vector<msl::Parameter>& parameters = module.entry.parameters;
    std::vector<void*> addresses(parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].kind != msl::Parameter::Kind::buffer) continue;
      const auto& [buffer, bytes, view] = msl::argument_for(module.entry, parameters[i], arguments);
      addresses[i] = buffer != nullptr ? buffer->handle : const_cast<std::byte*>(bytes.data());
      if (buffer == nullptr && bytes.size() < module.element_bytes[i]) {
        fail<KernelError>(module.entry.name, "'", parameters[i].name, "' takes ",
                          module.element_bytes[i], " bytes, but was given ", bytes.size());
      }
    }
    return addresses;
  }

  bool is_host_;
  std::string compiler_ = compiler_version();
};

}  // namespace
}  // namespace planish::sim

std::unique_ptr<planish::gpu::Driver> planish::gpu::open_sim() {
  return std::make_unique<sim::SimDriver>(false);
}

std::unique_ptr<planish::gpu::Driver> planish::gpu::open_host() {
  return std::make_unique<sim::SimDriver>(true);
}
