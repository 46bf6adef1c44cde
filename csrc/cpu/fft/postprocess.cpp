#include "cpu/fft/postprocess.h"

#include "core/arithmetic.h"
#include "core/fft/numbers.h"
#include "core/parallel.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {

using fourier::rounded;

template <class T>
Postprocess<T>::Postprocess(Kind kind, int64_t half, bool inverse)
    : kernels_(&kernels<RealKernels<T>>()) {
  const bool to_real = kind == Kind::to_real;
  const fourier::Roots roots(2 * half, inverse);
  const auto root = [&](int64_t bin) { return roots.at(bin % (2 * half)); };
  const auto twiddle = [&](int64_t bin) {
    return rounded<T>(scaled(times_minus_i(root(bin)), to_real ? -1.0 : 1.0));
  };

  // The last vector may reach past the middle bin.
  constexpr int64_t kWidest = kHostAlignment / sizeof(T);
  const int64_t bins = half / 2 + kWidest;
  const int64_t fine = std::min<int64_t>(round_up(bins, kWidest), kFineTwiddles);
  fine_ = Table<T>(2 * fine);
  for (int64_t index = 0; index < fine; ++index) {
    const Complex<T> value = twiddle(index + 1);
    fine_[index] = value.re;
    fine_[fine + index] = value.im;
  }
  coarse_ = Table<Complex<T>>(ceil_div(bins, kFineTwiddles));
  for (int64_t bin = 0; bin < bins; bin += kFineTwiddles) {
    coarse_[bin / kFineTwiddles] = rounded<T>(root(bin));
  }
  arguments_ = {half, to_real, twiddle(0), fine_.data(), fine_.data() + fine, coarse_.data()};
}

template <class T>
void Postprocess<T>::run(const Lines<T>& from, const Lines<T>& to, int count) const {
  constexpr double kRangeNanoseconds = 0.7 * kFineTwiddles;
  const int64_t pairs = arguments_.half / 2;
  const int64_t ranges = std::max<int64_t>(ceil_div(pairs, kFineTwiddles), 1);
  parallel_for(ranges, kRangeNanoseconds, [&](int64_t begin, int64_t end) {
    kernels_->postprocess_lines(arguments_, from, to, count, begin * kFineTwiddles + 1,
                                std::min(end * kFineTwiddles, pairs) + 1);
  });
}

template class Postprocess<float>;
template class Postprocess<double>;

}  // namespace planish::cpu::fft
