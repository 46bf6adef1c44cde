// Repeats one transform on one thread, for benchmarks/neon.py: `bench_repeat_fft LINES N TIMES`.
#include <algorithm>
#include <complex>
#include <string>

#include "planish/planish.h"

int main(int count, char** arguments) {
  using namespace planish;
  if (count != 4) return 2;
  set_num_threads(1);
  const Dims shape{std::stoll(arguments[1]), std::stoll(arguments[2])};
  const Array x = Array::empty(shape, DType::complex64);
  std::fill_n(x.data<std::complex<float>>(), x.size(), 1);
  for (int left = std::stoi(arguments[3]); left > 0; --left) fft(x);
}
