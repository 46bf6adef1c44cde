#include "gpu/context.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <future>

#include "core/arithmetic.h"
#include "core/fork.h"
#include "core/never_destroyed.h"
#include "core/profile_file.h"
#include "core/trace.h"
#include "core/warn.h"
#include "gpu/stream_scope.h"
#include "planish/runtime.h"

namespace planish::gpu {
namespace {

// A pool in the host's memory counts against the host's 256 MB, and gives way if it is the fullest.
size_t pool_capacity(Memory memory) {
  return memory == Memory::host ? size_t{200} << 20 : size_t{2} << 30;
}

// Drivers do not say what a pipeline takes; this is the size of a large one's code.
constexpr size_t kPipelineBytes = size_t{32} << 10;
constexpr size_t kKernelCacheBytes = 512 * kPipelineBytes;

std::array<std::atomic<Context*>, kDeviceCount> contexts;

// A fork does not wait for a driver to start, which loads libraries and may take seconds.
constinit NeverDestroyed<std::array<std::mutex, kDeviceCount>> starting;
constinit std::array<bool, kDeviceCount> half_started{};

void note_interrupted_starts() {
  for (size_t index = 0; index < starting.value.size(); ++index) {
    half_started[index] = !std::unique_lock(starting.value[index], std::try_to_lock);
  }
}

[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, note_interrupted_starts);

// Another machine's plans can be tried on any GPU.
std::string_view named_machine() {
  const char* machine = std::getenv("PLANISH_GPU_PROFILE");
  return machine != nullptr ? machine : "";
}

ProfileFile stored_file(const Context& context) {
  constexpr int kVersion = 1;  // grows whenever a figure changes its meaning
  return {concatenate(context.device(), ".profile"),
          concatenate("planish profile ", kVersion, " for ", context.driver().description()),
          "GPU"};
}

// In one allocation, since every launch makes a key.
std::string key_for(const KernelSpec& spec) {
  const std::array<uint32_t, 4> settings = {spec.threads, spec.registers,
                                            static_cast<uint32_t>(spec.math),
                                            static_cast<uint32_t>(spec.constants.size())};
  const std::string_view constants(reinterpret_cast<const char*>(spec.constants.data()),
                                   spec.constants.size() * sizeof(uint32_t));
  const std::string_view parts[] = {key_of(settings), constants, spec.shader, ":",
                                    spec.entry,       ":",       spec.source};
  size_t length = 0;
  for (const std::string_view part : parts) length += part.size();
  std::string key;
  key.reserve(length);
  for (const std::string_view part : parts) key += part;
  return key;
}

}  // namespace

size_t Kernel::bytes() const { return kPipelineBytes + entry.size(); }

Context::Context(Device device)
    : device_(device),
      generation_(fork_generation()),
      driver_(open_driver(device)),
      hardware_(driver_->hardware()),
      untuned_profile_(named_machine().empty() ? profile_for(hardware_)
                                               : known_profile(named_machine())),
      memory_(hardware_.has_own_memory ? Memory::cuda : Memory::host),
      buffers_(*new Pool(
          concatenate(device, " memory"), pool_capacity(memory_),
          [this](size_t bytes) { return driver_->allocate(bytes); }, memory_)),
      kernels_(*new Cache(concatenate(device, " pipelines"), kKernelCacheBytes)) {
  if (!named_machine().empty()) return;
  profile_warning_ =
      stored_file(*this).read([this](const NamedValues& read) { set_figures(read); });
  owes_warning_ = !profile_warning_.empty();
}

void Context::set_figures(const NamedValues& figures) {
  const GpuProfile tuned = with_figures(untuned_profile_, figures);
  const std::scoped_lock lock(tables_mutex());
  profile_ = &tuned_profiles_.emplace_front(tuned);
}

std::string Context::store_figures() const {
  return stored_file(*this).write(figures_of(profile()));
}

Context& Context::of(Device device) {
  const auto index = static_cast<size_t>(device);
  std::atomic<Context*>& slot = contexts[index];
  if (slot == nullptr && !half_started[index]) {
    const std::scoped_lock lock(starting.value[index]);
    if (slot == nullptr) slot = new Context(device);
  }
  Context* context = if_started(device);
  if (context == nullptr) {
    fail<DeviceError>("planish", "device '", device,
                      "' was started before this process was forked, and cannot be used in it; "
                      "start child processes with the 'spawn' method");
  }
  // The library's own threads must not call into Python.
  if (context->owes_warning_ && !SharedJobScope::is_active() &&
      context->owes_warning_.exchange(false))
    warn(context->profile_warning_);
  return *context;
}

Context* Context::if_started(Device device) {
  Context* context = contexts[static_cast<size_t>(device)];
  return context != nullptr && context->generation_ == fork_generation() ? context : nullptr;
}

Array Context::empty(const Dims& shape, DType dtype) {
  const Layout layout = Layout::dense(shape);
  const int64_t bits = checked_multiply("planish", layout.size(), bits_of(dtype));
  const int64_t used = round_up(ceil_div(bits, 8), kWordBytes);
  const StreamScope* scope = StreamScope::of(*this);
  std::shared_ptr<void> owner = scope != nullptr ? scope->allocate(std::max(used, kWordBytes))
                                                 : buffers_.acquire(ceil_div(bits, 8));
  auto* buffer = static_cast<Buffer*>(owner.get());
  buffer->used = used;
  buffer->ready_on = Stream::ours;
  if (scope == nullptr) buffer->lease = owner;
  Storage storage{device_, buffer, std::move(owner)};
  if (memory_ != Memory::host) storage.cuda_address = reinterpret_cast<uintptr_t>(buffer->handle);
  return {std::move(storage), dtype, layout};
}

Array Context::upload(const Array& host) {
  const StreamScope::Pause since_a_cache_may_keep_it;
  Array copy = empty(host.shape(), host.dtype());
  const size_t bytes = ceil_div(host.size() * bits_of(host.dtype()), 8);
  if (bytes > 0)
    driver_->upload(*static_cast<Buffer*>(copy.storage().base), 0, {host.data(), bytes});
  return copy;
}

void Context::download(const Array& array, std::span<std::byte> host) {
  if (const StreamScope* scope = StreamScope::of(*this)) scope->join();
  driver_->download(*buffer_of(array).buffer, array.offset() * bits_of(array.dtype()) / 8, host);
}

std::shared_ptr<const Kernel> Context::kernel(const KernelSpec& spec) {
  const std::string key = key_for(spec);
  if (auto found = kernels_.find(key)) return std::static_pointer_cast<const Kernel>(found);

  // A signal's handler may ask for what its own thread is building, and must not wait for that.
  wait_until([&, self = std::this_thread::get_id()] {
    const std::scoped_lock lock(tables_mutex());
    return builders_.try_emplace(key, self).first->second == self;
  });
  const std::shared_ptr<void> let_others_go_on(nullptr, [&](void*) {
    const std::scoped_lock lock(tables_mutex());
    builders_.erase(key);
  });
  return kernels_.get<Kernel>(key, [&] {
    return Kernel{driver_->build(with_constants_by_index(spec)), std::string(spec.entry)};
  });
}

// The helpers are not the pool's threads, since those may all be here, each for another layer. If
// one fails, the caller meets the same error itself.
std::vector<std::shared_ptr<const Kernel>> Context::kernels(std::span<const KernelSpec> specs) {
  std::vector<std::shared_ptr<const Kernel>> made;
  made.reserve(specs.size());
  for (const KernelSpec& spec : specs) {
    auto found = kernels_.find(key_for(spec));
    if (!found) break;
    made.push_back(std::static_pointer_cast<const Kernel>(std::move(found)));
  }
  if (made.size() == specs.size()) return made;

  std::atomic<size_t> next = made.size();
  std::atomic<bool> has_left = false;
  const auto build_the_rest = [&] {
    for (size_t index = next++; index < specs.size() && !has_left; index = next++)
      kernel(specs[index]);
  };
  std::vector<std::future<void>> helpers;
  const std::shared_ptr<void> stop_helpers(nullptr, [&](void*) { has_left = true; });
  while (helpers.size() + 1 < std::min<size_t>(specs.size() - made.size(), get_num_threads())) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, [&] {
      const SharedJobScope scope(has_left, true);
      build_the_rest();
    }));
  }
  build_the_rest();
  for (const KernelSpec& spec : specs.subspan(made.size())) made.push_back(kernel(spec));
  return made;
}

