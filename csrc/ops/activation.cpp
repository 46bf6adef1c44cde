#include "ops/activation.h"

#include "common/activations.h"
#include "core/arithmetic.h"
#include "core/views.h"
#include "cpu/elements/activate.h"
#include "cpu/elements/elements.h"
#include "gpu/elements/activate.h"
#include "gpu/elements/elements.h"
#include "ops/choices.h"
#include "ops/convert.h"
#include "ops/dtypes.h"

namespace planish {
namespace {

ActivationCode code_of(Activation::Kind kind) {
  switch (kind) {
    case Activation::Kind::none: return kNoActivation;
    case Activation::Kind::relu: return kRelu;
    case Activation::Kind::leaky_relu: return kLeakyRelu;
    case Activation::Kind::elu: return kElu;
    case Activation::Kind::gelu: return kGelu;
    case Activation::Kind::gelu_tanh: return kGeluTanh;
    case Activation::Kind::sigmoid: return kSigmoid;
    case Activation::Kind::silu: return kSilu;
    case Activation::Kind::tanh: return kTanh;
    case Activation::Kind::snake: return kSnake;
  }
  fail<ValueError>("Activation", "there is no kind ", static_cast<int>(kind));
}

void check_parameter(std::string_view function, std::string_view name, std::string_view parameter,
                     const std::optional<Array>& values, int64_t channels) {
  if (!values) return;
  if (kind_of(values->dtype()) == DTypeKind::complex) {
    fail<TypeError>(function, "the ", parameter, " of ", name, " must be real, got ",
                    values->dtype());
  }
  // Models keep them with axes of one around, for broadcasting.
  const Dims& shape = values->shape();
  const bool is_one_axis = std::ranges::find(shape, channels) != shape.end();
  if (values->size() != 1 && (values->size() != channels || !is_one_axis)) {
    fail<ValueError>(function, name, " needs one ", parameter, ", or one for each of ", channels,
                     " channels, got the shape ", shape);
  }
}

// Alpha or beta: an array, or else a number.
struct Parameter {
  Parameter(double given, const std::optional<Array>& values) : number(given) {
    if (!values) return;
    if (values->size() != 1 || values->device() != Device::cpu) {
      array = &*values;
      return;
    }
    const Untraced untraced;
    convert_into(*values, Array::wrap(&number, DType::float64, values->shape()));
  }

  bool is_on(Device device) const { return array != nullptr && array->device() == device; }

  void write_to(const Array& row) const {
    Array values =
        array != nullptr ? array->reshape({-1}) : Array::wrap(&number, DType::float64, {});
    if (values.device() != row.device()) {
      values = dense_copy(values.to(Device::cpu), row.dtype()).to(row.device());
    }
    convert_into(values.broadcast_to(row.shape()), row);
  }

