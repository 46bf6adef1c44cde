// All that differs between GPUs. A driver allocates, builds pipelines, dispatches and waits.
//
// Our work goes to one stream, and runs in the order in which it was queued, from whichever thread.
// Events order it with the host and with other libraries' streams. Every method is thread-safe, and
// throws DeviceError once the GPU is lost. One that waits may also throw what the interrupt check
// does (core/interrupt.h), and the queued work then goes on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/interrupt.h"
#include "planish/device.h"
#include "planish/metal_kernel.h"

namespace planish::gpu {

// Apple's limits, which plans obey on every driver.
inline constexpr uint32_t kMaxThreadsPerGroup = 1024;
inline constexpr uint32_t kMaxThreadgroupBytes = 32 << 10;
inline constexpr size_t kMaxArguments = 31;
inline constexpr size_t kMaxInlineBytes = 4 << 10;
inline constexpr uint32_t kSimdWidth = 32;

// NVIDIA's limit.
inline constexpr uint32_t kMaxGroupsYZ = 65535;

// A pooled buffer is used in whole words of this size.
inline constexpr int64_t kWordBytes = 16;

// A queue of work. Any value but these two is the handle of another library's, as DLPack passes it.
enum class Stream : intptr_t { ours = 0, every = -1 };

// It is safe to destroy a Buffer or a Pipeline that queued work still uses.
struct Buffer {
  void* handle = nullptr;  // an id<MTLBuffer>, a CUDA device address, or on sim a host address
  size_t bytes = 0;
  size_t used = bytes;  // a pooled buffer may be longer than was asked for

  // For a StreamScope, and only of a pooled buffer.
  std::weak_ptr<void> lease = {};          // which keeps it from the pool
  mutable Stream ready_on = Stream::ours;  // a stream that has waited for its values
};

struct NamedConstant {
  std::string_view name;  // as the shader declares it
  int64_t value;
};

struct KernelSpec {
  std::string_view shader;          // "fft/rows" for metal/fft/rows.metal
  std::string_view entry;           // the kernel's name, or its host_name
  std::vector<uint32_t> constants;  // function constants, by index: uint, int or bool
  uint32_t threads = 256;           // the most threads a group that it will be dispatched with
  std::string_view source = {};     // if given, this is compiled, and `shader` only names it
  MathMode math = MathMode::safe;   // for `source`
  // If given, about how many registers a thread needs. NVRTC is held to that, since it would take
  // more and leave room for fewer groups. Metal has no such setting.
  uint32_t registers = 0;
  bool has_smaller_groups = false;  // and `registers` is to hold for those too
  // If given, one for each of `constants`, which may then be in any order. An entry point must
  // always get the same list.
  std::vector<std::string_view> constant_names = {};

  void set(std::initializer_list<NamedConstant> named) {
    constants.reserve(constants.size() + named.size());
    constant_names.reserve(constants.capacity());
    for (const auto& [name, value] : named) {
      constant_names.push_back(name);
      constants.push_back(static_cast<uint32_t>(value));
    }
  }
};

// The spec as a driver takes it, with its constants by index. Throws KernelError for a name that
// the shader does not declare.
KernelSpec with_constants_by_index(KernelSpec spec);

// What a GPU says of itself. A count is 0 where it does not say.
struct Hardware {
  uint32_t cores = 0;
  uint32_t registers_in_core = 0;
  bool has_own_memory = false;
  bool wraps_host_memory = false;
  std::string_view machine = "h100";  // the nearest of those in gpu/profile.cpp
};

class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // May be less than the spec asked for, since it falls with register use.
  virtual uint32_t max_threads() const = 0;
};

struct Size3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
};

inline Size3 groups_to_cover(Size3 grid, Size3 threads) {
  return {(grid.x - 1) / threads.x + 1, (grid.y - 1) / threads.y + 1, (grid.z - 1) / threads.z + 1};
}

