// istft, as an operation that whole signals and streams share.
#include <cmath>

#include "core/fail.h"
#include "cpu/fft/fft.h"
#include "cpu/signal/signal.h"
#include "gpu/signal/signal.h"
#include "ops/dtypes.h"
#include "ops/operation.h"
#include "ops/signal/lines.h"
#include "ops/signal/setup.h"
#include "ops/signal/two_sided.h"

namespace planish::signal {
namespace {

// Its inputs are the spectrum and, if one is given, the length, as an integer with no axes.
struct Synthesis final : Operation {
  // `spectrum` gives a missing n_fft.
  Synthesis(std::string_view function, const StftOptions& options, const Array* spectrum)
      : Operation(function), setup(function, options, spectrum) {
    refuse_lengths(name, options);
    if (!setup.defers_inverse()) setup.prepare_inverse();
  }

  std::shared_ptr<const Operation> keep() const override {
    const auto kept = std::make_shared<Synthesis>(*this);
    kept->setup.prepare_inverse();
    return kept;
  }

  DType readable(const Array& spectrum) const {
    const DType dtype = float_holding(spectrum.dtype());
    return setup.returns_complex ? complex_result_of(dtype) : dtype;
  }

  int axis_in(const Array& spectrum) const {
    return normalize_axis(name, setup.axis, spectrum.rank() - 1);
  }

  Signature infer(Operands inputs, const Stretch& stretch) const override {
    const Array& spectrum = *inputs[0];
    setup.check_spectrum(stretch.frames ? "chunk" : "spectrum", spectrum);
    std::optional<int64_t> length;
    if (inputs.size() > 1 && inputs[1] != nullptr) length = *inputs[1]->data<int64_t>();
    if (length && *length < 0) fail<ValueError>(name, "length must be at least 0, got ", *length);
    const DType dtype = readable(spectrum);
    Dims shape(std::span(spectrum.shape().begin(), spectrum.rank() - 2));
    shape.insert(
        axis_in(spectrum),
        stretch.frames.value_or(length.value_or(setup.samples_in(spectrum.shape().back()))));
    return {{shape, setup.returns_complex ? dtype : real_result_of(dtype)},
            setup.workload(spectrum.size() / setup.bins(), dtype)};
  }

  void run(Call& call, Operands inputs) const override;

  std::vector<Keyword> keywords() const override {
    std::vector<Keyword> all = setup.keywords();
    all.insert(all.end(), {{"spectrum", Keyword::Operand{0}}, {"length", Keyword::Operand{1}}});
    if (setup.returns_complex) all.push_back({"return_complex", true});
    return all;
  }

  std::optional<Sliding> sliding(Operands inputs) const override {
    return Sliding{inputs[0]->rank() - 1, axis_in(*inputs[0]), readable(*inputs[0])};
  }

  // Up to where the next frame would start, unless the signal ends before that if none comes.
  int64_t frames_ready(int64_t seen) const override {
    return std::clamp<int64_t>(seen * setup.hop - setup.pad, 0, setup.samples_in(seen));
  }

  int64_t first_needed(int64_t /*seen*/, int64_t made) const override {
    return (made + setup.pad - setup.n_fft + setup.hop) / setup.hop;
  }

  Setup setup;
};

void Synthesis::run(Call& call, Operands inputs) const {
  const Array& spectrum = *inputs[0];
  const Array input = as_clips(call.input(spectrum, Strides::any, readable(spectrum)), 2);
  const Array result = call.output().transpose(with_last(axis_in(spectrum), spectrum.rank() - 1));
  if (result.size() == 0) return;

  const int64_t start =
      call.stretch().first_input * setup.hop - setup.pad - call.stretch().first_output;
  const auto window = setup.inverse_window_on(call.device(), real_result_of(result.dtype()));
  const auto points = static_cast<double>(setup.n_fft);
  const double scale =
      (setup.returns_complex ? 0.5 : 1) / (setup.normalized ? std::sqrt(points) : points);
  const auto transform_real = [&](const Array& bins, const Array& output) {
    (call.device() == Device::cpu ? cpu::signal::synthesise : gpu::signal::synthesise)(
        {&bins,
         &output,
         {setup.n_fft, setup.hop, start, window.first.get(), scale, cpu::fft::transform_table},
         window.second});
  };
  write_as_clips(result, 1, [&](const Array& output) {
    setup.returns_complex ? synthesise_complex(input, output, transform_real)
                          : transform_real(input, output);
  });
}

}  // namespace

Array istft(const Array& spectrum, const StftOptions& options, std::optional<int64_t> length,
            const Placement& placement) {
  const int64_t value = length.value_or(0);
  const Array given = Array::wrap(&value, DType::int64, {});
  return istft_to_length(spectrum, options, length ? &given : nullptr, placement);
}

Array istft_to_length(const Array& spectrum, const StftOptions& options, const Array* length,
                      const Placement& placement) {
  return execute(Synthesis("istft", options, &spectrum), std::array{&spectrum, length}, placement);
}

IstftStream::IstftStream(const StftOptions& options)
    : Stream(Synthesis("IstftStream", options, nullptr).keep()) {}

}  // namespace planish::signal
