// The complex transform along lines of any length n: a four-step transform, or a circular
// convolution by two of them (core/fft/filters.h).
//   Bluestein (1970), with c[k] = exp(-pi i k^2 / n):  y = c * convolve(c * x, conj(c))
//   Rader (1968), for a prime n with the generator g:
//     y[g^q] = x[0] + convolve(x[g^r], exp(-2 pi i g^-r / n))[-q]
#pragma once

#include <optional>
#include <string_view>

#include "cpu/fft/four_step.h"

namespace planish::cpu::fft {

template <class T>
class LineTransform {
 public:
  // Only the first `outputs` bins are wanted.
  LineTransform(const LinePlan& plan, int64_t length, int64_t outputs, bool inverse);

  // The output may be the input. `following` more lines come after these, and may be prefetched.
  void run(const Lines<T>& input, const Lines<T>& output, int count, int64_t following) const;

  // As trace() has it.
  std::string_view name() const {
    return !backward_ ? "grid" : powers_.empty() ? "bluestein" : "rader";
  }
  size_t bytes() const;

 private:
  void run_bluestein(Signal<T> input, Signal<T> output) const;
  void run_rader(const Signal<T>& input, const Signal<T>& output) const;

  int64_t length_;
  FourStep<T> forward_;

  // For either convolution.
  std::optional<FourStep<T>> backward_;
  Table<T> filter_;

  Table<Complex<T>> chirp_;  // Bluestein's

  // Rader's.
  std::vector<int32_t> powers_;
  std::vector<int32_t> point_of_bin_;
};

}  // namespace planish::cpu::fft
