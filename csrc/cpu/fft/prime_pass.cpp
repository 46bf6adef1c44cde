#include "cpu/fft/prime_pass.h"

#include "core/fft/filters.h"
#include "core/fft/numbers.h"
#include "cpu/fft/kernels.h"
#include "cpu/fft/lane_transform.h"

namespace planish::cpu::fft {
namespace {

using namespace fourier;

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
PrimePass<T>::PrimePass(int prime) : kernels_(&kernels<PrimeKernels<T>>()) {
  const std::optional<LanePlan> plan =
      LanePlanner(Machine::here<T>()).plan_prime(prime).convolution;
  if (!plan) {
    factors_ = summed_roots<T>(prime);
    return;
  }
  powers_ = generator_powers(prime);
  transform_ = std::make_shared<LaneTransform<T>>(*plan, false);

  // The filter is transformed in lane 0.
  const int points = transform_->length();
  const Table<Complex<T>> taps = rader_taps<T>(powers_, points, false);
  const Scratch work(transform_->work_bytes());
  const auto& staging = kernels<StagingKernels<T>>();
  factors_.resize(points);
  staging.read_columns(Signal<T>::of(taps.data(), points), 0, 1,
                       {work.as<T>(), transform_->input_slots(), points, 1});
  run_in_place(*transform_, work.as<T>());
  staging.write_columns(Signal<T>::of(factors_.data(), points), 0, 1,
                        {work.as<T>(), transform_->output_slots(), points, 1});
}

template <class T>
void PrimePass<T>::run(const PassArguments<T>& pass) const {
  if (!transform_) return kernels_->summed(pass, factors_.data());
  const Scratch signal(transform_->work_bytes());
  const Scratch spectrum(transform_->work_bytes());
  kernels_->rader(pass, {.powers = powers_.data(),
                         .transform = transform_.get(),
                         .points = transform_->length(),
                         .input_slots = transform_->input_slots(),
                         .output_slots = transform_->output_slots(),
                         .filter = factors_.data(),
                         .signal = signal.as<T>(),
                         .spectrum = spectrum.as<T>()});
}

template <class T>
size_t PrimePass<T>::bytes() const {
  return factors_.capacity() * sizeof(Complex<T>) + powers_.capacity() * sizeof(int32_t) +
         (transform_ ? transform_->bytes() : 0);
}

template class PrimePass<float>;
template class PrimePass<double>;

}  // namespace planish::cpu::fft
