#include "graph/draft.h"

#include <cmath>

#include "ops/activation.h"
#include "ops/convert.h"
#include "planish/math.h"

namespace planish::graph {
namespace {

using conv::Combine;
using Kind = Activation::Kind;

const Placement kOnHost{.device = Device::cpu};

bool is_plain(const Pointwise& step) { return step.activation.kind == Kind::none; }

bool scales(Combine combine) { return combine == Combine::multiply || combine == Combine::divide; }

Array combined(Combine combine, const Array& left, const Array& right) {
  switch (combine) {
    case Combine::add: return math::add(left, right, kOnHost);
    case Combine::subtract: return math::subtract(left, right, kOnHost);
    case Combine::multiply: return math::multiply(left, right, kOnHost);
    default: return math::divide(left, right, kOnHost);
  }
}

std::optional<double> number_in(const Pointwise& step, const Values& constants) {
  if (step.operand == kAbsent || !is_plain(step)) return std::nullopt;
  const std::shared_ptr<const Array>& constant = constants[step.operand];
  if (!constant || constant->size() != 1) return std::nullopt;
  return constant->reshape({}).get<double>({});
}

// Within these, a factor in the weights neither overflows them nor loses their digits.
bool is_moderate(const Array& factors) {
  const Array values = dense_copy(factors, DType::float64);
  return std::all_of(
      values.data<double>(), values.data<double>() + values.size(),
      [](double factor) { return std::abs(factor) > 1e-12 && std::abs(factor) < 1e12; });
}

}  // namespace

Draft::Draft(const Node& node, const Values& shapes, Device device)
    : layer_(as<conv::Layer>(node)),
      shapes_(&shapes),
      device_(device),
      result_(spec_of(*shapes[node.outputs[0]])),
      x_(node.inputs[0]),
      residual_(node.inputs[1]),
      weight_(layer_->weight),
      bias_(layer_->bias),
      options_(layer_->options) {}

// The step's operand, if it is one number or one for each channel, as one for each. Half-precision
// weights would round once more, so nothing is folded into those.
std::optional<Array> Draft::channel_constant(const Pointwise& step, const Values& constants) const {
  if (step.operand == kAbsent || !is_plain(step) || !constants[step.operand]) return std::nullopt;
  const Array& constant = *constants[step.operand];
  const int rank = result_.shape.size();
  const int axis = conv::channel_axis(rank, layout());
  const bool is_by_channel = broadcast_axis(constant, rank, axis) != Operation::kNoAxis &&
                             constant.size() == result_.shape[axis];
  if (bits_of(result_.dtype) < 32 || (constant.size() != 1 && !is_by_channel)) return std::nullopt;
  return dense_copy(constant.reshape({-1}).broadcast_to({result_.shape[axis]}), result_.dtype);
}

bool Draft::fold_into_outputs(Combine combine, const Array& constant) {
  if (scales(combine) && !is_moderate(constant)) return false;
  if (scales(combine)) {
    const conv::Shape& shape = layer_->setup.shape;
    const Dims by_outputs = shape.transposed
                                ? Dims{shape.groups, shape.inputs, shape.outputs, shape.taps}
                                : Dims{shape.groups, 1, shape.outputs, shape.inputs * shape.taps};
    weight_ = combined(combine, dense_copy(weight_, result_.dtype).reshape(by_outputs),
                       constant.reshape({shape.groups, 1, shape.outputs, 1}))
                  .reshape(weight_.shape());
  }
  constexpr uint8_t kZero = 0;
  if (bias_ || !scales(combine)) {
    const Array bias = bias_.value_or(Array::wrap(&kZero, DType::uint8, {}));
    bias_ = combined(combine, dense_copy(bias, result_.dtype), constant);
  }
  return true;
}

bool Draft::append(const Pointwise& step, const Values& constants) {
  if (number_in(step, constants) == (scales(step.combine) ? 1 : 0)) return true;
  const bool ends_in_residual = after_.empty();
  const bool ends_in_post = ends_in_residual && residual_ == kAbsent;
  if (ends_in_post && options_.post.kind == Kind::none) {
    if (step.combine == Combine::none) {
      options_.post = step.activation;
      return is_changed_ = true;
    }
    const std::optional<Array> constant = channel_constant(step, constants);
    if (constant && fold_into_outputs(step.combine, *constant)) return is_changed_ = true;
  }
  if (ends_in_post && step.combine == Combine::add && is_plain(step) &&
      (*shapes_)[step.operand]->shape() == result_.shape) {
    residual_ = step.operand;
    return true;
  }
  if (!takes_any_step() && !suits_gpu_stores(step)) return false;
  after_.push_back(step);
  return true;
}

// A number is left alone, since it can go into the weights of the next layer.
bool Draft::suits_gpu_stores(const Pointwise& step) const {
  const bool commutes = step.combine == Combine::add || step.combine == Combine::multiply;
  if (!after_.empty() || !commutes || !is_plain(step)) return false;
  const Array& operand = *(*shapes_)[step.operand];
  return operand.dtype() == result_.dtype && operand.size() > 1;
}

// On a GPU the factors must be the same for all frames.
bool Draft::takes_norm(ConvLayout of_norm) const {
  return takes_any_step() || (of_norm == layout() && result_.shape.size() == 3);
}

void Draft::prepend_norm(Id input, std::span<const Id> factors) {
  before_.insert(before_.begin(), {{.combine = Combine::subtract, .operand = factors[0]},
                                   {.combine = Combine::multiply, .operand = factors[1]},
                                   {.combine = Combine::add, .operand = factors[2]}});
  x_ = input;
}

bool Draft::prepend(const Pointwise& step, Id input, const Values& constants) {
  const Kind pre = options_.pre.kind;
  const bool commutes_with_scaling =
      pre == Kind::none || pre == Kind::relu || pre == Kind::leaky_relu;
  if (before_.empty() && pre == Kind::none && step.combine == Combine::none) {
    options_.pre = step.activation;
    is_changed_ = true;
  } else if (before_.empty() && commutes_with_scaling && scales(step.combine) &&
             number_in(step, constants) > 0 && bits_of(result_.dtype) >= 32 &&
             is_moderate(*constants[step.operand])) {
    weight_ = combined(step.combine, dense_copy(weight_, result_.dtype),
                       dense_copy(constants[step.operand]->reshape({}), result_.dtype));
    is_changed_ = true;
  } else if (takes_any_step()) {
    before_.insert(before_.begin(), step);
  } else {
    return false;
  }
  x_ = input;
  return true;
}

void Draft::finish(Node& node, int64_t all_weight_bytes) const {
  const std::shared_ptr<const conv::Layer> layer =
      is_changed_ ? layer_->changed(weight_, bias_, options_) : layer_->shared_from_this();
  node.operation = layer;
  node.inputs = {x_, residual_};
  if (!takes_any_step() && before_.empty() && after_.empty()) return;

  const conv::Shape& shape = layer->setup.shape;
  const auto stages = [&](const std::vector<Pointwise>& steps, int64_t channels) {
    std::vector<conv::Fused::Stage> list;
    for (const Pointwise& step : steps) {
      list.push_back({step.combine, fuse(step.activation, channels, device_, result_.dtype),
                      static_cast<int>(node.inputs.size())});
      if (step.operand != kAbsent) node.inputs.push_back(step.operand);
    }
    return list;
  };
  std::vector<conv::Fused::Stage> before = stages(before_, shape.groups * shape.inputs);
  node.operation = std::make_shared<conv::Fused>(layer, std::move(before),
                                                 stages(after_, shape.groups * shape.outputs),
                                                 all_weight_bytes - weight_bytes());
}

}  // namespace planish::graph
