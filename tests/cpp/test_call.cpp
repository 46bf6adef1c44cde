// The steps that operations share: the choice of a device, and the staging of operands.
#include <doctest.h>

#include <numeric>
#include <vector>

#include "core/views.h"
#include "gpu/profile.h"
#include "ops/call.h"
#include "ops/convert.h"
#include "ops/device_choice.h"
#include "planish/planish.h"

using namespace planish;

namespace {

// 96 > 96 channels with 5 taps, at 50 products a nanosecond.
Workload dense_layer(double frames) {
  return {96 * 96 * 5 * frames / 50, false, 2 * 96 * 4 * frames};
}

// complex64 rows of 1024 points, at 0.9 ns a point.
Workload transforms(double rows) { return {0.9 * 1024 * rows, false, 2 * 8 * 1024 * rows}; }

bool metal_clearly_wins(const Workload& work, int cores) {
  return gpu_clearly_wins(work, cores, {});
}

}  // namespace

TEST_CASE("metal is chosen only for work that repays a dispatch") {
  CHECK_FALSE(metal_clearly_wins({}, 8));
  CHECK_FALSE(metal_clearly_wins(dense_layer(10'000), 8));
  CHECK(metal_clearly_wins(dense_layer(12'000), 8));
  CHECK_FALSE(metal_clearly_wins(dense_layer(12'000), 16));
  CHECK(gpu_clearly_wins(dense_layer(12'000), 16, {.round_trip = 20}));
}

TEST_CASE("work that is light for its bytes stays on the cpu at any size") {
  for (const double rows : {1e2, 1e4, 1e6}) CHECK_FALSE(metal_clearly_wins(transforms(rows), 8));
}

TEST_CASE("an axis order follows the strides, and leaves axes that never move in place") {
  CHECK(axis_order(Layout::dense({2, 3, 4})) == Dims{0, 1, 2});
  CHECK(axis_order({{2, 3, 4}, {1, -8, 2}}) == Dims{1, 2, 0});
  CHECK(axis_order({{2, 1, 5, 3}, {1, 99, 0, 2}}) == Dims{3, 1, 2, 0});
  CHECK(inverse_order({1, 2, 0}) == Dims{2, 0, 1});
}

TEST_CASE("a new result has the axis order that was asked for, wherever it was made") {
  std::vector<float> values(24);
  std::iota(values.begin(), values.end(), 0.0F);
  const Array x = Array::wrap(values.data(), DType::float32, {2, 3, 4}, {1, 8, 2});
  for (const Device device : devices()) {
    const Placement placement{.device = device, .result_device = Device::cpu};
    const Signature signature{spec_of(x)};
    const Stretch whole;
    Call call("test", x.device(), signature, whole, placement);
    const Array& input = call.input(x);
    CHECK(input.strides() == x.strides());
    const Array& output = call.output(Strides::any, InPlace::unsafe, {2, 0, 1});
    CHECK(output.strides() == Dims{3, 1, 6});
    if (device == Device::sim) continue;  // which would have to compile the shader
    convert_into(input, output);
    const Array result = call.finish();
    CHECK(result.strides() == Dims{3, 1, 6});
    CHECK(result.get<float>({1, 2, 3}) == 23);
  }
}
