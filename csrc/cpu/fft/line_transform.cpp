#include "cpu/fft/line_transform.h"

#include "core/fft/filters.h"
#include "core/fft/numbers.h"
#include "core/parallel.h"
#include "cpu/fft/grid_transform.h"

namespace planish::cpu::fft {
namespace {

template <class T>
class Direct final : public LineTransform<T> {
 public:
  Direct(const GridPlan& plan, bool inverse) : grid_(plan, inverse) {}

  void run(const Lines<T>& input, const Lines<T>& output, int count,
           int64_t following) const override {
    grid_.run(input, output, count, following);
  }

  std::string_view name() const override { return "grid"; }
  size_t bytes() const override { return grid_.bytes(); }

 private:
  GridTransform<T> grid_;
};

// Circular convolution with a fixed filter. The spectrum exists only a block at a time.
template <class T>
class Convolution {
 public:
  Convolution(const GridPlan& plan, const Table<Complex<T>>& taps)
      : forward_(plan, false),
        backward_({plan.along, plan.down, plan.cost}, true),
        filter_(forward_.make_filter(Signal<T>::of(taps.data(), plan.length()))) {}

  // Returns the sum of the input.
  Complex<T> run(const Signal<T>& input, const Signal<T>& output) const {
    const Scratch buffer(forward_.middle_bytes());
    const Middle<T> before = forward_.middle_in(buffer.as<T>());
    const Middle<T> after = backward_.middle_over(buffer.as<T>());
    forward_.first_step(input, before, nullptr);
    const Complex<T> sum = forward_.filter_into(before, filter_.data(), backward_, after);
    backward_.second_step(after, output, nullptr);
    return sum;
  }

  size_t bytes() const { return forward_.bytes() + backward_.bytes() + filter_.bytes(); }

 private:
  GridTransform<T> forward_;
  GridTransform<T> backward_;
  Table<T> filter_;
};

template <class T>
class Bluestein final : public LineTransform<T> {
 public:
  Bluestein(const GridPlan& plan, int64_t length, int64_t outputs, bool inverse)
      : length_(length),
        chirp_(fourier::chirp_table<T>(length, inverse)),
        convolution_(plan, fourier::bluestein_taps<T>(std::span(chirp_.data(), length), outputs,
                                                      plan.length())) {}

  void run(const Lines<T>& input, const Lines<T>& output, int count,
           int64_t /*following*/) const override {
    for (int line = 0; line < count; ++line) {
      convolution_.run(chirped(input.from(line).signal), chirped(output.from(line).signal));
    }
  }

  std::string_view name() const override { return "bluestein"; }
  size_t bytes() const override { return chirp_.bytes() + convolution_.bytes(); }

 private:
  Signal<T> chirped(Signal<T> signal) const {
    signal.re_length = std::min(signal.re_length, length_);
    signal.im_length = std::min(signal.im_length, length_);
    signal.factors = chirp_.data();
    return signal;
  }

  int64_t length_;
  Table<Complex<T>> chirp_;
  Convolution<T> convolution_;
};

template <class T>
class Rader final : public LineTransform<T> {
 public:
  Rader(const GridPlan& plan, int32_t prime, bool inverse)
      : prime_(prime),
        powers_(fourier::generator_powers(prime)),
        point_of_bin_(prime),
        convolution_(plan, fourier::rader_taps<T>(powers_, prime - 1, inverse)) {
    for (int32_t power = 1; power < prime; ++power) {
      point_of_bin_[powers_[power % (prime - 1)]] = prime - 1 - power;
    }
  }

  void run(const Lines<T>& input, const Lines<T>& output, int count,
           int64_t /*following*/) const override {
    // The permutations need whole points side by side, so other signals pass through `staged`.
    const bool reads_in_place = input.signal.is_dense(prime_);
    const bool writes_in_place = output.signal.is_dense(prime_);
    const Scratch buffer(reads_in_place && writes_in_place ? 0 : prime_ * sizeof(Complex<T>));
    const Signal<T> staged = Signal<T>::of(buffer.as<Complex<T>>(), prime_);
    for (int line = 0; line < count; ++line) {
      const Signal<T> from = input.from(line).signal;
      const Signal<T> to = output.from(line).signal;
      if (!reads_in_place) kernels<LineKernels<T>>().copy_line(from, staged, prime_);
      transform(reads_in_place ? from : staged, writes_in_place ? to : staged);
      if (!writes_in_place) kernels<LineKernels<T>>().copy_line(staged, to, prime_);
    }
  }

  std::string_view name() const override { return "rader"; }
  size_t bytes() const override { return 2 * sizeof(int32_t) * prime_ + convolution_.bytes(); }

 private:
  void transform(const Signal<T>& input, const Signal<T>& output) const {
    const auto* points = reinterpret_cast<const Complex<T>*>(input.re);
    auto* bins = reinterpret_cast<Complex<T>*>(output.re);
    const Complex<T> first = points[0];
    const Scratch scratch((prime_ - 1) * sizeof(Complex<T>));
    auto* cycle = scratch.as<Complex<T>>();

    parallel_for(prime_ - 1, kMoveNanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t power = begin; power < end; ++power) cycle[power] = points[powers_[power]];
    });
    const Signal<T> signal = Signal<T>::of(cycle, prime_ - 1);
    bins[0] = scaled(first + convolution_.run(signal, signal), output.scale);
    parallel_for(prime_ - 1, kMoveNanoseconds,
                 [&, first, scale = output.scale](int64_t begin, int64_t end) {
                   for (int64_t bin = begin + 1; bin <= end; ++bin) {
                     bins[bin] = scaled(first + cycle[point_of_bin_[bin]], scale);
                   }
                 });
  }

  static constexpr double kMoveNanoseconds = 0.7;

  int32_t prime_;
  std::vector<int32_t> powers_;
  std::vector<int32_t> point_of_bin_;
  Convolution<T> convolution_;
};

}  // namespace

template <class T>
auto LineTransform<T>::make(const LinePlan& plan, int64_t length, int64_t outputs, bool inverse)
    -> std::unique_ptr<const LineTransform> {
  switch (plan.algorithm) {
    case LinePlan::Algorithm::rader:
      return std::make_unique<Rader<T>>(plan.grid, static_cast<int32_t>(length), inverse);
    case LinePlan::Algorithm::bluestein:
      return std::make_unique<Bluestein<T>>(plan.grid, length, outputs, inverse);
    default: return std::make_unique<Direct<T>>(plan.grid, inverse);
  }
}

template class LineTransform<float>;
template class LineTransform<double>;

}  // namespace planish::cpu::fft
