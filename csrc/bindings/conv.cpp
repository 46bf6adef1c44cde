// Convolution and activations.
#include "planish/conv.h"

#include <forward_list>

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

// None, a name, or the tuple (name, alpha) or (name, alpha, beta).
class ActivationArgument {
 public:
  ActivationArgument(const Name& name, nb::handle value) {
    if (value.is_none()) return;
    const size_t parts = nb::isinstance<nb::tuple>(value) ? nb::len(value) : 0;
    const bool has_alpha = parts == 2 || parts == 3;
    activation_.kind = to_choice(name, has_alpha ? value[0] : nb::borrow(value), kActivations);
    if (has_alpha)
      read({name.function, "alpha"}, value[1], activation_.alpha, activation_.channel_alphas);
    if (parts == 3)
      read({name.function, "beta"}, value[2], activation_.beta, activation_.channel_betas);
  }

  const Activation& get() const { return activation_; }

 private:
  void read(const Name& name, nb::handle value, std::optional<double>& number,
            std::optional<Array>& array) {
    if (nb::isinstance<nb::float_>(value)) {
      number = nb::cast<double>(value);
    } else if (!value.is_none()) {
      array = inputs_.emplace_front(name, value).array();
    }
  }

  std::forward_list<Input> inputs_;  // keep the arrays alive
  Activation activation_;
};

nb::object activate_array(nb::handle x, nb::handle activation, nb::handle layout, nb::handle out,
                          nb::handle device) {
  constexpr std::string_view kName = "activate";
  const Input data({kName, "x"}, x);
  const ActivationArgument argument({kName, "activation"}, activation);
  const ConvLayout axes = to_choice({kName, "layout"}, layout, kLayouts);
  return run(kName, data, out, device, [&](const Placement& placement) {
    return activate(data.array(), argument.get(), axes, placement);
  });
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
        bias({given.function(), "bias"}, given.get<"bias">()),
        pre({given.function(), "pre"}, given.get<"pre">()),
        post({given.function(), "post"}, given.get<"post">()) {
    if (weight.get() == nullptr) fail<TypeError>(given.function(), "weight must not be None");
    options.stride = given.get<"stride">(to_setting);
    options.padding = given.get<"padding">(to_padding);
    if (transposed) options.output_padding = given.get<"output_padding">(to_setting);
    options.dilation = given.get<"dilation">(to_setting);
    options.groups = given.get<"groups">(to_integer);
    options.padding_mode = given.get<"padding_mode">(kPaddingModes);
    options.layout = given.get<"layout">(kLayouts);
    options.pre = pre.get();
    options.post = post.get();
    options.algorithm = given.get<"algorithm">(kAlgorithms);
  }

  Operand weight;
  Operand bias;
  ActivationArgument pre;
  ActivationArgument post;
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
  define(module, "activate", activate_array);
  define(module, "prepare_conv1d", prepare<Conv1d>);
  define(module, "prepare_conv_transpose1d", prepare<ConvTranspose1d>);
}

}  // namespace planish::bindings
