// Each case runs on the device, and on `cpu` in float64, which shares no kernel with it.
#include "ops/known_answers.h"

#include <cmath>

#include "core/fail.h"
#include "core/interrupt.h"
#include "ops/dtypes.h"
#include "planish/planish.h"

namespace planish {
namespace {

constexpr Placement kOnCpu{.device = Device::cpu};

// One run of a case.
struct Trial {
  Placement placement;
  DType rounded_to;
  DType given_as;

  Array noise(const Dims& shape) const {
    const Array array = Array::empty(shape, DType::float32);
    for (int64_t i = 0; i < array.size(); ++i) {
      array.data<float>()[i] = static_cast<float>(std::sin(0.37 * static_cast<double>(i * i)));
    }
    return cast(cast(array, rounded_to, true, kOnCpu), given_as, true, kOnCpu);
  }

  Array conv(const Dims& x, const Dims& weight, const ConvOptions& options) const {
    const Array bias = noise({weight[0]});
    return conv1d(noise(x), noise(weight), &bias, options, nullptr, placement);
  }
};

// Inputs are large enough to be shared with the GPU and not copied, as a real call's are.
Array to_half(const Trial& t) { return cast(t.noise({9000}), DType::float16, true, t.placement); }

Array arithmetic(const Trial& t) {
  return math::multiply(t.noise({30, 300}), t.noise({300}), t.placement);
}

Array activation(const Trial& t) {
  return activate(t.noise({30, 300}), {Activation::Kind::gelu}, ConvLayout::ncl, t.placement);
}

Array quantization(const Trial& t) {
  const Dims block = {32};
  const Quantized parts =
      quantize(t.noise({40, 256}), DType::int8, block, DType::float32, t.placement);
  return dequantize(parts.codes, parts.scales, block, DType::float32, t.placement);
}

Array one_pass(const Trial& t) { return fft(t.noise({12, 400}), {}, t.placement); }
Array real_passes(const Trial& t) { return rfft(t.noise({96'000}), {}, t.placement); }
Array prime_length(const Trial& t) { return fft(t.noise({5, 1009}), {}, t.placement); }

Array there_and_back(const Trial& t) {
  const signal::StftOptions options{.n_fft = 256};
  return signal::istft(signal::stft(t.noise({8000}), options, t.placement), options, std::nullopt,
                       t.placement);
}

Array mels(const Trial& t) {
  return signal::mel_spectrogram(t.noise({8000}), {.n_fft = 400}, {.sr = 16000, .n_mels = 40}, {},
                                 t.placement);
}

Array resampling(const Trial& t) {
  return signal::resample(t.noise({8000}), {48000, 16000}, t.placement);
}

Array biquad(const Trial& t) {
  constexpr double kLowPass[] = {0.2, 0.4, 0.2, 1, -0.4, 0.2};
  return signal::sosfilt(Array::wrap(kLowPass, DType::float64, {1, 6}), t.noise({8000}), -1,
                         t.placement);
}

Array dense(const Trial& t) { return t.conv({32, 300}, {32, 32, 3}, {}); }
Array sliding(const Trial& t) { return t.conv({4, 2000}, {4, 1, 7}, {.groups = 4}); }

Array depthwise(const Trial& t) {
  return t.conv({200, 32}, {32, 1, 7}, {.groups = 32, .layout = ConvLayout::nlc});
}

Array long_filter(const Trial& t) {
  return t.conv({1, 9000}, {1, 1, 300}, {.algorithm = ConvAlgorithm::fft});
}

Array very_long_filter(const Trial& t) {
  return t.conv({1, 90'000}, {1, 1, 50'000}, {.algorithm = ConvAlgorithm::fft});
}

Array norm(const Trial& t) {
  return layer_norm(t.noise({30, 300}), nullptr, nullptr, 1e-5, -1, t.placement);
}

struct Case {
  Families family;
  std::string_view name;
  Array (*run)(const Trial&);
  double tolerance;  // of the relative L2 error
  DType dtype = DType::float32;
  DType reference = DType::float64;  // unless the bits must be the same as on `cpu`
};

constexpr Case kCases[] = {
    {kElementFamily, "cast", to_half, 0},
    {kElementFamily, "multiply", arithmetic, 2e-6},
    {kElementFamily, "activate", activation, 2e-6},
    {kElementFamily, "quantize", quantization, 0, DType::float32, DType::float32},
    {kFftFamily, "fft", one_pass, 6e-7},
    {kFftFamily, "rfft", real_passes, 6e-7},
    {kFftFamily, "fft of a prime length", prime_length, 6e-7},
    {kShortTimeFamily, "stft or istft", there_and_back, 2e-6},
    {kShortTimeFamily, "mel_spectrogram", mels, 2e-6},
    {kShortTimeFamily, "resample", resampling, 5e-6},
    {kShortTimeFamily, "sosfilt", biquad, 5e-6},
    {kConvFamily, "conv1d", dense, 5e-6},
    {kConvFamily, "conv1d in float16", dense, 1e-3, DType::float16},
    {kConvFamily, "conv1d in bfloat16", dense, 8e-3, DType::bfloat16},
    {kConvFamily, "conv1d of few channels", sliding, 5e-6},
    {kConvFamily, "depthwise conv1d", depthwise, 5e-6},
    {kConvFamily, "conv1d by FFT", long_filter, 5e-6},
    {kConvFamily, "conv1d by large FFTs", very_long_filter, 5e-6},
    {kNormFamily, "layer_norm", norm, 2e-6},
};

// A complex value gives two.
Array as_doubles(const Array& array) {
  const Array flat = copy(array, kOnCpu).reshape({-1});
  const bool is_complex = flat.dtype() == complex_result_of(flat.dtype());
  return cast(is_complex ? flat.view(real_result_of(flat.dtype())) : flat, DType::float64, true,
              kOnCpu);
}

// False for NaN too.
bool passes(const Case& test, Device device) {
  const Placement there{.device = device, .result_device = Device::cpu};
  const Array actual = as_doubles(test.run({there, test.dtype, test.dtype}));
  const Array exact = as_doubles(test.run({kOnCpu, test.dtype, test.reference}));
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < exact.size(); ++i) {
    const double value = exact.data<double>()[i];
    const double difference = actual.data<double>()[i] - value;
    error += difference * difference;
    size += value * value;
  }
  return error <= test.tolerance * test.tolerance * size;
}

}  // namespace

std::optional<std::string> known_answer_fault(Device device, Families families) {
  try {
    for (const Case& test : kCases) {
      if ((test.family & families) == 0) continue;
      check_interrupt();
      if (!passes(test, device)) return concatenate(test.name, " gave a wrong result");
    }
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace planish
