// Cosine and sine transforms, an axis at a time.
#include <algorithm>

#include "core/fail.h"
#include "cpu/fft/fft.h"
#include "gpu/fft/cosine.h"
#include "ops/choices.h"
#include "ops/fft_input.h"
#include "ops/signal/lines.h"
#include "planish/fft.h"

namespace planish {
namespace {

// Keeps the places in a line's FFT within 31 bits.
constexpr int64_t kLongestLine = 1 << 28;

void transform_axis(const fourier::CosineKey& key, int axis, const Array& input,
                    const Array& output) {
  if (output.device() == Device::cpu)
    return cpu::fft::run(fourier::CosineProblem{key, axis, input, output});
  const Array from = signal::time_last(input, axis);
  const Array to = signal::time_last(output, axis);
  const bool is_direct = to.layout().is_dense();
  const Array rows = is_direct ? to : Array::empty(to.shape(), to.dtype(), to.device());
  gpu::fft::run(
      {key, 1,
       signal::as_clips(from.layout().is_dense() ? from : dense_copy(from, from.dtype()), 1),
       signal::as_clips(rows, 1)},
      cpu::fft::transform_table);
  if (!is_direct) convert_into(rows, to);
}

struct Function {
  std::string_view name;
  bool is_sine;
  bool is_inverse;
};

struct Trigonometric final : Copyable<Trigonometric> {
  Trigonometric(const Function& function, const DctnOptions& options, int rank)
      : Copyable(function.name),
        function(function),
        options(options),
        axes(options.axes.value_or(Dims{})) {
    if (options.type < 1 || options.type > 4) {
      fail<ValueError>(name, "type must be from 1 to 4, got ", options.type);
    }
    const int count = options.s ? options.s->size() : rank;
    for (int axis = -count; !options.axes && axis < 0; ++axis) axes.push_back(axis);
    if (options.s && options.s->size() != axes.size()) {
      fail<ValueError>(name, "s ", *options.s, " and axes ", axes, " differ in length");
    }
  }

  bool has_one_axis() const { return !name.ends_with('n'); }

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    const Array& x = *inputs[0];
    const DType readable = readable_by_fft(x.dtype());
    Spec result{x.shape(),
                kind_of(readable) == DTypeKind::complex ? readable : real_result_of(readable)};
    const int64_t least = options.type == 1 && !function.is_sine ? 2 : 1;
    Dims seen;
    for (int index = 0; index < axes.size(); ++index) {
      const int axis = normalize_axis(name, axes[index], x.rank());
      if (std::ranges::count(seen, axis) > 0)
        fail<ValueError>(name, "axes must differ, got ", axes);
      seen.push_back(axis);
      int64_t& n = result.shape[axis];
      if (options.s && ((*options.s)[index] != -1 || has_one_axis())) n = (*options.s)[index];
      if (n < least || n > kLongestLine || x.shape()[axis] == 0 || x.shape()[axis] > INT32_MAX) {
        fail<ValueError>(name, "needs from ", least, " to ", kLongestLine, " points, but axis ",
                         axis, " of shape ", x.shape(), " is to have ", n);
      }
    }
    return {result, {.double_precision = is_double_precision(readable)}};
  }

  void run(Call& call, Operands inputs) const override {
    const Spec& spec = call.result();
    const DType real = real_result_of(spec.dtype);
    // The parts of complex values are one more axis of the batch.
    const auto parts_of = [&](const Array& array) {
      return array.dtype() == real ? array : array.expand(array.rank()).view(real);
    };
    Array values = parts_of(call.input(*inputs[0], Strides::any, spec.dtype));
    const Array result = parts_of(call.output(Strides::any, InPlace::safe));
    if (result.size() == 0) return;
    if (axes.empty() && overlap_of(values, result) == Overlap::none) convert_into(values, result);

    for (const int64_t given : axes) {
      const int axis = normalize_axis(name, given, spec.shape.size());
      Dims shape = values.shape();
      shape[axis] = spec.shape[axis];
      Array target = shape == result.shape() ? result : Array::empty(shape, real, call.device());
      transform_axis(key_for(shape[axis], spec.dtype != real), axis, values, target);
      values = std::move(target);
    }
  }

  // An inverse is the transposed transform, with the scale on the other side.
  fourier::CosineKey key_for(int64_t length, bool is_complex) const {
    const bool swaps = function.is_inverse && (options.type == 2 || options.type == 3);
    const bool is_ortho = options.norm == Norm::ortho;
    const Norm opposite = options.norm == Norm::backward ? Norm::forward : Norm::backward;
    return {.length = length,
            .type = static_cast<uint8_t>(swaps ? 5 - options.type : options.type),
            .is_sine = function.is_sine,
            // scipy ignores the option for complex data.
            .is_orthogonal = is_complex ? is_ortho : options.orthogonalize.value_or(is_ortho),
            .norm = function.is_inverse && !is_ortho ? opposite : options.norm};
  }

  std::vector<Keyword> keywords() const override {
    const Keyword::Value n =
        options.s && has_one_axis() ? Keyword::Value((*options.s)[0]) : Keyword::Value();
    return {{"x", Keyword::Operand{0}},
            {"type", options.type},
            has_one_axis() ? Keyword{"n", n} : Keyword{"s", options.s},
            has_one_axis() ? Keyword{"axis", axes[0]} : Keyword{"axes", axes},
            {"norm", name_in(kNorms, options.norm)},
            {"orthogonalize", options.orthogonalize}};
  }

  std::optional<int> source_axis(Operands inputs, int /*input*/, int axis) const override {
    const auto is_it = [&](int64_t given) {
      return normalize_axis(name, given, inputs[0]->rank()) == axis;
    };
    return std::ranges::any_of(axes, is_it) ? std::nullopt : std::optional(axis);
  }

  Function function;
  DctnOptions options;
  Dims axes;
};

Array transform(const Function& function, const Array& x, const DctnOptions& options,
                const Placement& placement) {
  return execute(Trigonometric(function, options, x.rank()), std::array{&x}, placement);
}

Array transform(const Function& function, const Array& x, const DctOptions& options,
                const Placement& placement) {
  const std::optional<Dims> s = options.n ? std::optional(Dims{*options.n}) : std::nullopt;
  return transform(
      function, x,
      DctnOptions{options.type, s, Dims{options.axis}, options.norm, options.orthogonalize},
      placement);
}

}  // namespace

Array dct(const Array& x, const DctOptions& options, const Placement& placement) {
  return transform({"dct", false, false}, x, options, placement);
}
Array idct(const Array& x, const DctOptions& options, const Placement& placement) {
  return transform({"idct", false, true}, x, options, placement);
}
Array dst(const Array& x, const DctOptions& options, const Placement& placement) {
  return transform({"dst", true, false}, x, options, placement);
}
Array idst(const Array& x, const DctOptions& options, const Placement& placement) {
  return transform({"idst", true, true}, x, options, placement);
}
Array dctn(const Array& x, const DctnOptions& options, const Placement& placement) {
  return transform({"dctn", false, false}, x, options, placement);
}
Array idctn(const Array& x, const DctnOptions& options, const Placement& placement) {
  return transform({"idctn", false, true}, x, options, placement);
}
Array dstn(const Array& x, const DctnOptions& options, const Placement& placement) {
  return transform({"dstn", true, false}, x, options, placement);
}
Array idstn(const Array& x, const DctnOptions& options, const Placement& placement) {
  return transform({"idstn", true, true}, x, options, placement);
}

}  // namespace planish
