#include "cpu/conv/tiles.h"

#include <complex>
#include <numbers>

#include "common/toom_cook.h"
#include "core/arithmetic.h"
#include "cpu/conv/kernels.h"

namespace planish::cpu::conv {
namespace {

std::vector<double> toom_cook_transform(int taps) {
  std::vector<double> matrix;
  for (int plane = 0; plane < toom_cook::kPlanes; ++plane) {
    for (int tap = 0; tap < taps; ++tap)
      matrix.push_back(toom_cook::factor_of<double>(plane, tap, taps));
  }
  return matrix;
}

// For input a + ib and weight c + id, the three products are (a + b)c, a(d - c) and b(c + d).
std::vector<double> fft_transform(int64_t length, int64_t taps) {
  const int64_t bins = length / 2;
  std::vector<double> matrix(3 * bins * taps);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const std::complex inverse_root = std::polar(1.0, std::numbers::pi * (4 * bin - 1) / length);
    std::complex<double> power = 1.0 / bins;
    for (int64_t tap = 0; tap < taps; ++tap, power *= inverse_root) {
      matrix[3 * bin * taps + tap] = power.real();
      matrix[(3 * bin + 1) * taps + tap] = power.imag() - power.real();
      matrix[(3 * bin + 2) * taps + tap] = power.real() + power.imag();
    }
  }
  return matrix;
}

}  // namespace

std::optional<Tile> tile_for(const planish::conv::Part& part, int kind) {
  const int64_t taps = ceil_div(part.taps, part.stride);
  if (taps < 2 || (part.stride > 1 && part.dilation > 1)) return std::nullopt;
  const int64_t length = kTileLengths[kind];
  const int64_t planes = kind == 0 ? length : 3 * length / 2;

  // Cutting in halves costs this many planes for each output.
  const int64_t half = length / 2;
  const int64_t segments = ceil_div(taps, half);
  if (kind > 0 && (length - taps + 1) * segments < half) {
    return Tile{kind, length, planes, half, half, segments};
  }
  if (taps >= length) return std::nullopt;
  return Tile{kind, length, planes, taps, length - taps + 1, 1};
}

std::vector<double> weight_transform(const Tile& tile) {
  return tile.is_toom_cook() ? toom_cook_transform(static_cast<int>(tile.taps))
                             : fft_transform(tile.length, tile.taps);
}

}  // namespace planish::cpu::conv
