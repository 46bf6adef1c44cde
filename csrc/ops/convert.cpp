#include "ops/convert.h"

#include "core/fail.h"
#include "core/views.h"
#include "cpu/elements/elements.h"
#include "gpu/elements/elements.h"
#include "ops/operation.h"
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

// A cast keeps the order of its input's axes in memory. A copy is row-major.
struct Conversion final : Copyable<Conversion> {
  Conversion() : Copyable("copy") {}
  Conversion(DType dtype, bool saturate) : Copyable("cast"), dtype(dtype), saturate(saturate) {}

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    const DType from = inputs[0]->dtype();
    const DType to = dtype.value_or(from);
    check_convertible(name, from, to);
    return {{inputs[0]->shape(), to},
            {.double_precision = is_double_precision(from) || is_double_precision(to)}};
  }

  void run(Call& call, Operands inputs) const override {
    const Array& x = *inputs[0];
    const Dims order = dtype ? result_order(x.shape(), x.layout(), x.layout()) : Dims{};
    const Array& input = call.input(x);
    convert(input, call.output(Strides::any, InPlace::safe, order), saturate);
  }

  std::vector<Keyword> keywords() const override {
    if (!dtype) return {{"x", Keyword::Operand{0}}};
    return {{"x", Keyword::Operand{0}}, {"dtype", *dtype}, {"saturate", saturate}};
  }

  std::optional<int> source_axis(Operands /*inputs*/, int /*input*/, int axis) const override {
    return axis;
  }

  std::optional<DType> dtype;
  bool saturate = false;
};

}  // namespace

void convert_into(const Array& source, const Array& destination) {
  check_convertible("planish", source.dtype(), destination.dtype());
  convert(source, destination, source.dtype() != destination.dtype());
}

Array copy(const Array& x, const Placement& placement) {
  return execute(Conversion(), std::array{&x}, placement);
}

Array cast(const Array& x, DType dtype, bool saturate, const Placement& placement) {
  return execute(Conversion(dtype, saturate), std::array{&x}, placement);
}

}  // namespace planish
