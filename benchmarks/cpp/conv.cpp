// Times convolution through the C++ API, on one thread, in microseconds.
#include <cstdio>

#include "timing.h"

namespace {

using namespace planish;

void report(int inputs, int outputs, int frames, int taps) {
  const Array x = noise({1, inputs, frames});
  const Array weight = noise({outputs, inputs, taps});
  const ConvOptions options{.padding = Padding::Rule::causal};
  const Conv1d layer(weight, nullptr, options);
  ConvStream stream = layer.stream();
  std::printf("| %d > %d x %d, K %d | %.2f | %.2f | %.2f |\n", inputs, outputs, frames, taps,
              microseconds_each([&] { return conv1d(x, weight, nullptr, options); }),
              microseconds_each([&] { return layer(x); }),
              microseconds_each([&] { return stream(x); }));
}

}  // namespace

int main() {
  set_num_threads(1);
  std::printf("| case | conv1d | layer | stream |\n|---|---|---|---|\n");
  report(8, 4, 64, 3);
  report(64, 64, 4, 3);
  report(512, 1024, 2, 7);
  report(96, 96, 4096, 5);
}
