#include "cpu/fft/untangling.h"

#include "core/arithmetic.h"
#include "core/fft/numbers.h"
#include "core/parallel.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {

using fourier::rounded;

template <class T>
Untangling<T>::Untangling(Kind kind, int64_t half, bool inverse)
    : kernels_(&kernels<LineKernels<T>>()), to_real_(kind == Kind::to_real), half_(half) {
  const fourier::Roots roots(2 * half, inverse);
  const auto root = [&](int64_t bin) { return roots.at(bin % (2 * half)); };
  const auto turn = [&](int64_t bin) {
    return rounded<T>(scaled(times_minus_i(root(bin)), to_real_ ? -1.0 : 1.0));
  };

  // The last vector may reach past the middle bin.
  constexpr int64_t kWidest = kHostAlignment / sizeof(T);
  const int64_t bins = half / 2 + kWidest;
  const int64_t fine = std::min<int64_t>(round_up(bins, kWidest), kFineTurns);
  fine_turns_ = Table<T>(2 * fine);
  for (int64_t index = 0; index < fine; ++index) {
    const Complex<T> value = turn(index + 1);
    fine_turns_[index] = value.re;
    fine_turns_[fine + index] = value.im;
  }
  coarse_turns_ = Table<Complex<T>>(ceil_div(bins, kFineTurns));
  for (int64_t bin = 0; bin < bins; bin += kFineTurns) {
    coarse_turns_[bin / kFineTurns] = rounded<T>(root(bin));
  }
  turns_ = {turn(0), fine_turns_.data(), fine_turns_.data() + fine, coarse_turns_.data()};
}

template <class T>
void Untangling<T>::run(const Lines<T>& from, const Lines<T>& to, int count) const {
  constexpr double kRangeNanoseconds = 0.7 * kFineTurns;
  const int64_t pairs = half_ / 2;
  const int64_t ranges = std::max<int64_t>(ceil_div(pairs, kFineTurns), 1);
  parallel_for(ranges, kRangeNanoseconds, [&](int64_t begin, int64_t end) {
    kernels_->untangle_lines(from, to, count, turns_, to_real_, half_, begin * kFineTurns + 1,
                             std::min(end * kFineTurns, pairs) + 1);
  });
}

template class Untangling<float>;
template class Untangling<double>;

}  // namespace planish::cpu::fft
