#include <doctest.h>

#include <cmath>
#include <vector>

#include "ops/norm.h"
#include "planish/planish.h"

using namespace planish;

namespace {

constexpr int64_t kItems = 2;
constexpr int64_t kChannels = 4;
constexpr int64_t kFrames = 300;

// A sine on a large constant, with whole periods in each line: its variance is 1/2.
double wave(int64_t frame) { return std::sin(static_cast<double>(frame) * std::acos(-1.0) / 15); }

Array waves() {
  Array x = Array::empty({kItems, kChannels, kFrames}, DType::float32);
  for (int64_t index = 0; index < x.size(); ++index) {
    const int64_t group = index / kFrames / 2;
    x.data<float>()[index] = static_cast<float>(100 * static_cast<double>(group) + wave(index));
  }
  return x;
}

}  // namespace

TEST_CASE("the norms and activate run from C++") {
  const float values[] = {1, 7};
  const Array x = Array::wrap(values, DType::float32, {2});
  for (const Device device : devices()) {
    const Placement there{.device = device};
    CHECK(layer_norm(x, &x, &x, 0, -1, there).get<float>({1}) == doctest::Approx(14));
    CHECK(rms_norm(x, nullptr, 0, -1, there).get<float>({1}) == doctest::Approx(1.4));
    const Activation snake{.kind = Activation::Kind::snake, .alpha = 2, .channel_betas = x};
    CHECK(activate(x, snake, ConvLayout::ncl, there).get<float>({1}) ==
          doctest::Approx(7 + std::sin(14.0) * std::sin(14.0) / 7));
  }
}

TEST_CASE("the factors of a group norm give its result, for either order in memory") {
  const float weights[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const Array weight = Array::wrap(weights, DType::float32, {kItems, kChannels});
  const Array bias = weight.select(0, 0);
  const Array channels_last = copy(waves().transpose({0, 2, 1})).reshape({-1});
  const Array turned = channels_last.reshape({kItems, kFrames, kChannels}).transpose({0, 2, 1});
  const GroupNorm norm(2, 0, ConvLayout::ncl);
  for (const Device device : devices()) {
    for (const Array& x : {waves(), turned}) {
      const std::vector<Array> factors =
          execute_all(*norm.factors(), std::array{&x, &weight, &bias}, {.device = device});
      REQUIRE(factors.size() == 3);
      CHECK(factors[2].shape() == Dims{kItems, kChannels, 1});
      const Array scaled = math::multiply(math::subtract(x, factors[0]), factors[1]);
      const Array whole = group_norm(x, 2, &weight, &bias, 0, ConvLayout::ncl, {.device = device});
      for (const Array& result : {math::add(scaled, factors[2]), whole}) {
        const Array y = result.to(Device::cpu).reshape({-1});
        double worst = 0;
        for (int64_t index = 0; index < y.size(); ++index) {
          const int64_t line = index / kFrames;
          const double exact =
              wave(index) * std::sqrt(2.0) * weights[line] + weights[line % kChannels];
          const double error = std::abs(y.get<float>({index}) - exact);
          if (!(error <= worst)) worst = error;
        }
        CHECK(worst < 4e-4);  // x itself is rounded by 1.5e-5
      }
    }
  }
}
