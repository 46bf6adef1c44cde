#include "cpu/lane_sum.h"
#include "cpu/signal/resample.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using signal::BandProduct;
using signal::PhaseSums;

// A long sum is made in parts of these lengths, which keeps its rounding error from growing.
constexpr int64_t kTapsInPart = 1024;
constexpr int64_t kSamplesInBandPart = 128;

// Takes `Rows` periods at a time while there are that many. `probe` becomes NaN if an output is not
// finite.
template <int Rows, class T>
PLANISH_INLINE void multiply_rows(BandProduct<T>& band, Vec<T>& probe) {
  for (; band.periods >= Rows; band.periods -= Rows) {
    for (int64_t first = 0; first < band.width; first += kSamplesInBandPart) {
      const int64_t end = std::min(first + kSamplesInBandPart, band.width);
      Vec<T> sums[Rows] = {};
      for (int64_t index = first; index < end; ++index) {
        const Vec<T> weights = keep_in_register(load<Vec<T>>(band.weights + index * kLanes<T>));
        unrolled<Rows>([&](auto row) __attribute__((always_inline)) {
          sums[row] += weights * band.samples[row * band.sample_step + index];
        });
      }
      unrolled<Rows>([&](auto row) __attribute__((always_inline)) {
        T* outputs = band.outputs + row * band.output_step;
        store(outputs, first > 0 ? load<Vec<T>>(outputs) + sums[row] : sums[row]);
        probe += sums[row] * T{0};
      });
    }
    band.samples += Rows * band.sample_step;
    band.outputs += Rows * band.output_step;
  }
}

template <class T>
bool multiply_band(const BandProduct<T>& given) {
  BandProduct<T> band = given;
  Vec<T> probe{};
  multiply_rows<10>(band, probe);
  multiply_rows<4>(band, probe);
  multiply_rows<1>(band, probe);
  return sum_of_lanes(probe) == 0;
}

// The polynomial at `place` whose terms are the sums of `samples` by each row of `weights`.
template <int Terms, class T>
PLANISH_INLINE Vec<T> sum_part(const T* samples, const T* weights, int64_t pitch, int64_t count,
                               T place) {
  Vec<T> sums[Terms] = {};
  int64_t tap = 0;
  for (; tap + kLanes<T> <= count; tap += kLanes<T>) {
    const Vec<T> values = keep_in_register(load<Vec<T>>(samples + tap));
    unrolled<Terms>([&](auto term) __attribute__((always_inline)) {
      sums[term] += values * load<Vec<T>>(weights + term * pitch + tap);
    });
  }
  const auto rest = load_first<Vec<T>>(samples + tap, count - tap);
  Vec<T> total{};
  unrolled<Terms>([&](auto step) __attribute__((always_inline)) {
    constexpr int kTerm = Terms - 1 - step;
    const auto last = load_first<Vec<T>>(weights + kTerm * pitch + tap, count - tap);
    total = total * place + (sums[kTerm] + rest * last);
  });
  return total;
}

template <int Terms, class T>
void sum_phases_of(const PhaseSums<T> job) {
  const int64_t up = job.filter->up;
  const int64_t taps = job.filter->taps;
  const int64_t whole_step = job.filter->down / up;
  const int64_t remainder_step = job.filter->down % up;
  const double phases_each = static_cast<double>(job.phases) / static_cast<double>(up);
  const T* samples = job.samples;
  int64_t remainder = job.remainder;
  for (int64_t output = 0; output < job.count; ++output) {
    const double in_phases = static_cast<double>(remainder) * phases_each;
    const auto phase = static_cast<int64_t>(in_phases);
    const auto place = static_cast<T>(in_phases - static_cast<double>(phase));
    const T* weights = job.table + phase * Terms * taps;
    Vec<T> total{};
    for (int64_t tap = 0; tap < taps; tap += kTapsInPart) {
      const int64_t count = taps - tap < kTapsInPart ? taps - tap : kTapsInPart;
      total += sum_part<Terms>(samples + tap, weights + tap, taps, count, place);
    }
    job.outputs[output] = sum_of_lanes(total);

    remainder += remainder_step;
    const bool carries = remainder >= up;
    remainder -= carries ? up : 0;
    samples += whole_step + carries;
  }
}

template <class T>
void sum_phases(const PhaseSums<T>& job) {
  if (job.terms == 1) return sum_phases_of<1>(job);
  sum_phases_of<resampling::PhaseTable::kCubicTerms>(job);
}

template <class T>
constexpr signal::ResampleKernels<T> kKernels = {kLanes<T>, multiply_band<T>, sum_phases<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(signal::ResampleKernels, kKernels)

}  // namespace planish::cpu
