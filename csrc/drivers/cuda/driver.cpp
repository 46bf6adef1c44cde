// NVIDIA's GPUs.
#include "drivers/driver.h"

#include <array>

#include "core/fail.h"
#include "drivers/cuda/gpu.h"
#include "drivers/cuda/nvrtc.h"
#include "drivers/cuda/transfers.h"
#include "drivers/msl/adapt.h"
#include "drivers/msl/launch.h"

namespace planish::cuda {
namespace {

using Counts = std::array<unsigned, 3>;

constexpr unsigned kDeepestBlock = 64;
constexpr Counts kMostGroups = {INT32_MAX, gpu::kMaxGroupsYZ, gpu::kMaxGroupsYZ};

// CUDA's groups are all of one size, and limited in number. This cuts the grid into boxes that it
// can launch, sets `shape` for each, and passes on its count of groups. Most grids are one box.
template <class Launch>
void for_each_launch(shader_abi::Geometry& shape, size_t axis, Counts groups,
                     const Launch& launch) {
  if (axis == groups.size()) return launch(groups);
  const unsigned remainder =
      shape.threads[axis] - (shape.groups[axis] - 1) * shape.group_size[axis];
  const unsigned whole = shape.groups[axis] - (remainder < shape.group_size[axis] ? 1 : 0);
  for (unsigned first = 0; first < shape.groups[axis]; first += groups[axis]) {
    shape.first_group[axis] = first;
    shape.size[axis] = first < whole ? shape.group_size[axis] : remainder;
    groups[axis] = first < whole ? std::min(whole - first, kMostGroups[axis]) : 1;
    for_each_launch(shape, axis + 1, groups, launch);
  }
}

Address address_of(const gpu::Buffer& buffer) { return reinterpret_cast<Address>(buffer.handle); }

struct CudaPipeline final : gpu::Pipeline {
  msl::EntryPoint entry;
  std::shared_ptr<OpaqueModule> module;
  Function function = nullptr;
  int thread_limit = 0;
  int static_bytes = 0;

  uint32_t max_threads() const override { return thread_limit; }
};

class CudaDriver final : public gpu::Driver {
 public:
  CudaDriver() { gpu_.start(); }

  std::string description() const override {
    return concatenate(gpu_.name(), ", with ", nvrtc_.version());
  }

  gpu::Hardware hardware() const override {
    return {gpu_.attribute(kDeviceCores), gpu_.attribute(kDeviceRegistersInCore), true};
  }

  std::shared_ptr<gpu::Buffer> allocate(size_t bytes) override {
    const Gpu::Current current(gpu_);
    Address address = 0;
    const Status status = api_.allocate(&address, bytes);
    if (status == kOutOfMemory) return nullptr;
    gpu_.check(status, "allocating");
    return {new gpu::Buffer{reinterpret_cast<void*>(address), bytes},
            [this, address](const gpu::Buffer* buffer) {
              gpu_.release_when_idle([&] { api_.free(address); });
              delete buffer;
            }};
  }

  void upload(gpu::Buffer& buffer, size_t offset, std::span<const std::byte> source) override {
    transfers_.upload(address_of(buffer) + offset, source);
  }

  void download(const gpu::Buffer& buffer, size_t offset,
                std::span<std::byte> destination) override {
    transfers_.download(address_of(buffer) + offset, destination);
  }

  std::shared_ptr<gpu::Pipeline> build(const gpu::KernelSpec& spec) override {
    Compiled compiled = nvrtc_.compile(spec);
    const Gpu::Current current(gpu_);
    Module module = nullptr;
    gpu_.check(api_.load_module(&module, compiled.image.data()), spec.entry);
    auto pipeline = std::make_shared<CudaPipeline>();
    pipeline->module = {module, [this](Module loaded) {
                          gpu_.release_when_idle([&] { api_.unload_module(loaded); });
                        }};
    pipeline->entry = std::move(compiled.entry);
    Function& function = pipeline->function;
    gpu_.check(api_.get_function(&function, module, msl::cuda_kernel_name(spec.entry).c_str()),
               spec.entry);
    gpu_.check(api_.function_attribute(&pipeline->thread_limit, kFunctionMaxThreads, function),
               spec.entry);
    gpu_.check(api_.function_attribute(&pipeline->static_bytes, kFunctionSharedBytes, function),
               spec.entry);
    return pipeline;
  }

  void dispatch(const gpu::Pipeline& pipeline, const gpu::Geometry& geometry,
                std::span<const gpu::Argument> arguments) override {
    dispatch_on(gpu::Stream::ours, pipeline, geometry, arguments);
  }

  void dispatch_on(gpu::Stream stream, const gpu::Pipeline& base, const gpu::Geometry& geometry,
                   std::span<const gpu::Argument> arguments) override {
    const auto& pipeline = static_cast<const CudaPipeline&>(base);
    const msl::EntryPoint& entry = pipeline.entry;
    msl::check_threadgroup_bytes(entry, pipeline.static_bytes + geometry.threadgroup_bytes);

    shader_abi::Geometry shape = msl::shader_geometry(geometry);
    std::array<const void*, 1 + gpu::kMaxArguments> values{&shape};
    size_t count = 1;
    for (const msl::Parameter& parameter : entry.parameters) {
      if (parameter.kind != msl::Parameter::Kind::buffer) continue;
      const auto& [buffer, bytes, view] = msl::argument_for(entry, parameter, arguments);
      values.at(count++) =
          buffer == nullptr ? bytes.data() : static_cast<const void*>(&buffer->handle);
    }

    const Gpu::Current current(gpu_);
    for_each_launch(shape, 0, {}, [&](const Counts& groups) {
      Counts block = {shape.size[0], shape.size[1], shape.size[2]};
      if (block[2] > kDeepestBlock) block = {block[0] * block[1] * block[2], 1, 1};
      gpu_.check(api_.launch(pipeline.function, groups[0], groups[1], groups[2], block[0], block[1],
                             block[2], geometry.threadgroup_bytes, handle_of(stream),
                             const_cast<void**>(values.data()), nullptr),
                 entry.name);
    });
  }

  std::shared_ptr<void> enter_capture(gpu::Stream stream) override {
    const Gpu::Current current(gpu_);
    int status = 0;
    gpu_.check(api_.capture_status(handle_of(stream), &status), "asking about a stream");
    if (status == 0) return nullptr;
    int mode = kRelaxedCapture;
    gpu_.check(api_.exchange_capture_mode(&mode), "joining a capture");
    return {this, [this, mode](void*) mutable { api_.exchange_capture_mode(&mode); }};
  }

  std::unique_ptr<gpu::Event> record(gpu::Stream stream) override {
    return std::make_unique<Event>(gpu_, stream);
  }

  void hold(gpu::Stream stream, const gpu::Event& event) override {
    static_cast<const Event&>(event).hold(stream);
  }

 private:
  Gpu gpu_;
  const Api& api_ = gpu_.api;
  Nvrtc nvrtc_{gpu_.driver_major(), gpu_.architecture()};
  Transfers transfers_{gpu_};
};

}  // namespace
}  // namespace planish::cuda

std::unique_ptr<planish::gpu::Driver> planish::gpu::open_cuda() {
  return std::make_unique<cuda::CudaDriver>();
}
