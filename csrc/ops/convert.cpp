#include "ops/convert.h"

#include "core/fail.h"
#include "core/views.h"
#include "cpu/elements/elements.h"
#include "gpu/elements/elements.h"
#include "ops/call.h"
#include "planish/conversion.h"

namespace planish {
namespace {

void check_convertible(std::string_view function, DType source, DType destination) {
  if (source != destination &&
      (source == DType::float8_e8m0fnu || destination == DType::float8_e8m0fnu)) {
    fail<TypeError>(function, "cannot convert dtype ", source, " to ", destination,
                    ": float8_e8m0fnu is only for the scales of quantize");
  }
}

void convert(const Array& source, const Array& destination, bool saturate) {
  if (source.device() == Device::cpu) return cpu::convert(source, destination, saturate);
  gpu::convert(source, destination, saturate);
}

Array convert_call(std::string_view name, const Array& x, DType dtype, bool saturate,
                   const Dims& order, const Placement& placement) {
  check_convertible(name, x.dtype(), dtype);
  Call call(name, x, placement,
            {.double_precision = is_double_precision(x.dtype()) || is_double_precision(dtype)});
  const Array& input = call.input(x);
  convert(input, call.output(x.shape(), dtype, Strides::any, InPlace::safe, order), saturate);
  return call.finish();
}

}  // namespace

void convert_into(const Array& source, const Array& destination) {
  check_convertible("planish", source.dtype(), destination.dtype());
  convert(source, destination, source.dtype() != destination.dtype());
}

Array copy(const Array& x, const Placement& placement) {
  return convert_call("copy", x, x.dtype(), false, {}, placement);
}

Array cast(const Array& x, DType dtype, bool saturate, const Placement& placement) {
  const Dims order = result_order(x.shape(), x.layout(), x.layout());
  return convert_call("cast", x, dtype, saturate, order, placement);
}

}  // namespace planish
