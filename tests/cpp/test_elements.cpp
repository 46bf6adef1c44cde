// Short enough to run under an emulator, which is how the NEON kernels are checked.
#include <doctest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <complex>
#include <numeric>
#include <random>
#include <vector>

#include "planish/planish.h"

using namespace planish;

namespace {

template <class T>
Array wrap(const std::vector<T>& values) {
  return Array::wrap(values.data(), dtype_of<T>(), {std::ssize(values)});
}

template <class T>
std::vector<T> values_of(const Array& array) {
  const Array dense = copy(cast(array, dtype_of<T>()));
  return {dense.data<T>(), dense.data<T>() + dense.size()};
}

struct Format {
  DType dtype;
  int mantissa_bits;
  int bias;
  int largest;

  double value_of(int code) const {
    const int exponent = code >> mantissa_bits;
    const int significand = code % (1 << mantissa_bits) + (exponent > 0 ? 1 << mantissa_bits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - mantissa_bits);
  }
};

constexpr Format kFormats[] = {{DType::float16, 10, 15, 0x7bff},
                               {DType::bfloat16, 7, 127, 0x7f7f},
                               {DType::float8_e4m3fn, 3, 7, 0x7e},
                               {DType::float8_e5m2, 2, 15, 0x7b},
                               {DType::float4_e2m1fn, 1, 1, 0x7}};

template <class Real>
void check_ties(const Format& format) {
  std::vector<Real> inputs;
  std::vector<double> expected;
  for (int code = 0; code < format.largest; ++code) {
    const double low = format.value_of(code);
    const double high = format.value_of(code + 1);
    const auto tie = static_cast<Real>((low + high) / 2);
    inputs.insert(inputs.end(),
                  {std::nextafter(tie, Real{0}), -tie, std::nextafter(tie, Real{INFINITY})});
    expected.insert(expected.end(), {low, code % 2 == 0 ? -low : -high, high});
  }
  CHECK(values_of<double>(cast(wrap(inputs), format.dtype)) == expected);
}

// The largest error over random inputs, in units of the last place.
template <class Real, class Ours, class Exact>
double worst_ulps(const Ours& ours, const Exact& exact, double low, double high) {
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Real> inputs(500);
  for (Real& x : inputs)
    x = static_cast<Real>(std::uniform_real_distribution(low, high)(generator));
  const std::vector<Real> results = values_of<Real>(ours(wrap(inputs)));
  double worst = 0;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const long double wanted = exact(static_cast<long double>(inputs[index]));
    const auto ulp = std::ldexp(static_cast<long double>(std::numeric_limits<Real>::epsilon()),
                                std::ilogb(wanted));
    const auto error = static_cast<double>(std::abs(results[index] - wanted) / ulp);
    if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
  }
  return worst;
}

}  // namespace

TEST_CASE("both sides of every tie round to the nearer value, and the tie to the even one") {
  for (const Format& format : kFormats) {
    CAPTURE(name_of(format.dtype));
    check_ties<float>(format);
    check_ties<double>(format);
  }
}

TEST_CASE("casts ignore the thread's rounding mode") {
  const std::vector<double> inputs = {1 + 0x1p-30, 0x1p-140};
  std::fesetround(FE_UPWARD);
  const std::vector<float> results = values_of<float>(wrap(inputs));
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(results == std::vector<float>{1, 0x1p-140F});
}

TEST_CASE("floats clamp to integers, integers wrap, and narrow floats saturate") {
  const std::vector<float> floats = {300.9F, -300.9F, NAN, 3e9F, -INFINITY};
  CHECK(values_of<uint8_t>(wrap(floats)) == std::vector<uint8_t>{255, 0, 0, 255, 0});
  CHECK(values_of<int16_t>(wrap(floats)) == std::vector<int16_t>{300, -300, 0, 32767, -32768});
  CHECK(values_of<int32_t>(wrap(floats)) ==
        std::vector<int32_t>{300, -300, 0, INT32_MAX, INT32_MIN});
  CHECK(cast(wrap(floats), DType::float8_e4m3fn).get<float>({3}) == 448);
  CHECK(std::isnan(cast(wrap(floats), DType::float8_e4m3fn, false).get<float>({3})));

  const std::vector<int32_t> integers = {-129, 9, (1 << 30) + (1 << 22) + 1};
  CHECK(values_of<float>(cast(wrap(integers), DType::int8)) == std::vector<float>{127, 9, 1});
  CHECK(values_of<int64_t>(cast(wrap(integers), DType::int4)) == std::vector<int64_t>{-1, -7, 1});
  CHECK(cast(wrap(integers), DType::bfloat16).get<int32_t>({2}) == (1 << 30) + (1 << 23));
}

