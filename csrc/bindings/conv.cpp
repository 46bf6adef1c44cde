// Convolution.
#include "planish/conv.h"

#include "bindings/fields.h"
#include "bindings/module.h"
#include "bindings/stream.h"
#include "core/fail.h"
#include "ops/choices.h"

namespace planish::bindings {
namespace {

constexpr Choice<Padding::Rule> kPaddingRules[] = {{"valid", Padding::Rule::given},
                                                   {"same", Padding::Rule::same},
                                                   {"causal", Padding::Rule::causal}};

bool is_list_or_tuple(nb::handle value) {
  return nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value);
}

// torch's modules hold their settings as tuples of one.
int64_t to_setting(Name name, nb::handle value) {
  if (is_list_or_tuple(value) && nb::len(value) == 1) return to_integer(name, value[0]);
  return to_integer(name, value);
}

Padding to_padding(Name name, nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return to_choice(name, value, kPaddingRules);
  if (!is_list_or_tuple(value) || nb::len(value) == 1) return to_setting(name, value);
  if (nb::len(value) != 2) {
    fail<ValueError>(name.function, "padding must be an integer, (left, right), 'valid', 'same' ",
                     "or 'causal', got ", repr_of(value));
  }
  return {to_integer(name, value[0]), to_integer(name, value[1])};
}

// None, a name, or the tuple (name, alpha). `alphas` keeps an array of them alive.
Activation to_activation(Name name, nb::handle value, std::optional<Input>& alphas) {
  if (value.is_none()) return {};
  const bool is_pair = nb::isinstance<nb::tuple>(value) && nb::len(value) == 2;
  const nb::object kind = is_pair ? value[0] : nb::borrow(value);
  const nb::object alpha = is_pair ? value[1] : nb::none();
  Activation activation{to_choice(name, kind, kActivations)};
  if (alpha.is_none()) return activation;
  if (nb::isinstance<nb::float_>(alpha)) {
    activation.alpha = nb::cast<double>(alpha);
  } else {
    activation.channel_alphas = alphas.emplace(Name{name.function, "alpha"}, alpha).array();
  }
  return activation;
}

// An operand beside the data, or None. A list takes the dtype of the others.
class Operand {
 public:
  Operand(const Name& name, nb::handle value) : input_(optional_input(name, value)) {
    if (!input_ || !is_list_or_tuple(value)) return;
    const Array& array = input_->array();
    Storage storage = array.storage();
    storage.is_untyped = true;
    untyped_.emplace(storage, array.dtype(), array.layout());
  }

  const Array* get() const { return untyped_ ? &*untyped_ : input_ ? &input_->array() : nullptr; }

 private:
  std::optional<Input> input_;
  std::optional<Array> untyped_;
};

// The arguments that a function and a layer both take.
struct Arguments {
  Arguments(const Fields& given, bool transposed)
      : weight({given.function(), "weight"}, given.get<"weight">()),
        bias({given.function(), "bias"}, given.get<"bias">()) {
    if (weight.get() == nullptr) fail<TypeError>(given.function(), "weight must not be None");
    options.stride = given.get<"stride">(to_setting);
    options.padding = given.get<"padding">(to_padding);
    if (transposed) options.output_padding = given.get<"output_padding">(to_setting);
    options.dilation = given.get<"dilation">(to_setting);
    options.groups = given.get<"groups">(to_integer);
    options.padding_mode = given.get<"padding_mode">(kPaddingModes);
    options.layout = given.get<"layout">(kLayouts);
    options.pre = to_activation({given.function(), "pre"}, given.get<"pre">(), pre_alphas);
    options.post = to_activation({given.function(), "post"}, given.get<"post">(), post_alphas);
    options.algorithm = given.get<"algorithm">(kAlgorithms);
  }

  Operand weight;
  Operand bias;
  std::optional<Input> pre_alphas;
  std::optional<Input> post_alphas;
  ConvOptions options;
};

template <bool Transposed>
nb::object convolve(const Fields& given) {
  const Input x = given.input<"x">();
  const Arguments layer(given, Transposed);
  const Operand residual({given.function(), "residual"}, given.get<"residual">());
  return given.run(x, [&](const Placement& placement) {
    return (Transposed ? conv_transpose1d : conv1d)(
        x.array(), *layer.weight.get(), layer.bias.get(), layer.options, residual.get(), placement);
  });
}

struct Layer {
  nb::object call(nb::handle x, nb::handle residual, nb::handle out, nb::handle device) const {
    const Input data({name, "x"}, x);
    const Operand added({name, "residual"}, residual);
    return run(name, data, out, device, [&](const Placement& placement) {
      return layer(data.array(), added.get(), placement);
    });
  }

  std::string_view name;
  ConvLayer layer;
};

template <class Prepared>
Layer prepare(nb::handle arguments) {
  constexpr bool transposed = std::is_same_v<Prepared, ConvTranspose1d>;
  const Fields given(transposed ? "ConvTranspose1d" : "Conv1d", arguments);
  const Arguments layer(given, transposed);
  return {given.function(), without_gil([&]() -> ConvLayer {
            return Prepared(*layer.weight.get(), layer.bias.get(), layer.options);
          })};
}

}  // namespace

void bind_conv(nb::module_& module) {
  nb::class_<Layer>(module, "ConvLayer")
      .def("call", &Layer::call, nb::arg().none(), nb::arg().none(), nb::arg().none(),
           nb::arg().none())
      .def("weight", [](const Layer& self) { return to_numpy(self.layer.weight()); })
      .def("bias", [](const Layer& self) {
        return self.layer.bias() ? to_numpy(*self.layer.bias()) : nb::none();
      });
  using State = StreamState<ConvStream>;
  const auto start = [](State* self, const Layer& layer, nb::handle device) {
    new (self) State(layer.name, layer.layer.stream(), device);
  };
  State::bind(module, "ConvStream")
      .def("__init__", start, nb::arg(), nb::arg().none())
      .def("flush", &State::flush<>);

  constexpr auto define_function =
      define_with_keywords<"x", "weight", "bias", "stride", "padding", "output_padding", "dilation",
                           "groups", "padding_mode", "layout", "pre", "post", "residual",
                           "algorithm", "out", "device">;
  define_function(module, "conv1d", convolve<false>);
  define_function(module, "conv_transpose1d", convolve<true>);
  define(module, "prepare_conv1d", prepare<Conv1d>);
  define(module, "prepare_conv_transpose1d", prepare<ConvTranspose1d>);
}

}  // namespace planish::bindings
