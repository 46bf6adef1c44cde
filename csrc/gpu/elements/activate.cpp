#include "gpu/elements/activate.h"

#include "core/trace.h"
#include "elements/activate_arguments.h"
#include "gpu/elements/elements.h"
#include "gpu/elements/launch.h"

namespace planish::gpu {
namespace {

// `x`, or a copy in y's order if a thread would read it one cache line to an element.
Array in_order_of(const Array& y, const Array& x) {
  const Dims& own = x.strides();
  if (!is_read_across(coalesce<kMapOperands>(y.shape(), {&y.strides(), &own, &own}))) return x;
  Array copy = empty_in_order(x, x.dtype(), axis_order(y.layout()));
  convert(x, copy, false);
  return copy;
}

}  // namespace

void activate(const planish::conv::FusedActivation& activation, const Dims& channel_steps,
              const Array& x, const Array& y) {
  Context& context = Context::of(y.device());
  const Array input = in_order_of(y, x);
  trace_algorithm("packets");

  const std::optional<Array>& alphas = activation.channel_alphas;
  const MapOperand alpha =
      alphas ? operand_of(*alphas)
             : MapOperand{DType::float32, 0, static_cast<float>(activation.alpha)};
  const ActivateArguments gains{alphas ? activation.channel_gains->offset() - alphas->offset() : 0,
                                static_cast<float>(activation.gain)};
  const auto launch = [&](const MapLoop& loop, const MapOperands& operands) {
    const auto planned = plan_to_fit(context, [&](uint32_t max_threads) {
      return plan_packets(context.profile(), {"elements/activate", "activate_packets"}, loop,
                          operands, activation.code, max_threads);
    });
    context.dispatch(*planned.kernel, planned.plan.geometry,
                     {buffer_of(y), buffer_of(input), buffer_of(alphas ? *alphas : input),
                      bytes_of(planned.plan.arguments), bytes_of(gains)});
  };
  for_each_piece(
      context.profile(),
      coalesce<kMapOperands>(y.shape(), {&y.strides(), &input.strides(), &channel_steps}),
      {operand_of(y), operand_of(input), alpha}, launch);
}

}  // namespace planish::gpu
