// Replaces the test program's operator new, to count its calls.
#include <doctest.h>

#include <cstdlib>
#include <new>

#include "planish/planish.h"

using namespace planish;

namespace {
thread_local int allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes + 1)) return block;
  throw std::bad_alloc();
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes + 1);
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

TEST_CASE("a view allocates nothing") {
  const Array array = Array::empty({4, 6, 8}, DType::float32);
  const int before = allocations;
  const Array view = array.reshape({-1, 8})
                         .view(DType::int4)
                         .slice(1, 3, {}, 2)
                         .transpose()
                         .select(0, 1)
                         .window(0, 3)
                         .broadcast_to({2, 22, 3});
  const int after_views = allocations;
  copy(view);
  const int after_copy = allocations;
  CHECK(after_views == before);
  CHECK(after_copy > after_views);
}

TEST_CASE("a steady stream allocates only the list of its results") {
  constexpr int64_t kChannels = 32;
  const std::vector<float> values(kChannels * kChannels * 4, 0.01F);
  const auto filled = [&](const Dims& shape) {
    return Array::wrap(values.data(), DType::float32, shape);
  };
  const auto network = [&](std::span<const Array> inputs) {
    Array x =
        conv_transpose1d(inputs[0], filled({kChannels, kChannels, 4}), nullptr, {.stride = 2});
    for (const int64_t dilation : {1, 3, 9}) {
      const Array sums =
          conv1d(activate(x, {.kind = Activation::Kind::elu}), filled({kChannels, kChannels, 3}),
                 nullptr, {.padding = Padding::Rule::causal, .dilation = dilation});
      x = math::multiply(math::add(x, sums), math::tanh(x));
    }
    return std::vector{x};
  };
  const Array chunk = filled({1, kChannels, 100});
  const Array out = Array::empty({1, kChannels, 200}, DType::float32);
  ProgramStream stream = compile(network, std::vector{chunk}).stream();
  for (int step = 0; step < 20; ++step) stream(chunk, {.out = &out});

  constexpr int kSteps = 50;
  const int before = allocations;
  for (int step = 0; step < kSteps; ++step) stream(chunk, {.out = &out});
  const int after = allocations;
  CHECK(after - before == kSteps);
}
