// Runs a user's kernel: stages its operands, generates its source, and dispatches it.
#include "planish/metal_kernel.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <exception>

#include "core/fail.h"
#include "core/warn.h"
#include "drivers/sim/launch.h"
#include "gpu/context.h"
#include "ops/convert.h"
#include "ops/custom/binding.h"
#include "ops/device_choice.h"
#include "ops/operation.h"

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

void fill(const Array& array, double value) {
  array.assign(Array::wrap(&value, DType::float64, {}));
}

// Without an init_value, an element that the kernel does not write is NaN, or has every bit set.
sim::Observer::Blank blank_of(DType dtype, std::optional<double> init_value) {
  std::vector<std::byte> element(bits_of(dtype) / 8, std::byte{sim::kPoison});
  if (init_value || dtype == DType::bool_)
    fill(Array::wrap(element.data(), dtype, {}), init_value.value_or(1));
  return {element, !init_value};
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

// One launch of a kernel, both of which outlive it.
class RunKernel final : public Operation {
 public:
  RunKernel(const MetalKernel::State& kernel, const KernelLaunch& launch)
      : Operation(kernel.definition.name),
        kernel_(kernel),
        definition_(kernel.definition),
        launch_(launch) {}

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    kernel_.check(inputs, launch_);
    Signature signature{{launch_.output_shapes[0], launch_.output_dtypes[0]}};
    for (size_t i = 1; i < launch_.output_shapes.size(); ++i)
      signature.other_results.push_back({launch_.output_shapes[i], launch_.output_dtypes[i]});
    return signature;
  }

  void run(Call& call, Operands inputs) const override {
    KernelBinding binding(kernel_);
    const std::vector<Array> staged = bind_inputs(call, inputs, binding);
    const Array& first = call.output(Strides::dense);
    // An output is bound from the start of its buffer, and one in shared host pages lies further
    // in.
    const bool is_moved = first.offset() != 0;
    std::vector outputs{is_moved ? Array::empty(first.shape(), first.dtype(), first.device())
                                 : first};
    std::ranges::copy(call.other_outputs(), std::back_inserter(outputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (launch_.init_value && (call.device() != Device::sim || is_empty()))
        fill(outputs[i], *launch_.init_value);
      binding.add_output(definition_.output_names[i], outputs[i]);
    }
    launch_observed(call.device(), binding);
    if (is_moved) first.assign(outputs[0]);
  }

  std::shared_ptr<const Operation> keep() const override {
    fail<TypeError>(name, "a custom kernel cannot be part of a compiled function");
  }
  std::vector<Keyword> keywords() const override { return {}; }

 private:
  bool is_empty() const { return std::ranges::min(launch_.grid) == 0; }

  // Returns the staged inputs, which must outlive the dispatch.
  std::vector<Array> bind_inputs(Call& call, Operands inputs, KernelBinding& binding) const {
    const bool has_spare_slot = kernel_.slots_for(inputs) < gpu::kMaxArguments;
    std::vector<Array> staged;
    staged.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Array& input = *inputs[i];
      const bool fits_in_dispatch = input.device() == Device::cpu && input.layout().is_dense() &&
                                    input.size() > 0 &&
                                    input.size() < KernelBinding::kConstantElements;
      if (fits_in_dispatch) {
        binding.add_values(definition_.input_names[i], staged.emplace_back(input));
      } else {
        // The offset that elem_to_loc gives for a uint is a uint, and cannot go backwards.
        const bool make_dense =
            definition_.ensure_row_contiguous ||
            (kernel_.names_elem_to_loc &&
             std::ranges::any_of(input.strides(), [](int64_t stride) { return stride < 0; }));
        binding.add_input(definition_.input_names[i],
                          staged.emplace_back(stage(call, input, make_dense, has_spare_slot)));
      }
      binding.add_extras(i, staged.back());
    }
    return staged;
  }

  void launch(Device device, KernelBinding& binding) const {
    const std::string source = binding.finish(launch_);
    if (launch_.show_source) launch_.show_source(source);
    // Rounded up, so that a pipeline serves many sizes of group.
    const auto& [x, y, z] = launch_.threadgroup;
    const gpu::KernelSpec spec{.shader = "kernel",
                               .entry = definition_.name,
                               .threads = std::bit_ceil(static_cast<uint32_t>(x * y * z)),
                               .source = source,
                               .math = definition_.math_mode};
    dispatch(device, spec, geometry_of(launch_), binding.arguments());
  }

  // Passes on what sim found and what the kernel printed, even if the launch throws.
  void launch_observed(Device device, KernelBinding& binding) const {
    sim::Observer observer;
    for (size_t i = 0; device == Device::sim && i < definition_.output_names.size(); ++i) {
      const std::string& output = definition_.output_names[i];
      observer.blank_outputs[output] = blank_of(launch_.output_dtypes[i], launch_.init_value);
      const int64_t count = Layout::dense(launch_.output_shapes[i]).size();
      if (is_empty() && !launch_.init_value && count > 0)
        observer.warn_of_unwritten(output, count, count, 0);
    }
    std::exception_ptr failure;
    try {
      if (!is_empty()) launch(device, binding);
    } catch (...) {
      failure = std::current_exception();
    }
    if (!launch_.show_printed) std::fputs(observer.printed.c_str(), stdout);
    if (launch_.show_printed && !observer.printed.empty()) launch_.show_printed(observer.printed);
    if (launch_.show_fault) std::ranges::for_each(observer.faults, launch_.show_fault);
    if (failure) std::rethrow_exception(failure);
    for (const std::string& warning : observer.warnings) warn(concatenate(name, ": ", warning));
  }

  const MetalKernel::State& kernel_;
  const KernelDefinition& definition_;
  const KernelLaunch& launch_;
};

}  // namespace

MetalKernel::MetalKernel(KernelDefinition definition)
    : state_(std::make_shared<State>(std::move(definition))) {}

std::vector<Array> MetalKernel::operator()(const std::vector<Array>& inputs,
                                           const KernelLaunch& launch,
                                           const Placement& placement) const {
  if (placement.out != nullptr)
    fail<ValueError>(state_->definition.name, "a kernel takes no 'out'");
  std::vector<const Array*> operands;
  operands.reserve(inputs.size());
  Device home = Device::cpu;
  for (const Array& input : inputs) {
    operands.push_back(&input);
    if (home == Device::cpu) home = input.device();
  }
  const Device device = placement.device      ? *placement.device
                        : home != Device::cpu ? home
                                              : device_for_shaders();
  return execute_all(
      RunKernel(*state_, launch), operands,
      {.device = device,
       .result_device = placement.result_device.value_or(placement.device.value_or(home))});
}

}  // namespace planish
