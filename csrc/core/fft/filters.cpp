#include "core/fft/filters.h"

#include <algorithm>

#include "core/fft/numbers.h"
#include "core/parallel.h"

namespace planish::fourier {
namespace {

constexpr double kRootNanoseconds = 3;
constexpr double kCopyNanoseconds = 1;

}  // namespace

template <class T>
Table<Complex<T>> chirp_table(int64_t length, bool inverse) {
  const int64_t order = 2 * length;
  const Roots roots(order, inverse);
  const Table<Complex<T>> chirp(length + kHostAlignment / sizeof(T));
  const T mirror_sign = length % 2 == 0 ? 1 : -1;
  parallel_for(length / 2 + 1, kRootNanoseconds, [&](int64_t begin, int64_t end) {
    // The square is reduced in integers, and so exactly.
    auto square = static_cast<int64_t>(static_cast<__int128_t>(begin) * begin % order);
    for (int64_t k = begin; k < end; ++k) {
      const Complex<T> value = rounded<T>(roots.at(square));
      chirp[length - k] = scaled(value, mirror_sign);
      chirp[k] = value;
      square += 2 * k + 1;
      if (square >= order) square -= order;
    }
  });
  std::fill(&chirp[length], chirp.data() + chirp.size(), Complex<T>{});
  return chirp;
}

template <class T>
Table<Complex<T>> bluestein_taps(std::span<const Complex<T>> chirp, int64_t outputs,
                                 int64_t points) {
  const Table<Complex<T>> taps(points);
  const double scale = 1 / static_cast<double>(points);
  parallel_for(points, kCopyNanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t distance = index < outputs ? index : points - index;
      const Complex<T> value = distance < std::ssize(chirp) ? chirp[distance] : Complex<T>{};
      taps[index] = rounded<T>({value.re * scale, -value.im * scale});
    }
  });
  return taps;
}

template <class T>
Table<Complex<T>> rader_taps(std::span<const int32_t> powers, int64_t points, bool inverse) {
  const Roots roots(std::ssize(powers) + 1, inverse);
  const Table<Complex<T>> taps(points);
  const double scale = 1 / static_cast<double>(points);
  parallel_for(points, kRootNanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int32_t power = powers[(index == 0 ? 0 : points - index) % std::ssize(powers)];
      taps[index] = rounded<T>(scaled(roots.at(power), scale));
    }
  });
  return taps;
}

template Table<Complex<float>> chirp_table(int64_t, bool);
template Table<Complex<double>> chirp_table(int64_t, bool);
template Table<Complex<float>> bluestein_taps(std::span<const Complex<float>>, int64_t, int64_t);
template Table<Complex<double>> bluestein_taps(std::span<const Complex<double>>, int64_t, int64_t);
template Table<Complex<float>> rader_taps(std::span<const int32_t>, int64_t, bool);
template Table<Complex<double>> rader_taps(std::span<const int32_t>, int64_t, bool);

}  // namespace planish::fourier
