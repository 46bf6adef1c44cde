// Launches output = f(first, second), with broadcasting. An input that is dense along another axis
// than the output is transposed first.
#include "core/trace.h"
#include "gpu/elements/elements.h"
#include "gpu/elements/launch.h"

namespace planish::gpu {
namespace {

// An input of planish.math, seen with the output's shape.
class MathOperand {
 public:
  MathOperand(MathInput input, const Array& output)
      : array_(input.array != nullptr ? input.array : &output),
        number_(input.array != nullptr ? std::nullopt : std::optional(input.number)),
        strides_(broadcast_strides(number_ ? Layout{} : array_->layout(), output.rank())) {
    const Dims& own = strides_;
    if (is_read_across(coalesce<kMapOperands>(output.shape(), {&output.strides(), &own, &own})))
      transpose_like(output);
  }

  const Array& array() const { return transposed_ ? *transposed_ : *array_; }
  const Dims& strides() const { return strides_; }
  MapOperand operand() const {
    return number_ ? MapOperand{DType::float32, 0, number_} : operand_of(array());
  }

 private:
  void transpose_like(const Array& output) {
    Layout distinct{output.shape(), strides_, array_->offset()};
    for (int axis = 0; axis < output.rank(); ++axis) {
      if (strides_[axis] == 0) distinct.shape[axis] = 1;
    }
    const Array source = array_->with_layout(distinct);
    transposed_ = empty_in_order(source, source.dtype(), axis_order(output.layout()));
    convert(source, *transposed_, false);
    strides_ = broadcast_strides(transposed_->layout(), output.rank());
  }

  const Array* array_;  // for a number, any array, since every buffer must be bound
  std::optional<float> number_;
  Dims strides_;
  std::optional<Array> transposed_;
};

}  // namespace

void evaluate(MathOperation operation, MathInput first, MathInput second, const Array& output) {
  if (output.size() == 0) return;
  Context& context = Context::of(output.device());
  const MathOperand a(first, output);
  const bool is_same = first.array != nullptr && first.array == second.array;
  const MathOperand b = is_same ? a : MathOperand(second, output);
  const MapLoop whole_loop =
      coalesce<kMapOperands>(output.shape(), {&output.strides(), &a.strides(), &b.strides()});
  trace_algorithm("packets");

  const MapOperands whole = {operand_of(output), a.operand(), b.operand()};
  for_each_piece(context.profile(), whole_loop, whole,
                 [&](const MapLoop& loop, const MapOperands& operands) {
                   const auto [plan, kernel] = plan_to_fit(context, [&](uint32_t max_threads) {
                     return plan_packets(context.profile(), {"elements/math", "math_packets"}, loop,
                                         operands, static_cast<uint32_t>(operation), max_threads);
                   });
                   context.dispatch(*kernel, plan.geometry,
                                    {buffer_of(output), buffer_of(a.array()), buffer_of(b.array()),
                                     bytes_of(plan.arguments)});
                 });
}

}  // namespace planish::gpu
