// A cosine or sine transform as three launches: the sweeps before, the FFT, and the sweeps after.
#include "gpu/fft/cosine.h"

#include "common/mix.h"
#include "core/arithmetic.h"
#include "gpu/context.h"
#include "gpu/fft/fft.h"

namespace planish::gpu::fft {
namespace {

using fourier::Kind;
using Rotations = std::vector<fourier::Rotation<float>>;

constexpr int64_t kPointsInBlock = 1 << 24;

// Rotations, as the two terms of each output. Places past the `inputs` are zeros.
class Mix {
 public:
  Mix(const Rotations& rotations, int64_t inputs, int64_t outputs, Device device)
      : places_(Array::empty({outputs, 2}, DType::int32)),
        weights_(Array::empty({outputs, 2}, DType::float32)) {
    for (const fourier::Rotation<float>& rotation : rotations) {
      for (const int output : {0, 1}) {
        for (const int term : {0, 1}) {
          const int64_t index = 2 * int64_t{rotation.to[output]} + term;
          const bool exists = rotation.from[term] < inputs;
          places_.data<int32_t>()[index] = exists ? rotation.from[term] : 0;
          weights_.data<float>()[index] = exists ? rotation.matrix[output][term] : 0;
        }
      }
    }
    places_ = places_.to(device);
    weights_ = weights_.to(device);
  }

  size_t bytes() const { return places_.size() * (sizeof(int32_t) + sizeof(float)); }

  void operator()(const Array& input, const Array& output) const {
    Context& context = Context::of(input.device());
    const auto kernel = context.kernel({.shader = "fft/mix", .entry = "mix_lines"});
    const uint32_t threads = std::min(kernel->max_threads(), 256U);
    const MixArguments arguments{input.offset(),
                                 output.offset(),
                                 static_cast<uint32_t>(input.shape()[1]),
                                 static_cast<uint32_t>(output.shape()[1]),
                                 static_cast<uint32_t>(output.size()),
                                 0};
    context.dispatch(*kernel,
                     {{static_cast<uint32_t>(ceil_div(output.size(), threads))}, {threads}},
                     {buffer_of(input), buffer_of(places_), buffer_of(weights_), buffer_of(output),
                      bytes_of(arguments)});
  }

 private:
  Array places_;
  Array weights_;
};

struct CosinePlan {
  fourier::CosineRecipe recipe;
  Mix before;
  Mix after;

  CosinePlan(const fourier::CosineKey& key, int64_t inputs, Device device)
      : recipe(recipe_for(key)),
        before(rotations_of<float>(recipe.before, recipe.order), inputs, recipe.fft.parts_in(),
               device),
        after(rotations_of<float>(recipe.after, recipe.order), recipe.fft.parts_out(), key.length,
              device) {}

  size_t bytes() const { return before.bytes() + after.bytes(); }
};

}  // namespace

void run(const fourier::CosineProblem& problem, fourier::TableFft table_fft) {
  const Device device = problem.output.device();
  const auto plan = fourier::host_plan_cache().get<CosinePlan>(
      concatenate("dct ", device, problem.points_in(), key_of(problem.key)),
      [&] { return CosinePlan(problem.key, problem.points_in(), device); });
  const fourier::CosineRecipe& recipe = plan->recipe;

  const int64_t each = ceil_div(kPointsInBlock, problem.key.length);
  for (int64_t first = 0; first < problem.output.shape()[0]; first += each) {
    const Array lines = problem.input.slice(0, first, first + each);
    const Array staged =
        Array::empty({lines.shape()[0], recipe.fft.parts_in()}, DType::float32, device);
    const Array transformed =
        Array::empty({lines.shape()[0], recipe.fft.parts_out()}, DType::float32, device);
    const Array from = recipe.fft.kind == Kind::from_real ? staged : staged.view(DType::complex64);
    const Array to =
        recipe.fft.kind == Kind::to_real ? transformed : transformed.view(DType::complex64);
    plan->before(lines, staged);
    run({recipe.fft.kind, false, recipe.fft.length, 1, 1.0, {&from}, {&to}}, table_fft);
    plan->after(transformed, problem.output.slice(0, first, first + each));
  }
}

}  // namespace planish::gpu::fft
