#include "cpu/fft/lane_transform.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fft/filters.h"
#include "core/fft/numbers.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {
namespace {

using namespace fourier;

// Where `point` lies before the first pass: its digits, reversed.
int position_of(int point, const std::vector<int>& radices, int length) {
  int position = 0;
  for (auto radix = radices.rbegin(); radix != radices.rend(); ++radix) {
    length /= *radix;
    position += point % *radix * length;
    point /= *radix;
  }
  return position;
}

template <class T>
Prefetches<T> prefetches_of(const Lookahead<T>& ahead, int radix, int butterflies) {
  if (ahead.in_order) return {ahead.base, radix * ahead.step, ahead.step, ahead.block_step};
  return {ahead.base, ahead.step, butterflies * ahead.step, ahead.block_step};
}

// For a pass of one butterfly, since the loop over those is the tight one.
template <class T>
void take_blocks_as_butterflies(PassArguments<T>& pass, const int32_t* counting) {
  pass.butterflies = std::exchange(pass.blocks, 1);
  pass.source.starts = pass.target.starts = counting;
  pass.source.unit = pass.source.block_step;
  pass.target.unit = pass.target.block_step;
  pass.ahead.butterfly_step = pass.ahead.block_step;
}

template <class T>
std::vector<Complex<T>> summed_roots(int prime) {
  const Roots circle(prime, false);
  std::vector<Complex<T>> roots;
  for (int group = 1; group <= prime / 2; group += kPrimeOutputsAtOnce) {
    for (int pair = 1; pair <= prime / 2; ++pair) {
      for (int output = group; output < group + kPrimeOutputsAtOnce; ++output) {
        roots.push_back(rounded<T>(circle.at(pair * output % prime)));
      }
    }
  }
  return roots;
}

}  // namespace

template <class T>
LaneTransform<T>::LaneTransform(const LanePlan& plan, bool inverse, bool is_real)
    : kernels_(&kernels<PassKernels<T>>()),
      length_(static_cast<int>(plan.length)),
      inverse_(inverse),
      is_real_(is_real) {
  // A gap after each first butterfly keeps later passes from striding by a power of two, which
  // would put all of a butterfly's points in one set of the cache.
  const int first_radix = plan.radices.front();
  const int gap = first_radix % 2 == 0 ? 1 : 0;
  for (int position = 0; position <= length_; ++position) {
    output_positions_.push_back(position + position / first_radix * gap);
  }
  for (int point = 0; point < length_; ++point) {
    input_positions_.push_back(output_positions_[position_of(point, plan.radices, length_)]);
  }
  input_positions_.push_back(output_positions_.back());
  counting_.resize(plan.radices.size() == 1 ? kMostBlocks
                                            : length_ / std::min(first_radix, plan.radices.back()));
  std::iota(counting_.begin(), counting_.end(), 0);

  int span = 1;
  for (const int radix : plan.radices) {
    passes_.push_back(make_pass(radix, span));
    span *= radix;
  }
}

// It goes by the lowest digit of the bin that is not 0, among those of the passes made so far.
template <class T>
bool LaneTransform<T>::makes(int bin) const {
  for (const Pass& pass : passes_) {
    if (bin % pass.radix != 0) return 2 * (bin % pass.radix) < pass.radix;
    bin /= pass.radix;
  }
  return true;
}

// A pass that joins transforms of `span` points, `radix` at a time.
template <class T>
auto LaneTransform<T>::make_pass(int radix, int span) const -> Pass {
  Pass pass{radix, length_ / radix, span == 1 ? 1 : output_positions_[span]};
  if (!has_kernel(radix)) prepare_prime(pass);
  if (span == 1) {
    pass.starts.assign(input_positions_.begin(), input_positions_.begin() + pass.butterflies);
    return pass;
  }
  const Roots roots(span * radix, inverse_);
  pass.starts.reserve(pass.butterflies);
  pass.twiddles.reserve(pass.butterflies * (radix - 1));
  for (int butterfly = 0; butterfly < pass.butterflies; ++butterfly) {
    const int bin = butterfly % span;
    if (is_real_ && !makes(bin)) continue;
    pass.starts.push_back(output_positions_[butterfly / span * span * radix + bin]);
    for (int point = 1; point < radix; ++point) {
      pass.twiddles.push_back(rounded<T>(roots.at(point * bin)));
    }
  }
  pass.butterflies = static_cast<int>(pass.starts.size());
  return pass;
}

