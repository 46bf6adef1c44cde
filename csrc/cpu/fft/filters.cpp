#include "cpu/fft/filters.h"

#include "cpu/fft/grid_transform.h"

namespace planish::cpu::fft {
namespace {

Table<Complex<double>> transformed(const Table<Complex<double>>& taps) {
  const auto points = static_cast<int64_t>(taps.size());
  const Signal<double> signal = Signal<double>::of(taps.data(), points);
  GridTransform<double>(plan_grid(Machine::here<double>(), points), false).run(signal, signal);
  return taps;
}

}  // namespace

Table<Complex<double>> bluestein_filter(int64_t length, int64_t outputs, int64_t points,
                                        bool inverse) {
  const Table<Complex<double>> chirp = chirp_table<double>(length, inverse);
  return transformed(
      fourier::bluestein_taps<double>(std::span(chirp.data(), length), outputs, points));
}

Table<Complex<double>> rader_filter(std::span<const int32_t> powers, bool inverse) {
  return transformed(fourier::rader_taps<double>(powers, std::ssize(powers), inverse));
}

}  // namespace planish::cpu::fft
