// With a simple ratio the weights repeat, and a period of outputs is a banded matrix times its
// samples: each lane is an output, and several periods share each load of weights. With any other
// ratio, each output is a sum along its own taps. All but short float32 signals do better by FFT
// (resample_blocks.h).
#include "cpu/signal/resample.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/arithmetic.h"
#include "core/fft/problem.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/isa.h"
#include "cpu/signal/resample_blocks.h"

namespace planish::cpu::signal {
namespace {

using resampling::Filter;
using resampling::Job;
using resampling::PhaseTable;
using resampling::Position;

// A longer band's weights would not stay in the cache.
constexpr int64_t kMostBandTaps = 2048;
// A piece's samples stay in the first two levels of cache.
constexpr int64_t kOutputsInPiece = 1280;
// As many as the kernel takes at once.
constexpr int64_t kPeriodsInTile = 10;
constexpr double kTapNanoseconds = 0.01;
// For a vector of products, by each method, as measured on a Zen 5.
constexpr double kBandVectorNanoseconds = 0.15;
constexpr double kSumVectorNanoseconds = 0.35;
constexpr double kCubicVectorNanoseconds = 1;

template <class T>
struct Tables {
  Tables(const Filter& filter, int lanes) : phases(phase_table(filter, dtype_of<T>())) {
    if (phases.terms > 1 || filter.taps > kMostBandTaps) return;
    period = filter.up;
    while (round_up(period, lanes) * 16 > period * 17) period += filter.up;  // idle lanes
    width = filter.taps + ceil_div((lanes - 1) * filter.down, filter.up);
    bands = Table<T>(round_up(period, lanes) * width);
    std::fill_n(bands.data(), bands.size(), T{0});
    for (int64_t output = 0; output < period; ++output) {
      const int64_t lane = output % lanes;
      const Position position = filter.position_of(output);
      if (lane == 0) starts.push_back(position.whole);
      const T* weights = phases.values.data<T>() + position.remainder * filter.taps;
      T* column = &bands[(output - lane) * width + (position.whole - starts.back()) * lanes + lane];
      for (int64_t tap = 0; tap < filter.taps; ++tap) column[tap * lanes] = weights[tap];
    }
  }

  size_t bytes() const { return phases.bytes() + bands.bytes(); }

  PhaseTable phases;
  int64_t period = 0;  // in outputs, or 0 if there are no bands
  int64_t width = 0;
  Table<T> bands;               // (vectors of a period, width, lanes)
  std::vector<int64_t> starts;  // the first sample of each
};

template <class T>
class Resampler {
 public:
  explicit Resampler(const Job& job)
      : job_(job),
        filter_(job.filter),
        kernels_(kernels<ResampleKernels<T>>()),
        tables_(fourier::host_plan_cache().get<Tables<T>>(
            concatenate("resample ", dtype_of<T>(), filter_.key()),
            [&] { return Tables<T>(filter_, kernels_.lanes); })) {}

  void run() const {
    const int64_t period = tables_->period;
    trace_algorithm(period > 0 ? "polyphase bands" : "polyphase sums");
    const int64_t piece = period > 0
                              ? round_up(kOutputsInPiece, kPeriodsInTile * period)
                              : std::clamp<int64_t>((1 << 22) / filter_.taps, 1, kOutputsInPiece);
    const int64_t count = job_.output.shape()[1];
    const int64_t pieces = ceil_div(count, piece);
    const auto taps = static_cast<double>(std::min(piece, count) * filter_.taps);
    parallel_for(job_.output.shape()[0] * pieces, kTapNanoseconds * taps * tables_->phases.terms,
                 [&](int64_t begin, int64_t end) {
                   for (int64_t item = begin; item < end; ++item) {
                     const int64_t done = item % pieces * piece;
                     make(item / pieces, done, std::min(piece, count - done));
                   }
                 });
  }