template <class T>
void LaneTransform<T>::prepare_prime(Pass& pass) {
  const std::optional<LanePlan> plan =
      LanePlanner(Machine::here<T>()).plan_prime(pass.radix).convolution;
  if (!plan) {
    pass.factors = summed_roots<T>(pass.radix);
    return;
  }
  pass.powers = generator_powers(pass.radix);
  pass.convolution = std::make_shared<LaneTransform>(*plan, false);

  // The filter is transformed in lane 0.
  const LaneTransform& transform = *pass.convolution;
  const int points = transform.length();
  const Table<Complex<T>> taps = rader_taps<T>(pass.powers, points, false);
  const Scratch work(transform.work_bytes());
  const auto& staging = kernels<StagingKernels<T>>();
  pass.factors.resize(points);
  staging.read_columns(Signal<T>::of(taps.data(), points), 0, 1,
                       {work.as<T>(), transform.input_positions(), points, 1});
  run_in_place(transform, work.as<T>());
  staging.write_columns(Signal<T>::of(pass.factors.data(), points), 0, 1,
                        {work.as<T>(), transform.output_positions(), points, 1});
}

template <class T>
void LaneTransform<T>::run_prime(const Pass& pass, const PassArguments<T>& arguments) {
  const auto& primes = kernels<PrimeKernels<T>>();
  if (!pass.convolution) return primes.summed(arguments, pass.factors.data());
  const LaneTransform& transform = *pass.convolution;
  const Scratch signal(transform.work_bytes());
  const Scratch spectrum(transform.work_bytes());
  primes.rader(arguments, {.powers = pass.powers.data(),
                           .transform = &transform,
                           .points = transform.length(),
                           .input_positions = transform.input_positions(),
                           .output_positions = transform.output_positions(),
                           .filter = pass.factors.data(),
                           .signal = signal.as<T>(),
                           .spectrum = spectrum.as<T>()});
}

template <class T>
size_t LaneTransform<T>::bytes() const {
  size_t total =
      (input_positions_.size() + output_positions_.size() + counting_.size()) * sizeof(int32_t);
  for (const Pass& pass : passes_) {
    total += (pass.starts.capacity() + pass.powers.capacity()) * sizeof(int32_t) +
             (pass.twiddles.capacity() + pass.factors.capacity()) * sizeof(Complex<T>) +
             (pass.convolution ? pass.convolution->bytes() : 0);
  }
  return total;
}

template <class T>
void LaneTransform<T>::run(const Endpoint<T>& source, T* work, const Endpoint<T>& target,
                           int blocks) const {
  const int64_t block_size = work_points() * vec_parts();
  for (const Pass& pass : passes_) {
    const ButterflyLayout<T> in_work{
        work, pass.starts.data(), vec_parts(), pass.step * vec_parts(), block_size, lanes()};
    const auto outside = [&](const Endpoint<T>& side) {
      return ButterflyLayout<T>{side.base,       counting_.data(),
                                side.step,       pass.butterflies * side.step,
                                side.block_step, side.to_imaginary};
    };
    const bool is_first = &pass == &passes_.front();
    const bool is_last = &pass == &passes_.back();
    const bool enters = is_first && source.base != nullptr;
    const bool leaves = is_last && target.base != nullptr;
    const Lookahead<T>& ahead = is_first ? source.ahead : target.ahead;
    const bool looks_ahead = (is_first || is_last) && ahead.base != nullptr;

    // Field by field, since GCC clears a whole aggregate first, at the cost of a short pass.
    PassArguments<T> arguments;
    arguments.radix = pass.radix;
    arguments.butterflies = pass.butterflies;
    arguments.blocks = blocks;
    arguments.is_first = is_first;
    arguments.is_real = is_real_ && is_first;
    arguments.twiddles = pass.twiddles.data();
    arguments.source = enters ? outside(source) : in_work;
    arguments.target = leaves ? outside(target) : in_work;
    arguments.to_origin = inverse_ ? pass.radix * arguments.target.step : 0;
    if (inverse_) arguments.target.step *= -1;
    arguments.scale = target.scale;
    arguments.ahead =
        looks_ahead ? prefetches_of(ahead, pass.radix, pass.butterflies) : Prefetches<T>{work};
    if (is_first && is_last) take_blocks_as_butterflies(arguments, counting_.data());
    const bool reads_interleaved = enters && source.form == Form::interleaved;
    const bool writes_interleaved = leaves && target.form == Form::interleaved;
    if (!pass.factors.empty()) {
      run_prime(pass, arguments);
    } else if (arguments.is_real) {
      kernels_->radices[pass.radix].real(arguments);
    } else if (is_first) {
      kernels_->radices[pass.radix].first[reads_interleaved][writes_interleaved](arguments);
    } else {
      kernels_->radices[pass.radix].later[writes_interleaved](arguments);
    }
  }
}

template <class T>
void run_in_place(const LaneTransform<T>& transform, T* work) {
  transform.run({}, work, {});
}

template void run_in_place(const LaneTransform<float>&, float*);
template void run_in_place(const LaneTransform<double>&, double*);
template class LaneTransform<float>;
template class LaneTransform<double>;

}  // namespace planish::cpu::fft
