#include <doctest.h>

#include <cmath>
#include <vector>

#include "planish/planish.h"

namespace planish::signal {

TEST_CASE("resample keeps a low tone") {
  std::vector<float> tone(900);
  for (size_t i = 0; i < tone.size(); ++i) tone[i] = std::sin(0.05F * static_cast<float>(i));
  const Array x = Array::wrap(tone.data(), DType::float32, {900});
  for (const Device device : devices()) {
    const Array y = resample(x, {48'000, 32'000}, {.device = device}).to(Device::cpu);
    REQUIRE(y.size() == 600);
    for (int i = 100; i < 500; ++i)
      CHECK(std::abs(y.data<float>()[i] - std::sin(0.075 * i)) < 1e-5);
  }
}

TEST_CASE("the streams of filters carry an impulse from chunk to chunk") {
  const double halving[] = {1, 0, 0, 1, -0.5, 0};
  const double taps[] = {1, 0.5, 0.25, 0.125};
  const float impulse[] = {1, 0, 0, 0};
  const Array x = Array::wrap(impulse, DType::float32, {4});
  for (const Device device : devices()) {
    SosfiltStream recursive(Array::wrap(halving, DType::float64, {1, 6}));
    ConvolveStream finite(Array::wrap(taps, DType::float64, {4}));
    for (int i = 0; i < 4; ++i) {
      CHECK(recursive(x.slice(0, i, i + 1), {.device = device}).get<float>({0}) == taps[i]);
      CHECK(finite(x.slice(0, i, i + 1), {.device = device}).get<float>({0}) == taps[i]);
    }
    CHECK(recursive.flush().size() == 0);
    CHECK(finite.flush().size() == 3);
  }
}

}  // namespace planish::signal