TEST_CASE("a transposed copy is right at every width") {
  std::vector<int32_t> numbers(70L * 45);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (int32_t& number : numbers) number %= 7;
  for (const DType dtype :
       {DType::bit, DType::int4, DType::int8, DType::float16, DType::float32, DType::int64}) {
    const Array matrix = cast(wrap(numbers), dtype).reshape({70, -1});
    const std::vector<int32_t> turned = values_of<int32_t>(copy(matrix.transpose()));
    int wrong = 0;
    for (int index = 0; index < 70 * 45; ++index) {
      const int32_t wanted = numbers[index % 70 * 45 + index / 70];
      wrong += turned[index] == (dtype == DType::bit ? std::min(wanted, 1) : wanted) ? 0 : 1;
    }
    CHECK_MESSAGE(wrong == 0, name_of(dtype));
  }
}

TEST_CASE("views share memory, and elements convert") {
  std::vector<float> memory(12);
  const Array array = Array::wrap(memory.data(), DType::float32, {3, 4});
  const Array view = array.slice(0, {}, {}, -2).window(1, 2, 1, 2);
  CHECK(view.shape() == Dims{2, 2, 2});
  view.set({0, 1, -1}, std::complex<double>(2.5, 1));
  CHECK(memory[11] == 2.5F);
  CHECK(array.view(DType::uint32).get<uint32_t>({2, 3}) == std::bit_cast<uint32_t>(2.5F));
  CHECK_THROWS_AS(array.get<float>({3, 0}), IndexError);
  CHECK_THROWS_AS(array.broadcast_to({2, 3, 4}).set({0, 0, 0}, 1), ValueError);
}

TEST_CASE("MX blocks keep the values that they can hold") {
  std::vector<float> values(70, -0.75F);
  values[69] = 96;
  const Quantized blocks =
      quantize(wrap(values), DType::float4_e2m1fn, {32}, DType::float8_e8m0fnu);
  CHECK(values_of<uint8_t>(blocks.scales.view(DType::uint8)) ==
        std::vector<uint8_t>{124, 124, 131});
  std::fill(values.begin() + 64, values.end() - 1, 0);
  CHECK(values_of<float>(dequantize(blocks.codes, blocks.scales, {32}, DType::bfloat16)) == values);
}

TEST_CASE("each format keeps the values that it can hold") {
  constexpr std::array kValues = {-4.0F, 1.0F, 0.0F, 0.5F, -1.5F, 3.0F, 2.0F};
  std::vector<float> values(1088);
  for (size_t index = 0; index < values.size(); ++index) values[index] = kValues[index % 7];
  for (const auto* format : {"gguf_q4_0", "gguf_mxfp4", "mlx_mxfp4", "mlx_mxfp8"})
    CHECK(values_of<float>(formats::decode(formats::encode(wrap(values), format), format)) ==
          values);
  for (const auto& [format, error] : {std::pair{"gguf_q8_0", 0.017F},
                                      {"mlx_affine4", 0.34F},
                                      {"mlx_affine8", 0.028F},
                                      {"mlx_nvfp4", 0.26F}}) {
    const auto restored =
        values_of<float>(formats::decode(formats::encode(wrap(values), format), format));
    CHECK(std::ranges::equal(
        restored, values, [limit = error](float a, float b) { return std::abs(a - b) <= limit; }));
  }
  CHECK(formats::encode(wrap(values), "gguf_q4_0")[0].shape() == Dims{1088 / 32 * 18});
  CHECK_THROWS_AS(formats::encode(wrap(values).slice(0, 0, 40), "gguf_q4_0"), ValueError);
}

#define CHECK_ULPS(name, low, high)                                    \
  CHECK(worst_ulps<Real>([](const Array& x) { return math::name(x); }, \
                         [](long double x) { return std::name(x); }, low, high) <= 4)

TEST_CASE_TEMPLATE("math is within 4 ulp", Real, float, double) {
  CHECK_ULPS(exp, -80, 80);
  CHECK_ULPS(exp2, -120, 120);
  CHECK_ULPS(expm1, -2, 2);
  CHECK_ULPS(log, 0, 3);
  CHECK_ULPS(log2, 0, 1e-39);
  CHECK_ULPS(log1p, -1, 2);
  CHECK_ULPS(sin, -4e5, 4e5);
  CHECK_ULPS(cos, -10, 10);
  CHECK_ULPS(tan, -10, 10);
  CHECK_ULPS(asin, -1, 1);
  CHECK_ULPS(acos, -1, 1);
  CHECK_ULPS(atan, -4, 4);
  CHECK_ULPS(sinh, -4, 4);
  CHECK_ULPS(cosh, -80, 80);
  CHECK_ULPS(tanh, -4, 4);
  CHECK_ULPS(erf, -4, 4);
  const std::vector<Real> other = {-17};
  CHECK(worst_ulps<Real>([&](const Array& x) { return math::pow(x, wrap(other)); },
                         [](long double x) { return std::pow(x, -17); }, -9, 9) <= 4);
  CHECK(worst_ulps<Real>([&](const Array& y) { return math::atan2(y, wrap(other)); },
                         [](long double y) { return std::atan2(y, -17); }, -99, 99) <= 4);
}
