#include "ops/conv/fused.h"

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
  std::forward_list<Array> operands;
  const auto steps_of = [&](const std::vector<Stage>& stages, const Dims& shape) {
    std::vector<Pointwise> steps;
    for (const Stage& stage : stages) {
      steps.push_back({stage.combine, &stage.activation});
      if (stage.combine == Combine::none) continue;
      const Array& given = *inputs[stage.input];
      const Array& staged =
          call.input(given, Strides::any, given.dtype() == dtype ? dtype : real_result_of(dtype));
      steps.back().operand.emplace(operands.emplace_front(staged.broadcast_to(shape)),
                                   setup.layout);
    }
    return steps;
  };
  run_filter(call, inputs, layer_->filter_for(call.device(), dtype),
             {steps_of(before_, inputs[0]->shape()), steps_of(after_, call.result().shape),
              other_weight_bytes_});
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
