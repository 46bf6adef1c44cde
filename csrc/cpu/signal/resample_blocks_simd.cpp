#include "common/trigonometry.h"
#include "cpu/elements/series.h"
#include "cpu/fft/signal_access.h"
#include "cpu/signal/resample_blocks.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using Block = signal::BlockKernels::Block;
using V = Vec<float>;
using Integers = Vec<int32_t>;

// The rules of OutlierFinder, on the exponent of each run's peak.
constexpr int kPointsInRun = 16;
constexpr int kClickOctaves = 6;
constexpr int kMostRunsOfClicks = 2;
constexpr int kGapOctaves = 5;
constexpr int kLeastOverflowingExponent = 255 - 40;
constexpr int kMostRuns = 1024;

PLANISH_INLINE Integers greater_of(Integers a, Integers b) { return a > b ? a : b; }

// As integers, magnitudes keep their order, and a NaN is above all.
PLANISH_INLINE Integers exponents_of_peaks(const Block& block, int first, int end) {
  Integers peaks{};
  for (int point = first; point < end; ++point) {
    const ComplexVec<float> pair = load_split(point_in(block, point));
    peaks =
        greater_of(peaks, greater_of((Integers)pair.re & INT32_MAX, (Integers)pair.im & INT32_MAX));
  }
  return peaks >> 23;
}

uint32_t find_outliers(const Block& given) {
  const Block block = given;
  const int length = std::max(kPointsInRun, block.points / kMostRuns + 1);
  Integers exponents[kMostRuns];
  Integers top{};
  int runs = 0;
  for (int first = 0; first < block.points; first += length, ++runs) {
    exponents[runs] = exponents_of_peaks(block, first, std::min(first + length, block.points));
    top = greater_of(top, exponents[runs]);
  }

  // Bit k of `octaves` says that some run lies k octaves under the top. Silence does not count.
  constexpr int kDeepest = 30;
  Integers octaves{};
  Integers loud_runs{};
  for (int run = 0; run < runs; ++run) {
    const Integers depth = top - exponents[run];
    octaves |= (exponents[run] > 0) & (1 << (depth < kDeepest ? depth : kDeepest + Integers{}));
    loud_runs -= depth <= kClickOctaves;
  }
  Integers bridged = octaves;
  for (int width = 1; width < kGapOctaves; ++width) bridged |= octaves >> width;
  const Integers has_gap = (bridged & (bridged >> 1)) != (bridged >> 1);

  const Integers found = has_gap | (loud_runs <= std::min(kMostRunsOfClicks, runs - 1)) |
                         (top >= kLeastOverflowingExponent);
  uint32_t lanes = 0;
  for (int lane = 0; lane < block.lanes; ++lane) lanes |= (found[lane] & 1U) << lane;
  return lanes;
}

void filter(const Block& source, const Complex<float>* gains, int count, const float* angles,
            const Block& target) {
  const Block from = source;
  const Block to = target;
  const V step = angles != nullptr ? load<V>(angles) : V{};
  for (int bin = 0; bin < count; ++bin) {
    ComplexVec<float> value = load_split(point_in(from, bin)) * gains[bin];
    if (angles != nullptr) {
      const V angle = step * static_cast<float>(bin);
      value = value * ComplexVec<float>{elementary::cos(angle), elementary::sin(angle)};
    }
    store_split(point_in(to, bin), value);
  }
  for (int bin = count; bin < to.points; ++bin) store_split(point_in(to, bin), ComplexVec<float>{});
}

void interpolate(const float* samples, const int32_t* offsets,
                 const signal::Interpolant* interpolants, int count, float* outputs) {
  for (int output = 0; output < count; ++output) {
    const signal::Interpolant& interpolant = interpolants[output];
    V sum{};
    unrolled<signal::kInterpolatedTaps>([&](auto tap) __attribute__((always_inline)) {
      sum += load<V>(samples + offsets[interpolant.first + tap]) * interpolant.weights[tap];
    });
    store(outputs + int64_t{output} * kLanes<float>, sum);
  }
}

constexpr signal::BlockKernels kKernels = {find_outliers, filter, interpolate};

}  // namespace
}  // namespace PLANISH_ISA

template <>
const signal::BlockKernels& kernels_for<signal::BlockKernels, Isa::PLANISH_ISA>() {
  return PLANISH_ISA::kKernels;
}

}  // namespace planish::cpu