  double number;
  const Array* array = nullptr;
};

// A row of alphas and a row of gains. It is made where they live, so that nothing is downloaded.
Array table_of(const Parameter& alpha, const Parameter& beta, int64_t channels, Device device,
               DType real) {
  constexpr int64_t kRowAlignment = 4;  // a shader reads this many at once
  const Untraced untraced;
  const Device home = alpha.is_on(device) || beta.is_on(device) ? device : Device::cpu;
  const Array table = Array::empty({2, round_up(channels, kRowAlignment)}, real, home);
  const Array rows = table.slice(1, 0, channels);
  const Array gains = rows.select(0, 1);
  alpha.write_to(rows.select(0, 0));
  beta.write_to(gains);
  if (home == Device::cpu) {
    cpu::evaluate(MathOperation::inverse, gains, gains, gains);
  } else {
    gpu::evaluate(MathOperation::inverse, {&gains}, {&gains}, gains);
  }
  return table.to(device).slice(1, 0, channels);
}

}  // namespace

void check_activation(std::string_view function, std::string_view name,
                      const Activation& activation, int64_t channels) {
  const ActivationCode code = code_of(activation.kind);
  if ((activation.alpha || activation.channel_alphas) && !takes_alpha(code)) {
    fail<ValueError>(function, name, " has an alpha, which only leaky_relu, elu and snake take");
  }
  if ((activation.beta || activation.channel_betas) && code != kSnake) {
    fail<ValueError>(function, name, " has a beta, which only snake takes");
  }
  check_parameter(function, name, "alpha", activation.channel_alphas, channels);
  check_parameter(function, name, "beta", activation.channel_betas, channels);
}

Activation with_own_parameters(Activation activation) {
  for (std::optional<Array>* values : {&activation.channel_alphas, &activation.channel_betas}) {
    if (*values) *values = read_only_host_copy(**values);
  }
  return activation;
}

Keyword::Value keyword_of(const Activation& activation) {
  const auto either = [](const std::optional<Array>& values, std::optional<double> number) {
    return values ? Keyword::Value(*values) : Keyword::Value(number);
  };
  return Keyword::Tuple{name_in(kActivations, activation.kind),
                        either(activation.channel_alphas, activation.alpha),
                        either(activation.channel_betas, activation.beta)};
}

conv::FusedActivation fuse(const Activation& activation, int64_t channels, Device device,
                           DType dtype) {
  const ActivationCode code = code_of(activation.kind);
  if (!takes_alpha(code)) return {code};
  const Parameter alpha(activation.alpha.value_or(code == kLeakyRelu ? 0.01 : 1),
                        activation.channel_alphas);
  const bool has_beta = activation.beta || activation.channel_betas;
  const Parameter beta =
      has_beta ? Parameter(activation.beta.value_or(1), activation.channel_betas) : alpha;
  if (alpha.array == nullptr && beta.array == nullptr) return {code, alpha.number, 1 / beta.number};
  const Array table = table_of(alpha, beta, channels, device, real_result_of(dtype));
  return {.code = code, .channel_alphas = table.select(0, 0), .channel_gains = table.select(0, 1)};
}

Signature Activate::infer(Operands inputs, const Stretch& /*stretch*/) const {
  const Array& x = *inputs[0];
  check_real(name, "x", x);
  check_activation(name, "activation", activation, channels_of(x));
  const DType dtype = float_holding(x.dtype());
  return {{x.shape(), dtype}, {.double_precision = dtype == DType::float64}};
}

void Activate::run(Call& call, Operands inputs) const {
  const Layout& given = inputs[0]->layout();
  const Array& x = call.input(*inputs[0]);
  const Array& y = call.output(Strides::any, InPlace::safe, result_order(x.shape(), given, given));
  if (y.size() == 0) return;
  const conv::FusedActivation fused = fuse(activation, channels_of(x), y.device(), y.dtype());
  Dims channel_steps = Dims::filled(x.rank(), 0);
  if (fused.channel_alphas && x.rank() > 0) channel_steps[channel_axis(x.rank())] = 1;
  (y.device() == Device::cpu ? cpu::activate : gpu::activate)(fused, channel_steps, x, y);
}

std::shared_ptr<const Operation> Activate::keep() const {
  return std::make_shared<Activate>(with_own_parameters(activation), layout);
}

std::vector<Keyword> Activate::keywords() const {
  return {{"x", Keyword::Operand{0}},
          {"activation", keyword_of(activation)},
          {"layout", name_in(kLayouts, layout)}};
}

std::optional<int> Activate::source_axis(Operands inputs, int /*input*/, int axis) const {
  const auto has_many = [](const std::optional<Array>& values) {
    return values && values->size() != 1;
  };
  const bool varies = has_many(activation.channel_alphas) || has_many(activation.channel_betas);
  if (varies && axis == channel_axis(inputs[0]->rank())) return std::nullopt;
  return axis;
}

Array activate(const Array& x, const Activation& activation, ConvLayout layout,
               const Placement& placement) {
  return execute(Activate(activation, layout), std::array{&x}, placement);
}

}  // namespace planish