  // `count` outputs of a line, after `done` of the job's.
  void make(int64_t line, int64_t done, int64_t count) const {
    T* outputs = job_.output.data<T>() + line * job_.output.shape()[1] + done;
    if (tables_->period > 0) return by_bands(line, job_.first_output + done, count, outputs);
    by_sums(line, job_.first_output + done, count, outputs);
  }

 private:
  // Calls use(samples) with `count` of them from `first`: where they lie, unless some are padding.
  template <class Use>
  void with_samples(int64_t line, int64_t first, int64_t count, const Use& use) const {
    if (const T* samples = job_.find_samples<T>(line, first, count)) return use(samples);
    const Scratch padded(count * sizeof(T));
    job_.copy_samples(line, first, count, padded.as<T>());
    use(padded.as<T>());
  }

  void by_sums(int64_t line, int64_t first, int64_t count, T* outputs) const {
    const Position start = filter_.position_of(first);
    const int64_t span = filter_.position_of(first + count - 1).whole - start.whole + filter_.taps;
    const PhaseTable& table = tables_->phases;
    with_samples(line, start.whole - filter_.lead, span, [&](const T* samples) {
      kernels_.sum_phases({&filter_, table.values.data<T>(), table.phases, table.terms, samples,
                           start.remainder, outputs, count});
    });
  }

  void by_bands(int64_t line, int64_t first, int64_t count, T* outputs) const {
    const Tables<T>& tables = *tables_;
    const int64_t lanes = kernels_.lanes;
    const int64_t skipped = first % filter_.up;
    const int64_t periods = ceil_div(skipped + count, tables.period);
    const int64_t step = tables.period / filter_.up * filter_.down;
    const int64_t span = (periods - 1) * step + tables.starts.back() + tables.width;
    const Scratch made((periods * tables.period + lanes) * sizeof(T));
    bool is_finite = true;
    const int64_t first_sample = filter_.position_of(first - skipped).whole - filter_.lead;
    with_samples(line, first_sample, span, [&](const T* samples) {
      // Backwards, since a period's last vector may spill into the next period.
      for (int64_t band = std::ssize(tables.starts) - 1; band >= 0; --band) {
        const int64_t first_period = (band + 1) * lanes <= skipped ? 1 : 0;
        const int64_t end_period = ceil_div(skipped + count - band * lanes, tables.period);
        is_finite &=
            kernels_.multiply_band({&tables.bands[band * lanes * tables.width], tables.width,
                                    samples + first_period * step + tables.starts[band], step,
                                    made.as<T>() + first_period * tables.period + band * lanes,
                                    tables.period, end_period - first_period});
      }
    });
    std::copy_n(made.as<T>() + skipped, count, outputs);

    // A NaN or an infinity has also met the zeros of outputs whose taps do not reach it.
    for (int64_t index = 0; !is_finite && index < count; ++index) {
      if (std::isnan(outputs[index])) by_sums(line, first + index, 1, outputs + index);
    }
  }

  const Job& job_;
  const Filter& filter_;
  const ResampleKernels<T>& kernels_;
  std::shared_ptr<const Tables<T>> tables_;
};

// In float32.
double nanoseconds_of_sums(const Job& job) {
  const Filter& filter = job.filter;
  const bool has_bands = has_exact_phases(filter) && filter.taps <= kMostBandTaps;
  const double each = has_bands                  ? kBandVectorNanoseconds
                      : has_exact_phases(filter) ? kSumVectorNanoseconds
                                                 : kCubicVectorNanoseconds;
  return each * static_cast<double>(job.output.size()) * static_cast<double>(filter.taps) /
         kernels<ResampleKernels<float>>().lanes;
}

}  // namespace

void resample(const Job& job) {
  if (job.output.dtype() == DType::float64) return Resampler<double>(job).run();
  const auto sum_directly = [&](int64_t line, int64_t done, int64_t count) {
    Resampler<float>(job).make(line, done, count);
  };
  if (!resample_in_blocks(job, nanoseconds_of_sums(job), sum_directly)) Resampler<float>(job).run();
}

}  // namespace planish::cpu::signal