struct Geometry {
  Size3 groups;                    // y and z at most 65535, unless `grid` is given
  Size3 threads;                   // in each group
  uint32_t threadgroup_bytes = 0;  // for [[threadgroup(0)]]
  // Threads in all, if the last group along an axis is to be cut short, as by dispatchThreads.
  // Only for a pipeline that was built from `source`.
  std::optional<Size3> grid = std::nullopt;
};

// What sim's checker is to know of an argument, in place of what the shader declares.
struct View {
  std::string name;
  size_t element_bytes;
  size_t first;  // the kernel may reach the bytes in [first, last)
  size_t last;
  int64_t origin;  // where its element 0 is
};

// What one [[buffer(i)]] gets: a whole buffer, or for a `constant T&`, bytes that are copied.
// Buffers are bound from their start, as Metal silently rounds a misaligned offset down; element
// offsets travel in argument structs.
struct Argument {
  const Buffer* buffer = nullptr;
  std::span<const std::byte> bytes;
  const View* view = nullptr;
};

// A place in a stream. This base is one that has been reached, for a driver that queues nothing.
class Event {
 public:
  virtual ~Event() = default;

  // Whether the work before it has finished. Starts that work if it has not been started.
  virtual bool is_reached() const { return true; }

  void wait() const {
    wait_until([this] { return is_reached(); });
  }
};

class Driver {
 public:
  virtual ~Driver() = default;

  // The hardware's name.
  virtual std::string description() const = 0;
  virtual Hardware hardware() const { return {}; }

  // Null when memory has run out.
  virtual std::shared_ptr<Buffer> allocate(size_t bytes) = 0;

  // A buffer that is these whole pages of host memory, which must outlive it and its work. Null if
  // the driver cannot share them, or if another buffer has any of them: Metal would not keep work
  // on the two in order.
  virtual std::shared_ptr<Buffer> wrap(std::span<std::byte> /*pages*/) { return nullptr; }

  // Both follow the work queued so far, and are done with the host memory when they return.
  virtual void upload(Buffer& buffer, size_t offset, std::span<const std::byte> source) = 0;
  virtual void download(const Buffer& buffer, size_t offset, std::span<std::byte> destination) = 0;

  virtual std::shared_ptr<Pipeline> build(const KernelSpec& spec) = 0;

  // Queues whole threadgroups, and may return at once.
  virtual void dispatch(const Pipeline& pipeline, const Geometry& geometry,
                        std::span<const Argument> arguments) = 0;

  // The same on another library's stream, for a driver that has those.
  virtual void dispatch_on(Stream /*stream*/, const Pipeline& pipeline, const Geometry& geometry,
                           std::span<const Argument> arguments) {
    dispatch(pipeline, geometry, arguments);
  }

  // Null unless a graph is being captured from the stream. Until the result is let go, this thread
  // may then allocate, and wait for our stream, without spoiling that.
  virtual std::shared_ptr<void> enter_capture(Stream /*stream*/) { return nullptr; }

  // An event after the work queued on `stream` so far.
  virtual std::unique_ptr<Event> record(Stream /*stream*/) { return std::make_unique<Event>(); }

  // Keeps later work on `stream` behind `event`. Where the GPU cannot, the host waits for it.
  virtual void hold(Stream /*stream*/, const Event& event) { event.wait(); }

  void wait() { record(Stream::ours)->wait(); }
};

// Whether this build has a driver for `metal`. Asking starts nothing.
bool has_metal_driver();

// These throw DeviceError, saying why, if the device is not to be had.
std::unique_ptr<Driver> open_driver(Device device);
std::unique_ptr<Driver> open_metal();
std::unique_ptr<Driver> open_cuda();
std::unique_ptr<Driver> open_sim();

// The simulator without its checks, for running a user's kernel on `cpu`.
std::unique_ptr<Driver> open_host();

}  // namespace planish::gpu
