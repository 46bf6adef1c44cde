// The norms.
#include "planish/norm.h"

#include "bindings/fields.h"
#include "bindings/module.h"
#include "ops/choices.h"

namespace planish::bindings {
namespace {

template <FieldName Key>
std::optional<Input> weights_of(const Fields& given) {
  return optional_input({given.function(), Key.text}, given.get<Key>());
}

const Array* array_of(const std::optional<Input>& input) {
  return input ? &input->array() : nullptr;
}

nb::object bound_layer_norm(const Fields& given) {
  const Input x = given.input<"x">();
  const std::optional<Input> weight = weights_of<"weight">(given);
  const std::optional<Input> bias = weights_of<"bias">(given);
  const double eps = given.get<"eps">(to_real);
  const int64_t axis = given.get<"axis">(to_integer);
  return given.run(x, [&](const Placement& placement) {
    return layer_norm(x.array(), array_of(weight), array_of(bias), eps, axis, placement);
  });
}

nb::object bound_rms_norm(const Fields& given) {
  const Input x = given.input<"x">();
  const std::optional<Input> weight = weights_of<"weight">(given);
  const double eps = given.get<"eps">(to_real);
  const int64_t axis = given.get<"axis">(to_integer);
  return given.run(x, [&](const Placement& placement) {
    return rms_norm(x.array(), array_of(weight), eps, axis, placement);
  });
}

nb::object bound_group_norm(const Fields& given) {
  const Input x = given.input<"x">();
  const int64_t groups = given.get<"groups">(to_integer);
  const std::optional<Input> weight = weights_of<"weight">(given);
  const std::optional<Input> bias = weights_of<"bias">(given);
  const double eps = given.get<"eps">(to_real);
  const ConvLayout layout = given.get<"layout">(kLayouts);
  return given.run(x, [&](const Placement& placement) {
    return group_norm(x.array(), groups, array_of(weight), array_of(bias), eps, layout, placement);
  });
}

}  // namespace

void bind_norms(nb::module_& module) {
  define_with_keywords<"x", "weight", "bias", "eps", "axis", "out", "device">(module, "layer_norm",
                                                                              bound_layer_norm);
  define_with_keywords<"x", "weight", "eps", "axis", "out", "device">(module, "rms_norm",
                                                                      bound_rms_norm);
  define_with_keywords<"x", "groups", "weight", "bias", "eps", "layout", "out", "device">(
      module, "group_norm", bound_group_norm);
}

}  // namespace planish::bindings
