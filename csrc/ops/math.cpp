#include "planish/math.h"

#include "core/fail.h"
#include "core/views.h"
#include "cpu/elements/elements.h"
#include "gpu/elements/elements.h"
#include "ops/convert.h"
#include "ops/dtypes.h"
#include "ops/math.h"

namespace planish::math {
namespace {

void check_is_real(std::string_view name, std::string_view argument, DType dtype) {
  if (kind_of(dtype) == DTypeKind::complex || dtype == DType::float8_e8m0fnu) {
    fail<TypeError>(name, argument, " has dtype ", dtype, ", but must be a real number type");
  }
}

bool is_host_number(const Array& array) {
  return array.size() == 1 && array.device() == Device::cpu;
}

template <class Real>
Real value_of(const Array& number) {
  Real value = 0;
  convert_into(number, Array::wrap(&value, dtype_of<Real>(), number.shape()));
  return value;
}

MathOperation power_for(double exponent) {
  using enum MathOperation;
  constexpr std::pair<double, MathOperation> kSimplePowers[] = {
      {2, square},          {3, cube},           {0.5, root}, {-1, inverse},
      {-2, inverse_square}, {-0.5, inverse_root}};
  for (const auto& [simple, operation] : kSimplePowers) {
    if (exponent == simple) return operation;
  }
  return pow;
}

}  // namespace

Signature Function::infer(Operands inputs, const Stretch& /*stretch*/) const {
  const Array& first = *inputs.front();
  const Array& second = *inputs.back();
  const bool is_atan2 = operation == MathOperation::atan2;
  check_is_real(name, is_atan2 ? "y" : "x", first.dtype());
  check_is_real(name, is_atan2 ? "x" : "y", second.dtype());
  const std::optional<Dims> shape = broadcast_shapes(first.shape(), second.shape());
  if (!shape) {
    fail<ValueError>(name, "the shapes of x and y, ", (is_atan2 ? second : first).shape(), " and ",
                     (is_atan2 ? first : second).shape(), ", do not broadcast together");
  }
  const DType dtype = result_dtype(first.dtype(), second.dtype());
  return {{*shape, dtype},
          {.double_precision = dtype == DType::float64},
          first.device() == Device::cpu ? static_cast<int>(inputs.size()) - 1 : 0};
}

void Function::run(Call& call, Operands inputs) const {
  const Array& first = *inputs.front();
  const Array& second = *inputs.back();
  const bool is_power = operation == MathOperation::pow && is_host_number(second);
  const MathOperation chosen = is_power ? power_for(value_of<double>(second)) : operation;

  // A GPU gets a number with the dispatch, which spares an upload.
  const auto for_gpu = [&](const Array& array) -> gpu::MathInput {
    if (is_host_number(array)) return {nullptr, value_of<float>(array)};
    return {&call.input(array)};
  };
  const auto output = [&]() -> const Array& {
    const Dims order = result_order(call.result().shape, first.layout(), second.layout());
    return call.output(Strides::any, InPlace::safe, order);
  };
  const bool is_binary = takes_two_inputs(chosen);
  if (call.device() == Device::cpu) {
    const Array& a = call.input(first);
    const Array& b = is_binary ? call.input(second) : a;
    cpu::evaluate(chosen, a, b, output());
  } else {
    const gpu::MathInput a = for_gpu(first);
    const gpu::MathInput b = is_binary && &second != &first ? for_gpu(second) : a;
    gpu::evaluate(chosen, a, b, output());
  }
}

std::vector<Keyword> Function::keywords() const {
  using Operand = Keyword::Operand;
  if (operation == MathOperation::atan2) return {{"y", Operand{0}}, {"x", Operand{1}}};
  if (takes_two_inputs(operation)) return {{"x", Operand{0}}, {"y", Operand{1}}};
  return {{"x", Operand{0}}};
}

std::optional<int> Function::source_axis(Operands inputs, int input, int axis) const {
  return broadcast_axis(*inputs[input], std::max(inputs.front()->rank(), inputs.back()->rank()),
                        axis);
}

DType result_dtype(DType a, DType b) { return common_float(float_holding(a), float_holding(b)); }

#define PLANISH_DEFINE_BINARY(name)                                                      \
  Array name(const Array& x, const Array& y, const Placement& placement) {               \
    return execute(Function(#name, MathOperation::name), std::array{&x, &y}, placement); \
  }

#define PLANISH_DEFINE_UNARY(name)                                                   \
  Array name(const Array& x, const Placement& placement) {                           \
    return execute(Function(#name, MathOperation::name), std::array{&x}, placement); \
  }

PLANISH_DEFINE_BINARY(add)
PLANISH_DEFINE_BINARY(subtract)
PLANISH_DEFINE_BINARY(multiply)
PLANISH_DEFINE_BINARY(divide)
PLANISH_DEFINE_BINARY(pow)
PLANISH_DEFINE_BINARY(atan2)
PLANISH_DEFINE_UNARY(exp)
PLANISH_DEFINE_UNARY(exp2)
PLANISH_DEFINE_UNARY(expm1)
PLANISH_DEFINE_UNARY(log)
PLANISH_DEFINE_UNARY(log2)
PLANISH_DEFINE_UNARY(log1p)
PLANISH_DEFINE_UNARY(sin)
PLANISH_DEFINE_UNARY(cos)
PLANISH_DEFINE_UNARY(tan)
PLANISH_DEFINE_UNARY(asin)
PLANISH_DEFINE_UNARY(acos)
PLANISH_DEFINE_UNARY(atan)
PLANISH_DEFINE_UNARY(sinh)
PLANISH_DEFINE_UNARY(cosh)
PLANISH_DEFINE_UNARY(tanh)
PLANISH_DEFINE_UNARY(erf)

}  // namespace planish::math
