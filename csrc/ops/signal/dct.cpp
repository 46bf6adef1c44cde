// Cosine and sine transforms. Each is an FFT between two maps that reorder and twiddle.
//
// Type 1 is the real FFT of the line and its mirror image. The others take the even samples and
// then the odd ones backwards (Makhoul, 1980): types 2 and 3 under a real FFT, and type 4 under a
// complex one. Their sine transforms are cosine ones with one side reversed and the other's signs
// alternated.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "common/mix.h"
#include "core/arithmetic.h"
#include "core/fft/problem.h"
#include "core/parallel.h"
#include "gpu/context.h"
#include "ops/choices.h"
#include "ops/fft_input.h"
#include "ops/signal/lines.h"
#include "planish/fft.h"

namespace planish {
namespace {

using fourier::Kind;
using std::numbers::pi;
using std::numbers::sqrt2;

// Keeps the places in a line's FFT within 31 bits.
constexpr int64_t kLongestLine = 1 << 28;
// A block stays in the cache between the three passes.
constexpr int64_t kPointsInCpuBlock = 1 << 15;
constexpr int64_t kPointsInGpuBlock = 1 << 24;
constexpr double kPointNanoseconds = 1.2;

struct Term {
  int64_t place = 0;
  double weight = 0;
};
using Map = std::vector<std::array<Term, 2>>;

// Complex values are pairs of real ones on both sides of the FFT.
struct Recipe {
  Kind kind;
  int64_t length;  // of the FFT
  Map before;
  Map after;
};

int64_t folded(int64_t j, int64_t n) { return 2 * j < n ? 2 * j : 2 * (n - j) - 1; }

std::complex<double> twiddle(int64_t numerator, int64_t denominator) {
  return std::polar(1.0, -pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

// The real part of `factor` times a bin.
std::array<Term, 2> real_part(std::complex<double> factor, int64_t bin) {
  return {{{2 * bin, factor.real()}, {2 * bin + 1, -factor.imag()}}};
}

Recipe first_type(bool is_sine, int64_t n, double end_weight) {
  const int64_t half = is_sine ? n + 1 : n - 1;
  Recipe recipe{Kind::from_real, 2 * half, Map(2 * half), Map(n)};
  for (int64_t k = 0; k < n; ++k) {
    const int64_t j = is_sine ? k + 1 : k;
    const double weight = j % half == 0 ? end_weight : 1;
    recipe.before[j][0] = {k, weight};
    recipe.before[(2 * half - j) % (2 * half)][0] = {k, is_sine ? -weight : weight};
    recipe.after[k][0] = is_sine ? Term{2 * j + 1, -1} : Term{2 * j, 1 / weight};
  }
  return recipe;
}

Recipe second_type(int64_t n, double end_weight) {
  Recipe recipe{Kind::from_real, n, Map(n), Map(n)};
  for (int64_t k = 0; k < n; ++k) {
    recipe.before[k][0] = {folded(k, n), 1};
    const std::complex factor = twiddle(k, 2 * n) * (k == 0 ? 2 / end_weight : 2);
    recipe.after[k] = 2 * k <= n ? real_part(factor, k) : real_part(std::conj(factor), n - k);
  }
  return recipe;
}

// The FFT is an hfft, so the bins are conjugated.
Recipe third_type(int64_t n, double end_weight) {
  Recipe recipe{Kind::to_real, n, Map(2 * (n / 2 + 1)), Map(n)};
  recipe.before[0][0] = {0, end_weight};
  for (int64_t k = 1; k <= n / 2; ++k) {
    const std::complex factor = twiddle(-k, 2 * n);
    recipe.before[2 * k] = {{{k, factor.real()}, {n - k, factor.imag()}}};
    recipe.before[2 * k + 1] = {{{k, -factor.imag()}, {n - k, factor.real()}}};
  }
  for (int64_t j = 0; j < n; ++j) recipe.after[folded(j, n)][0] = {j, 1};
  return recipe;
}

Recipe fourth_type(int64_t n) {
  Recipe recipe{Kind::complex, n, Map(2 * n), Map(n)};
  for (int64_t k = 0; k < n; ++k) {
    const std::complex factor = twiddle(k, n) * (2 * k < n ? 1.0 : -1.0);
    recipe.before[2 * k][0] = {folded(k, n), factor.real()};
    recipe.before[2 * k + 1][0] = {folded(k, n), factor.imag()};
    recipe.after[k] = real_part(2.0 * twiddle(2 * k + 1, 4 * n), k);
  }
  return recipe;
}

// A forward transform of lines of `points`, which are cropped or padded to `n`.
struct Line {
  int64_t is_sine;
  int64_t type;
  int64_t points;
  int64_t n;
  int64_t norm;  // a Norm
  int64_t is_orthogonal;
};

Recipe recipe_for(const Line& line) {
  const int64_t n = line.n;
  const double end_weight = line.is_orthogonal != 0 ? sqrt2 : 1;
  Recipe recipe = line.type == 1   ? first_type(line.is_sine != 0, n, end_weight)
                  : line.type == 2 ? second_type(n, end_weight)
                  : line.type == 3 ? third_type(n, end_weight)
                                   : fourth_type(n);
  const bool alternates_input = line.is_sine != 0 && line.type == 2;
  const bool reverses_input = line.is_sine != 0 && line.type > 2;
  for (auto& terms : recipe.before) {
    for (Term& term : terms) {
      if (alternates_input && term.place % 2 != 0) term.weight = -term.weight;
      if (reverses_input) term.place = n - 1 - term.place;
      if (term.place >= line.points) term = {};
    }
  }
  if (alternates_input) std::ranges::reverse(recipe.after);
  const auto period = static_cast<double>(line.type == 1 ? recipe.length : 2 * n);
  const auto norm = static_cast<Norm>(line.norm);
  const double scale = 1 / (norm == Norm::backward ? 1
                            : norm == Norm::ortho  ? std::sqrt(period)
                                                   : period);
  for (int64_t k = 0; k < n; ++k) {
    for (Term& term : recipe.after[k]) term.weight *= reverses_input && k % 2 != 0 ? -scale : scale;
  }
  return recipe;
}

// A map on a device.
class Mix {
 public:
  Mix(const Map& map, DType dtype, Device device)
      : places_(Array::empty({std::ssize(map), 2}, DType::int32)),
        weights_(Array::empty({std::ssize(map), 2}, DType::float64)) {
    for (int64_t index = 0; index < places_.size(); ++index) {
      places_.data<int32_t>()[index] = static_cast<int32_t>(map[index / 2][index % 2].place);
      weights_.data<double>()[index] = map[index / 2][index % 2].weight;
    }
    places_ = places_.to(device);
    weights_ = dense_copy(weights_, dtype).to(device);
  }

  int64_t outputs() const { return places_.shape()[0]; }

  // Both are dense, with a line in each row.
  void operator()(const Array& input, const Array& output) const {
    if (input.device() != Device::cpu) return on_gpu(input, output);
    if (input.dtype() == DType::float64) return on_cpu<double>(input, output);
    on_cpu<float>(input, output);
  }

 private:
  template <class T>
  void on_cpu(const Array& input, const Array& output) const {
    const int64_t count = outputs();
    const int32_t* places = places_.data<int32_t>();
    const T* weights = weights_.data<T>();
    for (int64_t row = 0; row < input.shape()[0]; ++row) {
      const T* line = input.data<T>() + row * input.shape()[1];
      T* target = output.data<T>() + row * count;
      for (int64_t k = 0; k < count; ++k) target[k] = mixed<T>(line, places, weights, k);
    }
  }

  void on_gpu(const Array& input, const Array& output) const {
    gpu::Context& context = gpu::Context::of(input.device());
    const auto kernel = context.kernel({.shader = "fft/mix", .entry = "mix_lines"});
    const uint32_t threads = std::min(kernel->max_threads(), 256U);
    const MixArguments arguments{input.offset(),
                                 output.offset(),
                                 static_cast<uint32_t>(input.shape()[1]),
                                 static_cast<uint32_t>(outputs()),
                                 static_cast<uint32_t>(output.size()),
                                 0};
    context.dispatch(*kernel,
                     {{static_cast<uint32_t>(ceil_div(output.size(), threads))}, {threads}},
                     {gpu::buffer_of(input), gpu::buffer_of(places_), gpu::buffer_of(weights_),
                      gpu::buffer_of(output), gpu::bytes_of(arguments)});
  }

  Array places_;
  Array weights_;
};

struct Plan {
  Kind kind;
  int64_t length;
  Mix before;
  Mix after;

  size_t bytes() const { return 24 * (before.outputs() + after.outputs()); }
};

// Between dense matrices.
void transform_lines(const Line& line, const Array& input, const Array& output) {
  const Device device = input.device();
  const DType real = input.dtype();
  const auto plan =
      fourier::host_plan_cache().get<Plan>(concatenate("dct ", device, real, key_of(line)), [&] {
        const Recipe recipe = recipe_for(line);
        return Plan{recipe.kind,
                    recipe.length,
                    {recipe.before, real, device},
                    {recipe.after, real, device}};
      });
  const int64_t each =
      ceil_div(device == Device::cpu ? kPointsInCpuBlock : kPointsInGpuBlock, line.n);
  const auto run_blocks = [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * each; first < end * each; first += each) {
      const Array lines = input.slice(0, first, first + each);
      const Array staged = Array::empty({lines.shape()[0], plan->before.outputs()}, real, device);
      plan->before(lines, staged);
      const bool is_real = plan->kind == Kind::from_real;
      const auto transform = is_real ? rfft : plan->kind == Kind::to_real ? hfft : fft;
      const Array spectra = transform(is_real ? staged : staged.view(complex_result_of(real)),
                                      {.n = plan->length}, {.device = device});
      plan->after(spectra.view(real), output.slice(0, first, first + each));
    }
  };
  const int64_t blocks = ceil_div(input.shape()[0], each);
  if (device != Device::cpu) return run_blocks(0, blocks);
  parallel_for_nested(blocks, kPointNanoseconds * static_cast<double>(each * line.n), run_blocks);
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
    const auto parts_of = [&](const Array& dense) {
      return dense.dtype() == real ? dense : dense.expand(dense.rank()).view(real);
    };
    const Array& x = call.input(*inputs[0], Strides::dense, spec.dtype);
    const Array& output = call.output(Strides::dense);
    if (output.size() == 0) return;
    const Array result = parts_of(output);

    // An inverse is the transposed transform, with the scale on the other side.
    const bool swaps = function.is_inverse && (options.type == 2 || options.type == 3);
    const Norm opposite = options.norm == Norm::backward ? Norm::forward : Norm::backward;
    const Norm norm = function.is_inverse && options.norm != Norm::ortho ? opposite : options.norm;
    Array values = parts_of(x);
    for (int index = 0; index < axes.size(); ++index) {
      const int axis = normalize_axis(name, axes[index], x.rank());
      const Array lines = signal::time_last(values, axis);
      Dims shape = values.shape();
      shape[axis] = spec.shape[axis];
      const bool is_direct = index == axes.size() - 1 && axis == values.rank() - 1;
      values = is_direct
                   ? result
                   : Array::empty(shape, real, call.device())
                         .with_layout(dense_in_order(shape, signal::with_last(axis, shape.size())));
      transform_lines(
          {function.is_sine, swaps ? 5 - options.type : options.type, x.shape()[axis], shape[axis],
           static_cast<int64_t>(norm), options.orthogonalize.value_or(norm == Norm::ortho)},
          signal::as_clips(lines.layout().is_dense() ? lines : dense_copy(lines, real), 1),
          signal::as_clips(signal::time_last(values, axis), 1));
      if (is_direct) return;
    }
    convert_into(values, result);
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
