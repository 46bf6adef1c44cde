#include "ops/operation.h"

#include "core/fail.h"
#include "ops/convert.h"
#include "ops/device_choice.h"

namespace planish {
namespace {

Recorder* recorder_of(Operands inputs) {
  const auto found = std::ranges::find_if(inputs, is_placeholder);
  return found == inputs.end() ? nullptr : static_cast<Recorder*>((*found)->storage().owner.get());
}

Device home_of(Operands inputs, const Signature& signature) {
  return inputs.empty() ? Device::cpu : inputs[signature.data]->device();
}

// Returns finish(call). Work that went to a GPU unasked, and failed there, runs again on `cpu`.
template <class Finish>
auto make_call(const Operation& operation, Operands inputs, const Placement& placement,
               const Stretch& stretch, const Finish& finish) {
  const Signature signature = operation.infer(inputs, stretch);
  bool was_moved = false;
  try {
    Call call(operation.name, home_of(inputs, signature), signature, stretch, placement);
    was_moved = call.was_moved();
    return finish(call);
  } catch (const Error& error) {
    if (!was_moved || !falls_back(error, signature.workload)) throw;
  }
  Placement on_cpu = placement;
  on_cpu.device = Device::cpu;
  Call call(operation.name, Device::cpu, signature, stretch, on_cpu);
  return finish(call);
}

}  // namespace

Array execute(const Operation& operation, Operands inputs, const Placement& placement,
              const Stretch& stretch) {
  if (Recorder* recorder = recorder_of(inputs)) {
    return recorder->record(operation, inputs, placement).front();
  }
  return make_call(operation, inputs, placement, stretch, [&](Call& call) {
    operation.run(call, inputs);
    return call.finish();
  });
}

std::vector<Array> execute_all(const Operation& operation, Operands inputs,
                               const Placement& placement, Operands other_outs,
                               const Stretch& stretch) {
  if (Recorder* recorder = recorder_of(inputs)) {
    const bool has_out = std::ranges::any_of(other_outs, std::identity{});
    return recorder->record(operation, inputs, has_out ? Placement{other_outs[0]} : placement);
  }
  return make_call(operation, inputs, placement, stretch, [&](Call& call) {
    call.check_other_outs(other_outs);
    operation.run(call, inputs);
    return call.finish_all(other_outs);
  });
}

void prepare(const Operation& operation, Operands inputs, const Array& result, Device device) {
  constexpr uint8_t kZero = 0;
  std::forward_list<Array> memory;
  const auto zeros_like = [&](const Array& outline) {
    const Array zeros = Array::empty(outline.shape(), outline.dtype(), device);
    zeros.assign(Array::wrap(&kZero, DType::uint8, {}));
    return &memory.emplace_front(zeros.with_layout(outline.layout()));
  };
  std::vector<const Array*> operands;
  for (const Array* input : inputs)
    operands.push_back(is_placeholder(input) ? zeros_like(*input) : input);
  execute_all(operation, operands, {.out = zeros_like(result), .device = device});
}

}  // namespace planish
