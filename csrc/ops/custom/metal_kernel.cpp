// Runs a user's kernel: stages its operands, generates its source, and dispatches it.
#include "planish/metal_kernel.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "gpu/context.h"
#include "ops/call.h"
#include "ops/convert.h"
#include "ops/custom/binding.h"
#include "ops/device_choice.h"

namespace planish {
namespace {

// Kernels cast their pointers to vectors, and count on the alignment of a new array.
constexpr int64_t kVectorBytes = 16;

bool is_aligned_for_vectors(const Array& array) {
  const int64_t start = array.device() == Device::cpu ? reinterpret_cast<intptr_t>(array.data())
                                                      : array.offset() * bits_of(array.dtype()) / 8;
  return start % kVectorBytes == 0;
}

// Moves all the memory that a view spans, so that it can keep its strides.
Array stage_with_strides(Call& call, const Array& input) {
  if (input.device() == call.device()) return input;
  const auto [first, last] = input.layout().extent();
  const Array& span = call.input(input.with_layout({{last - first}, {1}, first}));
  return span.with_layout({input.shape(), input.strides(), span.offset() + input.offset() - first});
}

// The input on the call's device. Unless it is to be made dense, it keeps its strides.
Array stage(Call& call, const Array& input, bool make_dense, bool allows_offset) {
  Array staged = make_dense || input.size() == 0 ? call.input(input, Strides::dense)
                                                 : stage_with_strides(call, input);
  const bool is_misaligned = staged.layout().is_dense() && !is_aligned_for_vectors(staged);
  if (is_misaligned || (!allows_offset && staged.offset() != 0))
    return dense_copy(staged, staged.dtype());
  if (!make_dense) return staged;
  // An axis of length 1 may have had any stride.
  return staged.with_layout(
      {staged.shape(), Layout::dense(staged.shape()).strides, staged.offset()});
}

// On sim, an element that the kernel does not write shows as NaN, or with every bit set.
Array new_output(const Dims& shape, DType dtype, std::optional<double> init_value, Device device) {
  const Array output = Array::empty(shape, dtype, device == Device::sim ? Device::cpu : device);
  if (init_value) {
    output.assign(Array::wrap(&*init_value, DType::float64, {}));
  } else if (device == Device::sim) {
    std::memset(output.data(), dtype == DType::bool_ ? 1 : 0xff,
                output.size() * bits_of(dtype) / 8);
  }
  return output.to(device);
}

gpu::Geometry geometry_of(const KernelLaunch& launch) {
  const auto size = [](int64_t x, int64_t y, int64_t z) {
    return gpu::Size3{static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
  };
  const auto& [x, y, z] = launch.grid;
  const auto& group = launch.threadgroup;
  const gpu::Size3 threads =
      size(std::min(group[0], x), std::min(group[1], y), std::min(group[2], z));
  return {gpu::groups_to_cover(size(x, y, z), threads), threads, 0, size(x, y, z)};
}

void dispatch(Device device, const gpu::KernelSpec& spec, const gpu::Geometry& geometry,
              std::span<const gpu::Argument> arguments) {
  if (device == Device::cpu) {
    const std::unique_ptr<gpu::Driver> host = gpu::open_host();
    trace_dispatch(spec.entry);
    host->dispatch(*host->build(spec), geometry, arguments);
  } else {
    gpu::Context& context = gpu::Context::of(device);
    context.dispatch(*context.kernel(spec), geometry, arguments);
  }
}

}  // namespace

MetalKernel::MetalKernel(KernelDefinition definition)
    : state_(std::make_shared<State>(std::move(definition))) {}

std::vector<Array> MetalKernel::operator()(const std::vector<Array>& inputs,
                                           const KernelLaunch& launch,
                                           const Placement& placement) const {
  const KernelDefinition& definition = state_->definition;
  state_->check(inputs, launch);
  if (placement.out != nullptr) fail<ValueError>(definition.name, "a kernel takes no 'out'");

  const auto resident =
      std::ranges::find_if(inputs, [](const Array& x) { return x.device() != Device::cpu; });
  const Device home = resident != inputs.end() ? resident->device() : Device::cpu;
  const Device device = placement.device      ? *placement.device
                        : home != Device::cpu ? home
                                              : device_for_shaders();
  const Array no_data({}, DType::uint8, {});
  Call call(definition.name, no_data,
            {.device = device,
             .result_device = placement.result_device.value_or(placement.device.value_or(home))});

  KernelBinding binding(*state_);
  const bool has_spare_slot = state_->slots_for(inputs) < gpu::kMaxArguments;
  std::vector<Array> staged;
  staged.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Array& input = inputs[i];
    const bool fits_in_dispatch = input.device() == Device::cpu && input.layout().is_dense() &&
                                  input.size() > 0 &&
                                  input.size() < KernelBinding::kConstantElements;
    if (fits_in_dispatch) {
      binding.add_values(definition.input_names[i], staged.emplace_back(input));
    } else {
      binding.add_input(definition.input_names[i],
                        staged.emplace_back(
                            stage(call, input, definition.ensure_row_contiguous, has_spare_slot)));
    }
    binding.add_extras(i, staged.back());
  }
  std::vector<Array> outputs;
  for (size_t i = 0; i < definition.output_names.size(); ++i) {
    outputs.push_back(
        new_output(launch.output_shapes[i], launch.output_dtypes[i], launch.init_value, device));
    binding.add_output(definition.output_names[i], outputs.back());
  }

  const std::string source = binding.finish(launch);
  if (launch.show_source) launch.show_source(source);
  // Rounded up, so that a pipeline serves many sizes of group.
  const auto& [x, y, z] = launch.threadgroup;
  const gpu::KernelSpec spec{.shader = "kernel",
                             .entry = definition.name,
                             .threads = std::bit_ceil(static_cast<uint32_t>(x * y * z)),
                             .source = source,
                             .math = definition.math_mode};
  dispatch(device, spec, geometry_of(launch), binding.arguments());
  for (Array& output : outputs) output = call.deliver(output);
  return outputs;
}

}  // namespace planish
