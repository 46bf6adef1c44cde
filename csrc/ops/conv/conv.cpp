// conv1d, conv_transpose1d and their prepared layers.
#include "ops/activation.h"
#include "ops/conv/layer.h"
#include "ops/convert.h"
#include "ops/dtypes.h"

namespace planish {
namespace conv {
namespace {

// `stage(array, dtype)` gives a dense array of that dtype on the device.
template <class Stage>
Filter make_filter(const Setup& setup, const Array& weight, const Array* bias,
                   const ConvOptions& options, Device device, DType dtype, const Stage& stage) {
  const Shape& shape = setup.shape;
  const DType stored = device == Device::cpu ? real_result_of(dtype) : dtype;
  return {.shape = shape,
          .parts = parts_of(shape),
          .padding_mode = setup.padding_mode,
          .algorithm = options.algorithm,
          .is_reused = false,
          .weight = stage(weight, stored),
          .bias = bias != nullptr ? std::optional(stage(*bias, stored)) : std::nullopt,
          .pre = fuse(options.pre, shape.groups * shape.inputs, device, dtype),
          .post = fuse(options.post, shape.groups * shape.outputs, device, dtype)};
}

ConvOptions with_own_alphas(ConvOptions options) {
  options.pre = with_own_parameters(options.pre);
  options.post = with_own_parameters(options.post);
  return options;
}

// Its inputs are x, the residual, the weight and the bias.
class Function final : public Convolution {
 public:
  Function(const Setup& setup, const ConvOptions& options)
      : Convolution(setup), options_(&options) {}

  // A compiled function may be given other weights than it was traced with.
  Signature infer(Operands inputs, const Stretch& stretch) const override {
    if (own_options_ != nullptr) {
      const Shape found =
          Setup(name, setup.shape.transposed, *inputs[2], inputs[3], *options_).shape;
      const Shape& traced = setup.shape;
      if (found.inputs != traced.inputs || found.outputs != traced.outputs ||
          found.taps != traced.taps)
        fail<ValueError>(name, "weight has the shape ", inputs[2]->shape(),
                         ", unlike the one that was traced");
    }
    return Convolution::infer(inputs, stretch);
  }

  void run(Call& call, Operands inputs) const override {
    const auto stage = [&](const Array& array, DType wanted) {
      return call.input(array, Strides::dense, wanted);
    };
    run_filter(call, inputs,
               make_filter(setup, *inputs[2], inputs[3], *options_, call.device(),
                           call.result().dtype, stage));
  }

  std::shared_ptr<const Operation> keep() const override {
    const auto kept = std::make_shared<Function>(*this);
    kept->own_options_ = std::make_shared<ConvOptions>(with_own_alphas(*options_));
    kept->options_ = kept->own_options_.get();
    return kept;
  }

  std::vector<Keyword> keywords() const override {
    return keywords_with(Keyword::Operand{2}, Keyword::Operand{3}, *options_);
  }

 private:
  const ConvOptions* options_;
  std::shared_ptr<const ConvOptions> own_options_;
};

Array convolve(const Setup& setup, const Array& x, const Array& weight, const Array* bias,
               const ConvOptions& options, const Array* residual, const Placement& placement) {
  // A compiled function packs its constant weights once.
  if (is_placeholder(&x) && !is_placeholder(&weight) && !is_placeholder(bias)) {
    const auto layer = std::make_shared<Layer>(setup, weight, bias, options);
    return execute(*layer, std::array{&x, residual}, placement);
  }
  return execute(Function(setup, options), std::array{&x, residual, &weight, bias}, placement);
}

}  // namespace

Layer::Layer(const Setup& setup, const Array& weight, const Array* bias, const ConvOptions& options)
    : Convolution(setup),
      weight(read_only_host_copy(weight)),
      bias(bias != nullptr ? std::optional(read_only_host_copy(*bias)) : std::nullopt),
      options(with_own_alphas(options)) {}

void Layer::run(Call& call, Operands inputs) const {
  if (Carry* carry = call.stretch().carry; carry != nullptr && call.result().size() > 0) {
    if (suits_partitions(call, inputs)) return run_in_partitions(call, *inputs[0]);
    carry->after = nullptr;
  }
  run_filter(call, inputs, filter_for(call.device(), call.result().dtype));
}

const Filter& Layer::filter_for(Device device, DType dtype) const {
  const std::pair key(device, device == Device::cpu ? real_result_of(dtype) : dtype);
  {
    const std::scoped_lock lock(tables_mutex());
    if (const auto found = filters_.find(key); found != filters_.end()) return *found->second;
  }
  const auto stage = [device](const Array& array, DType wanted) {
    return (array.dtype() == wanted ? array : dense_copy(array, wanted)).to(device);
  };
  const auto filter = std::make_shared<Filter>(
      make_filter(setup, weight, bias ? &*bias : nullptr, options, device, dtype, stage));
  filter->is_reused = true;
  const std::scoped_lock lock(tables_mutex());
  return *filters_.try_emplace(key, filter).first->second;
}

}  // namespace conv

Array conv1d(const Array& x, const Array& weight, const Array* bias, const ConvOptions& options,
             const Array* residual, const Placement& placement) {
  const conv::Setup setup("conv1d", false, weight, bias, options);
  return conv::convolve(setup, x, weight, bias, options, residual, placement);
}

Array conv_transpose1d(const Array& x, const Array& weight, const Array* bias,
                       const ConvOptions& options, const Array* residual,
                       const Placement& placement) {
  const conv::Setup setup("conv_transpose1d", true, weight, bias, options);
  return conv::convolve(setup, x, weight, bias, options, residual, placement);
}

ConvLayer::ConvLayer(bool transposed, const Array& weight, const Array* bias,
                     const ConvOptions& options) {
  const conv::Setup setup(transposed ? "ConvTranspose1d" : "Conv1d", transposed, weight, bias,
                          options);
  layer_ = std::make_shared<conv::Layer>(setup, weight, bias, options);
}

Array ConvLayer::operator()(const Array& x, const Array* residual,
                            const Placement& placement) const {
  return execute(*layer_, std::array{&x, residual}, placement);
}

ConvStream ConvLayer::stream() const {
  if (layer_->setup.padding_mode == PaddingMode::circular) {
    fail<ValueError>(layer_->name, "padding_mode 'circular' cannot stream");
  }
  return ConvStream(layer_);
}

const Array& ConvLayer::weight() const { return layer_->weight; }

const std::optional<Array>& ConvLayer::bias() const { return layer_->bias; }

}  // namespace planish
