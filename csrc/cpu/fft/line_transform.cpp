#include "cpu/fft/line_transform.h"

#include "core/fft/filters.h"
#include "core/fft/numbers.h"
#include "core/parallel.h"

namespace planish::cpu::fft {

using enum LinePlan::Algorithm;

template <class T>
LineTransform<T>::LineTransform(const LinePlan& plan, int64_t length, int64_t outputs, bool inverse)
    : length_(length), forward_(plan.matrix, inverse && plan.algorithm == four_step) {
  if (plan.algorithm == four_step) return;
  const FourStepPlan& matrix = plan.matrix;
  backward_.emplace(FourStepPlan{matrix.along, matrix.down, matrix.cost}, true);
  if (plan.algorithm == bluestein) {
    chirp_ = fourier::chirp_table<T>(length, inverse);
    filter_ = forward_.make_filter(
        fourier::bluestein_taps<T>(std::span(chirp_.data(), length), outputs, matrix.length()));
    return;
  }
  const auto prime = static_cast<int32_t>(length);
  powers_ = fourier::generator_powers(prime);
  filter_ = forward_.make_filter(fourier::rader_taps<T>(powers_, prime - 1, inverse));
  point_of_bin_.resize(prime);
  for (int32_t power = 1; power < prime; ++power) {
    point_of_bin_[powers_[power % (prime - 1)]] = prime - 1 - power;
  }
}

template <class T>
size_t LineTransform<T>::bytes() const {
  return forward_.bytes() + (backward_ ? backward_->bytes() : 0) + filter_.bytes() +
         chirp_.bytes() + (powers_.size() + point_of_bin_.size()) * sizeof(int32_t);
}

template <class T>
void LineTransform<T>::run(const Lines<T>& input, const Lines<T>& output, int count,
                           int64_t following) const {
  if (!backward_) return forward_.run(input, output, count, following);
  for (int line = 0; line < count; ++line) {
    if (powers_.empty()) {
      run_bluestein(input.from(line).signal, output.from(line).signal);
    } else {
      run_rader(input.from(line).signal, output.from(line).signal);
    }
  }
}

template <class T>
void LineTransform<T>::run_bluestein(Signal<T> input, Signal<T> output) const {
  for (Signal<T>* signal : {&input, &output}) {
    signal->re_length = std::min(signal->re_length, length_);
    signal->im_length = std::min(signal->im_length, length_);
    signal->factors = chirp_.data();
  }
  forward_.convolve(input, filter_.data(), *backward_, output);
}

template <class T>
void LineTransform<T>::run_rader(const Signal<T>& input, const Signal<T>& output) const {
  constexpr double kMoveNanoseconds = 0.7;

  // The permutations need whole points side by side, so other signals pass through `staged`.
  const bool reads_in_place = input.is_dense(length_);
  const bool writes_in_place = output.is_dense(length_);
  const Scratch buffer(reads_in_place && writes_in_place ? 0 : length_ * sizeof(Complex<T>));
  const Signal<T> staged = Signal<T>::of(buffer.as<Complex<T>>(), length_);
  const auto* points = reinterpret_cast<const Complex<T>*>(reads_in_place ? input.re : staged.re);
  auto* bins = reinterpret_cast<Complex<T>*>(writes_in_place ? output.re : staged.re);
  const T scale = writes_in_place ? output.scale : 1;
  if (!reads_in_place) kernels<StagingKernels<T>>().copy_line(input, staged, length_);

  const Complex<T> first = points[0];
  const Scratch scratch((length_ - 1) * sizeof(Complex<T>));
  auto* cycle = scratch.as<Complex<T>>();
  parallel_for(length_ - 1, kMoveNanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t power = begin; power < end; ++power) cycle[power] = points[powers_[power]];
  });
  const Signal<T> signal = Signal<T>::of(cycle, length_ - 1);
  bins[0] = scaled(first + forward_.convolve(signal, filter_.data(), *backward_, signal), scale);
  parallel_for(length_ - 1, kMoveNanoseconds, [&, first, scale](int64_t begin, int64_t end) {
    for (int64_t bin = begin + 1; bin <= end; ++bin) {
      bins[bin] = scaled(first + cycle[point_of_bin_[bin]], scale);
    }
  });
  if (!writes_in_place) kernels<StagingKernels<T>>().copy_line(staged, output, length_);
}

template class LineTransform<float>;
template class LineTransform<double>;

}  // namespace planish::cpu::fft
