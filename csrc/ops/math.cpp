#include "planish/math.h"

#include "core/fail.h"
#include "core/views.h"
#include "cpu/elements/elements.h"
#include "gpu/elements/elements.h"
#include "ops/call.h"
#include "ops/convert.h"

namespace planish::math {
namespace {

DType computed_as(DType dtype) {
  if (kind_of(dtype) == DTypeKind::floating && bits_of(dtype) >= 16) return dtype;
  return bits_of(dtype) <= 16 ? DType::float32 : DType::float64;
}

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

Array evaluate(std::string_view name, MathOperation operation, const Array& first,
               const Array& second, const Placement& placement) {
  const bool is_atan2 = operation == MathOperation::atan2;
  check_is_real(name, is_atan2 ? "y" : "x", first.dtype());
  check_is_real(name, is_atan2 ? "x" : "y", second.dtype());
  const std::optional<Dims> shape = broadcast_shapes(first.shape(), second.shape());
  if (!shape) {
    fail<ValueError>(name, "the shapes of x and y, ", (is_atan2 ? second : first).shape(), " and ",
                     (is_atan2 ? first : second).shape(), ", do not broadcast together");
  }
  const DType dtype = result_dtype(first.dtype(), second.dtype());
  if (operation == MathOperation::pow && is_host_number(second))
    operation = power_for(value_of<double>(second));

  Call call(name, first.device() == Device::cpu ? second : first, placement,
            {.double_precision = dtype == DType::float64});
  // A GPU gets a number with the dispatch, which spares an upload.
  const auto for_gpu = [&](const Array& array) -> gpu::MathInput {
    if (is_host_number(array)) return {nullptr, value_of<float>(array)};
    return {&call.input(array)};
  };
  const auto output = [&]() -> const Array& {
    const Dims order = result_order(*shape, first.layout(), second.layout());
    return call.output(*shape, dtype, Strides::any, InPlace::safe, order);
  };
  const bool is_binary = takes_two_inputs(operation);
  if (call.device() == Device::cpu) {
    const Array& a = call.input(first);
    const Array& b = is_binary ? call.input(second) : a;
    cpu::evaluate(operation, a, b, output());
  } else {
    const gpu::MathInput a = for_gpu(first);
    const gpu::MathInput b = is_binary && &second != &first ? for_gpu(second) : a;
    gpu::evaluate(operation, a, b, output());
  }
  return call.finish();
}

}  // namespace

DType result_dtype(DType a, DType b) {
  const DType first = computed_as(a);
  const DType second = computed_as(b);
  if (first == second) return first;
  return first == DType::float64 || second == DType::float64 ? DType::float64 : DType::float32;
}

#define PLANISH_DEFINE_BINARY(name)                                        \
  Array name(const Array& x, const Array& y, const Placement& placement) { \
    return evaluate(#name, MathOperation::name, x, y, placement);          \
  }

#define PLANISH_DEFINE_UNARY(name)                                \
  Array name(const Array& x, const Placement& placement) {        \
    return evaluate(#name, MathOperation::name, x, x, placement); \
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
