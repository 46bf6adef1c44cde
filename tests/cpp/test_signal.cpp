// Reaches every CPU kernel of planish::signal, so that each instruction set's build is tested.
#include <doctest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <random>
#include <vector>

#include "planish/planish.h"

using namespace planish;

namespace {

std::vector<float> noise(int64_t count) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal;
  std::vector<float> samples(count);
  for (float& sample : samples) sample = normal(random);
  return samples;
}

// One bin of a centred, Hann-windowed frame, by its definition.
std::complex<double> exact_bin(const std::vector<float>& x, int n_fft, int hop, int bin,
                               int frame) {
  const int last = static_cast<int>(x.size()) - 1;
  std::complex<double> sum = 0;
  for (int index = 0; index < n_fft; ++index) {
    const int position = std::abs(frame * hop + index - n_fft / 2);
    const double angle = 2 * std::numbers::pi * index / n_fft;
    const double sample = x[position > last ? 2 * last - position : position];
    sum += sample * (0.5 - 0.5 * std::cos(angle)) * std::polar(1.0, -angle * bin);
  }
  return sum;
}

}  // namespace

TEST_CASE("stft follows its definition, and istft undoes it") {
  for (const int n_fft : {20, 63, 400, 422}) {
    CAPTURE(n_fft);
    const int hop = n_fft / 3;
    const std::vector<float> x = noise(40 * hop + 5);
    const Array audio = Array::wrap(x.data(), DType::float32, {std::ssize(x)});
    const signal::StftOptions options{.n_fft = n_fft, .hop_length = hop};
    const Array spectrum = signal::stft(audio, options);
    for (int frame = 0; frame <= 40; ++frame) {
      const int bin = 7 * frame % (n_fft / 2 + 1);
      const std::complex<double> found = spectrum.data<std::complex<float>>()[bin * 41 + frame];
      CHECK(std::abs(found - exact_bin(x, n_fft, hop, bin, frame)) < 1e-6 * std::sqrt(n_fft));
    }

    const Array rebuilt = signal::istft(spectrum, options, audio.size());
    double squared_error = 0;
    for (size_t index = 0; index < x.size(); ++index) {
      squared_error += std::pow(rebuilt.data<float>()[index] - x[index], 2);
    }
    CHECK(std::sqrt(squared_error / x.size()) < 2e-6);
  }
}

TEST_CASE("Whisper's features are floored logarithms of filtered powers") {
  constexpr int kFrames = 21;
  constexpr int kMels = 80;
  constexpr int kBins = 201;
  std::vector<float> x = noise(kFrames * 160);
  std::fill(x.begin() + 2000, x.end(), 0.0F);
  const Array filters = signal::mel_filters(400, {.sr = 16'000, .n_mels = kMels});

  std::vector<double> levels(kMels * kFrames);
  for (int frame = 0; frame < kFrames; ++frame) {
    for (int bin = 0; bin < kBins; ++bin) {
      const double power = std::norm(exact_bin(x, 400, 160, bin, frame));
      for (int mel = 0; mel < kMels; ++mel) {
        levels[mel * kFrames + frame] += filters.data<double>()[mel * kBins + bin] * power;
      }
    }
  }
  const double floor = std::ranges::max(levels) * 1e-8;
  const Array found =
      signal::whisper_log_mel(Array::wrap(x.data(), DType::float32, {std::ssize(x)}));
  int wrong = 0;
  for (size_t index = 0; index < levels.size(); ++index) {
    const double exact = (std::log10(std::max(levels[index], floor)) + 4) / 4;
    wrong += std::abs(found.data<float>()[index] - exact) < 1e-4 ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("samples that come first are refused until their axis is named") {
  const std::vector<float> x = noise(2000);
  const Array stereo = Array::wrap(x.data(), DType::float32, {1000, 2});
  CHECK_THROWS_AS(signal::stft(stereo, {.n_fft = 64}), ValueError);
  CHECK_THROWS_AS(signal::whisper_log_mel(stereo), ValueError);
  CHECK(signal::whisper_log_mel(stereo, {80, 0}).shape() == Dims{2, 80, 6});

  const signal::StftOptions options{.n_fft = 64, .axis = 0};
  const Array rebuilt = signal::istft(signal::stft(stereo, options), options, 1000);
  CHECK(rebuilt.get<float>({777, 1}) == doctest::Approx(x[2 * 777 + 1]));
}

TEST_CASE("a stream's copy keeps its place, and reset forgets the signal") {
  const std::vector<float> x = noise(100);
  const Array audio = Array::wrap(x.data(), DType::float32, {100});
  const auto real_part = [&](const Array& frames, int frame) {
    return frames.data<std::complex<float>>()[frames.strides()[0] + frame].real();
  };
  signal::StftStream stream({.n_fft = 16});
  stream(audio.slice(0, 50, 70));
  stream.reset();
  CHECK(real_part(stream(audio.slice(0, 0, 40)), 0) ==
        doctest::Approx(exact_bin(x, 16, 4, 1, 0).real()));

  stream(audio.slice(0, 40, 44));
  signal::StftStream other = stream;
  stream(audio.slice(0, 44, 48));
  other(audio.slice(0, 90, 94));
  CHECK(real_part(stream(audio.slice(0, 48, 52)), 0) ==
        doctest::Approx(exact_bin(x, 16, 4, 1, 11).real()));
}
