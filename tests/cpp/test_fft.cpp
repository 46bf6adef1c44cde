// Reaches every CPU FFT kernel, so that each instruction set's build can be tested by itself.
#include <doctest.h>

#include <complex>
#include <numbers>
#include <random>
#include <vector>

#include "planish/planish.h"

using namespace planish;

namespace {

using Exact = std::complex<double>;

template <class T>
constexpr DType kReal = sizeof(T) == 8 ? DType::float64 : DType::float32;
template <class T>
constexpr DType kComplex = sizeof(T) == 8 ? DType::complex128 : DType::complex64;
template <class T>
constexpr double kBound = sizeof(T) == 8 ? 3e-15 : 6e-7;

// A few tones, whose spectrum is known at any length without a reference transform.
struct Tones {
  std::vector<Exact> signal;
  std::vector<Exact> spectrum;

  Tones(int64_t n, bool real, std::mt19937& random) : signal(n), spectrum(n) {
    std::normal_distribution<double> normal;
    for (int tone = 0; tone < 3; ++tone) {
      const auto bin = static_cast<int64_t>(random() % n);
      const Exact amplitude(normal(random), normal(random));
      spectrum[bin] += amplitude * static_cast<double>(n);
      if (real) spectrum[(n - bin) % n] += std::conj(amplitude) * static_cast<double>(n);
      for (int64_t j = 0; j < n; ++j) {
        const double turns = std::remainder(static_cast<double>(bin * j), n) / n;
        const Exact value = amplitude * std::polar(1.0, 2 * std::numbers::pi * turns);
        signal[j] += real ? 2 * value.real() : value;
      }
    }
  }
};

// `rows` lines of `n` values, along either axis.
template <class Value>
struct Batch {
  std::vector<Value> values;
  Array array;

  Batch(DType dtype, int64_t rows, int64_t n, bool strided)
      : values(rows * n),
        array(Array::wrap(values.data(), dtype, {rows, n}, strided ? Dims{1, rows} : Dims{n, 1})) {}

  Value& at(int64_t row, int64_t point) {
    return values[row * array.strides()[0] + point * array.strides()[1]];
  }

  double error(const std::vector<Tones>& rows, std::vector<Exact> Tones::* exact) {
    double wrong = 0;
    double total = 0;
    for (int64_t row = 0; row < array.shape()[0]; ++row) {
      for (int64_t point = 0; point < array.shape()[1]; ++point) {
        wrong += std::norm(Exact(at(row, point)) - (rows[row].*exact)[point]);
        total += std::norm((rows[row].*exact)[point]);
      }
    }
    return std::sqrt(wrong / total);
  }
};

template <class T, bool Real>
void check_there_and_back(int64_t rows, int64_t n, bool strided) {
  INFO("rows ", rows, ", n ", n, ", real ", Real, ", strided ", strided, ", bytes ", sizeof(T));
  using Sample = std::conditional_t<Real, T, std::complex<T>>;
  std::mt19937 random(n);
  std::vector<Tones> tones;
  Batch<Sample> signal(Real ? kReal<T> : kComplex<T>, rows, n, strided);
  Batch<std::complex<T>> spectrum(kComplex<T>, rows, Real ? n / 2 + 1 : n, strided);
  for (int64_t row = 0; row < rows; ++row) {
    tones.emplace_back(n, Real, random);
    for (int64_t j = 0; j < n; ++j) {
      if constexpr (Real) signal.at(row, j) = tones[row].signal[j].real();
      if constexpr (!Real) signal.at(row, j) = Sample(tones[row].signal[j]);
    }
  }
  (Real ? rfft : fft)(signal.array, {}, {.out = &spectrum.array});
  CHECK(spectrum.error(tones, &Tones::spectrum) <= kBound<T>);
  std::ranges::fill(signal.values, Sample{});
  (Real ? irfft : ifft)(spectrum.array, {.n = n}, {.out = &signal.array});
  CHECK(signal.error(tones, &Tones::signal) <= 2 * kBound<T>);
}

void check_every_type(int64_t rows, int64_t n, bool strided = false) {
  check_there_and_back<float, false>(rows, n, strided);
  check_there_and_back<float, true>(rows, n, strided);
  check_there_and_back<double, false>(rows, n, strided);
  check_there_and_back<double, true>(rows, n, strided);
}

}  // namespace

TEST_CASE("short FFTs are right alone, in a batch, and down columns") {
  for (int64_t n = 1; n <= 66; ++n) {
    check_every_type(1, n);
    check_every_type(19, n);
    check_every_type(19, n, true);
  }
}

TEST_CASE("batches are right when several blocks of lines go at once") {
  for (const int64_t n : {1, 2, 3, 4, 6, 8, 15, 22, 64, 67, 134, 167, 256, 384, 509}) {
    check_every_type(n < 8 ? 1100 : 150, n);
    check_every_type(n < 8 ? 1100 : 150, n, true);
  }
}

TEST_CASE("longer FFTs are right, by each algorithm") {
  for (const int64_t n : {256, 400, 480, 1009, 1024, 1031, 2062, 3003, 7312, 7940, 8128, 20000}) {
    check_every_type(2, n);
    check_every_type(2, n, true);
  }
}

TEST_CASE("a plan transforms each input that it is given, and refuses others") {
  constexpr int64_t kLength = 1024;
  const FftPlan plan(FftFunction::fft, {1, kLength}, DType::complex64);
  Batch<std::complex<float>> signal(DType::complex64, 1, kLength, false);
  Batch<std::complex<float>> spectrum(plan.result_dtype(), 1, plan.result_shape()[1], false);
  for (const unsigned seed : {1, 2}) {
    std::mt19937 random(seed);
    const std::vector<Tones> tones{{kLength, false, random}};
    for (int64_t j = 0; j < kLength; ++j) signal.at(0, j) = std::complex<float>(tones[0].signal[j]);
    plan(signal.array, spectrum.array);
    CHECK(spectrum.error(tones, &Tones::spectrum) <= kBound<float>);
  }
  CHECK_THROWS_AS(plan(signal.array.slice(1, 0, 512)), ValueError);
  CHECK_THROWS_AS(plan(signal.array, spectrum.array.slice(1, 0, 512)), ValueError);
}

TEST_CASE("half-precision planes are transformed in float32") {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (const int64_t rows : {1, 20}) {
      std::vector<float> impulses(rows * 400);
      for (int64_t row = 0; row < rows; ++row) impulses[row * 400 + 100] = 3;
      const Array re = cast(Array::wrap(impulses.data(), DType::float32, {rows, 400}), dtype);
      const Array im = cast(fft_split(re).second, DType::float32);
      float worst = 0;
      const float expected[] = {0, -3, 0, 3};
      for (int64_t index = 0; index < im.size(); ++index) {
        worst = std::max(worst, std::abs(im.data<float>()[index] - expected[index % 4]));
      }
      CHECK(worst < 1e-5);
    }
  }
}
