// fftshift and ifftshift, as copies of the blocks that change places.
#include "ops/convert.h"
#include "ops/operation.h"
#include "planish/fft.h"

namespace planish {
namespace {

// Moves each element shifts[axis] places on, around the end, along the axes from `axis`.
void roll(const Array& from, const Array& to, const Dims& shifts, int axis) {
  if (from.size() == 0) return;
  if (axis == from.rank()) return convert_into(from, to);
  const int64_t length = from.shape()[axis];
  const int64_t shift = shifts[axis] % length;
  roll(from.slice(axis, 0, length - shift), to.slice(axis, shift, length), shifts, axis + 1);
  roll(from.slice(axis, length - shift, length), to.slice(axis, 0, shift), shifts, axis + 1);
}

struct Shift final : Copyable<Shift> {
  Shift(bool inverse, const std::optional<Dims>& axes)
      : Copyable(inverse ? "ifftshift" : "fftshift"), inverse(inverse), axes(axes) {}

  Dims shifts_for(const Array& x) const {
    Dims shifts = Dims::filled(x.rank(), 0);
    for (int index = 0; index < (axes ? axes->size() : x.rank()); ++index) {
      const int axis = axes ? normalize_axis(name, (*axes)[index], x.rank()) : index;
      shifts[axis] += (x.shape()[axis] + (inverse ? 1 : 0)) / 2;
    }
    return shifts;
  }

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    shifts_for(*inputs[0]);
    return {spec_of(*inputs[0]), {.double_precision = is_double_precision(inputs[0]->dtype())}};
  }

  void run(Call& call, Operands inputs) const override {
    const Array& input = call.input(*inputs[0]);
    roll(input, call.output(), shifts_for(input), 0);
  }

  std::vector<Keyword> keywords() const override {
    return {{"x", Keyword::Operand{0}}, {"axes", axes}};
  }

  std::optional<int> source_axis(Operands inputs, int /*input*/, int axis) const override {
    return shifts_for(*inputs[0])[axis] == 0 ? std::optional(axis) : std::nullopt;
  }

  bool inverse;
  std::optional<Dims> axes;
};

}  // namespace

Array fftshift(const Array& x, const std::optional<Dims>& axes, const Placement& placement) {
  return execute(Shift(false, axes), std::array{&x}, placement);
}

Array ifftshift(const Array& x, const std::optional<Dims>& axes, const Placement& placement) {
  return execute(Shift(true, axes), std::array{&x}, placement);
}

}  // namespace planish
