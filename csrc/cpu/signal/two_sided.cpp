// The sums of ops/signal/two_sided.h, in one pass.
#include "core/parallel.h"
#include "cpu/signal/signal.h"

namespace planish::cpu::signal {
namespace {

constexpr double kValueNanoseconds = 1;

// One bin of a clip's frames.
template <class T>
struct Row {
  Row(const Array& spectra, int64_t clip, int64_t bin)
      : first(spectra.data<Complex<T>>() + clip * spectra.strides()[0] +
              bin * spectra.strides()[1]),
        step(spectra.strides()[2]) {}

  Complex<T>& operator[](int64_t frame) const { return first[frame * step]; }

  Complex<T>* first;
  int64_t step;
};

// Calls body(A[k], B[k], X[k], X[-k]) for each bin and frame. The last two may be one.
template <class T, class Body>
void for_each_bin(const Array& first, const Array& second, const Array& whole, const Body& body) {
  const int64_t bins = first.shape()[1];
  const int64_t frames = first.shape()[2];
  const int64_t length = whole.shape()[1];
  const auto run_rows = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t clip = row / bins;
      const int64_t bin = row % bins;
      const Row<T> a(first, clip, bin);
      const Row<T> b(second, clip, bin);
      const Row<T> positive(whole, clip, bin);
      const Row<T> negative(whole, clip, (length - bin) % length);
      for (int64_t frame = 0; frame < frames; ++frame) {
        body(a[frame], b[frame], positive[frame], negative[frame]);
      }
    }
  };
  parallel_for(first.shape()[0] * bins, kValueNanoseconds * static_cast<double>(frames), run_rows);
}

template <class Body>
void in_their_precision(const Array& first, const Array& second, const Array& whole,
                        const Body& body) {
  if (whole.dtype() == DType::complex128) return for_each_bin<double>(first, second, whole, body);
  for_each_bin<float>(first, second, whole, body);
}

}  // namespace

void join_sides(const Array& first, const Array& second, const Array& whole) {
  in_their_precision(first, second, whole, [](auto a, auto b, auto& positive, auto& negative) {
    negative = {a.re + b.im, b.re - a.im};
    positive = {a.re - b.im, a.im + b.re};
  });
}

void separate_sides(const Array& first, const Array& second, const Array& whole) {
  in_their_precision(first, second, whole, [](auto& a, auto& b, auto positive, auto negative) {
    a = {positive.re + negative.re, positive.im - negative.im};
    b = {positive.im + negative.im, negative.re - positive.re};
  });
}

}  // namespace planish::cpu::signal
