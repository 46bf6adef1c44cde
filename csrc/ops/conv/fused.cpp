#include "ops/conv/fused.h"

#include "core/memory.h"
#include "core/views.h"
#include "ops/dtypes.h"

namespace planish::conv {

Signature Fused::infer(Operands inputs, const Stretch& stretch) const {
  Signature signature = Convolution::infer(inputs, stretch);
  for (int input = 2; input < std::ssize(inputs); ++input) {
    const Dims& shape = slides_over(input) ? inputs[0]->shape() : signature.result.shape;
    if (broadcast_shapes(inputs[input]->shape(), shape) != shape) {
      fail<ValueError>(name, "a fused operand of shape ", inputs[input]->shape(),
                       " does not broadcast to ", shape);
    }
  }
  return signature;
}

void Fused::run(Call& call, Operands inputs) const {
  const DType dtype = call.result().dtype;
  ScratchList<Array> operands(inputs.size());
  ScratchList<Pointwise> steps(before_.size() + after_.size());
  const auto add_steps = [&](const std::vector<Stage>& stages, const Dims& shape) {
    for (const Stage& stage : stages) {
      Pointwise& step = steps.add(Pointwise{stage.combine, &stage.activation});
      if (stage.combine == Combine::none) continue;
      const Array& given = *inputs[stage.input];
      const Array& staged =
          call.input(given, Strides::any, given.dtype() == dtype ? dtype : real_result_of(dtype));
      step.operand.emplace(operands.add(staged.broadcast_to(shape)), setup.layout);
    }
  };
  add_steps(before_, inputs[0]->shape());
  add_steps(after_, call.result().shape);
  const std::span<const Pointwise> all(steps);
  run_filter(call, inputs, layer_->filter_for(call.device(), dtype),
             {all.first(before_.size()), all.last(after_.size()), other_weight_bytes_});
}

std::optional<int> Fused::source_axis(Operands inputs, int input, int axis) const {
  const std::optional<int> source = Convolution::source_axis(inputs, input, axis);
  if (!source || input < 2) return source;
  return broadcast_axis(*inputs[input], inputs[0]->rank(), axis);
}

bool Fused::slides_over(int input) const {
  const auto reads_it = [input](const Stage& stage) {
    return stage.combine != Combine::none && stage.input == input;
  };
  return input == 0 || std::ranges::any_of(before_, reads_it);
}

}  // namespace planish::conv