void Context::dispatch(const Kernel& kernel, const Geometry& geometry,
                       std::span<const Argument> arguments) {
  const auto& [groups, threads, threadgroup_bytes, grid] = geometry;
  if (groups.x == 0 || groups.y == 0 || groups.z == 0) return;

  // Metal drops an oversized dispatch without a word.
  const uint64_t thread_count = uint64_t{threads.x} * threads.y * threads.z;
  if (thread_count > kernel.max_threads()) {
    fail<DeviceError>(kernel.entry, thread_count, " threads a group is more than the ",
                      kernel.max_threads(), " that its pipeline allows");
  }
  if (threadgroup_bytes > kMaxThreadgroupBytes || arguments.size() > kMaxArguments ||
      (!grid && std::max(groups.y, groups.z) > kMaxGroupsYZ)) {
    fail<DeviceError>(kernel.entry, "a dispatch of ", Dims{groups.x, groups.y, groups.z},
                      " groups with ", threadgroup_bytes, " bytes of threadgroup memory and ",
                      arguments.size(), " arguments is over the GPU's limits");
  }
  trace_dispatch(kernel.entry);
  if (StreamScope* scope = StreamScope::of(*this))
    return scope->dispatch(kernel, geometry, arguments);
  driver_->dispatch(*kernel.pipeline, geometry, arguments);
}

}  // namespace planish::gpu
