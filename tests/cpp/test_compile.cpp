// A compiled program from C++, against the same sums written out.
#include <doctest.h>

#include <cmath>
#include <vector>

#include "planish/planish.h"

using namespace planish;

namespace {

constexpr float kTaps[] = {0.5F, -1, 0.25F};

Program residual_block() {
  const auto function = [](std::span<const Array> inputs) {
    const Array weight = Array::wrap(kTaps, DType::float32, {1, 1, 3});
    const Array rectified = activate(inputs[0], {.kind = Activation::Kind::relu});
    const Array sums = conv1d(rectified, weight, nullptr, {.padding = Padding::Rule::same});
    return std::vector{math::add(inputs[0], sums).reshape({-1})};
  };
  return compile(function, std::vector{Array::empty({1, 4}, DType::float32)});
}

std::vector<float> wave(int64_t length) {
  std::vector<float> values(length);
  for (int64_t i = 0; i < length; ++i) values[i] = std::sin(static_cast<float>(i));
  return values;
}

// Of frames that begin at `first`.
double worst_error(const std::vector<float>& x, const Array& frames, int64_t first) {
  double worst = 0;
  for (int64_t i = first; i < first + frames.size(); ++i) {
    double sum = x[i];
    for (int64_t tap = 0; tap < 3; ++tap) {
      const int64_t at = i + tap - 1;
      if (at >= 0 && at < std::ssize(x)) sum += kTaps[tap] * std::max<double>(x[at], 0);
    }
    worst = std::max(worst, std::abs(frames.data<float>()[i - first] - sum));
  }
  return worst;
}

}  // namespace

TEST_CASE("a program takes any length, and runs a long one in blocks") {
  const Program program = residual_block();
  for (const int64_t length : {1, 37, 300'001}) {
    const std::vector<float> x = wave(length);
    const std::vector inputs{Array::wrap(x.data(), DType::float32, {1, length})};
    const Array y = program(inputs, {.device = Device::cpu})[0];
    CHECK(y.shape() == Dims{length});
    CHECK(worst_error(x, y, 0) < 1e-6);
    const std::string steps = program.explain(inputs, {.device = Device::cpu});
    CHECK(steps.find("fused before: relu; fused after: add") != std::string::npos);
    CHECK((steps.find("blocks along time") != std::string::npos) == (length > 1000));
  }
  CHECK_THROWS_AS(program(std::vector{Array::empty({2, 4}, DType::float32)}), ValueError);
}

TEST_CASE("a program streams") {
  const std::vector<float> x = wave(100);
  const Array signal = Array::wrap(x.data(), DType::float32, {1, 100});
  ProgramStream stream = residual_block().stream();
  int64_t made = 0;
  for (int64_t start = 0; start < 110; start += 9) {
    const Array piece =
        (start < 100 ? stream(signal.slice(1, start, start + 9)) : stream.flush())[0];
    CHECK(worst_error(x, piece, made) < 1e-6);
    made += piece.size();
  }
  CHECK(made == 100);
}

TEST_CASE("a placeholder has no values") {
  const auto reads = [](std::span<const Array> inputs) {
    return std::vector{inputs[0].get<float>({0}) > 0 ? inputs[0] : math::exp(inputs[0])};
  };
  CHECK_THROWS_AS(compile(reads, std::vector{Array::empty({3}, DType::float32)}), TypeError);
}
