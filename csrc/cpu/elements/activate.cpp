#include "cpu/elements/activate.h"

#include <complex>

#include "cpu/elements/map.h"
#include "cpu/isa.h"

namespace planish::cpu {
namespace {

template <class Real>
void activate_in(const planish::conv::FusedActivation& activation, const Dims& channel_steps,
                 const Array& x, const Array& y) {
  constexpr DType real = dtype_of<Real>();
  const ElementStages stages{CastChain::between(x.dtype(), real), kNoCast,
                             kernels<ActivationKernels<Real>>().functions[activation.code],
                             CastChain::between(real, y.dtype())};
  const MapInput input{x, x.strides()};
  if (!takes_alpha(activation.code)) return map(stages, y, input, input);

  // map() has two inputs, so alpha and gain travel as the parts of a complex number.
  std::vector<std::complex<Real>> pairs;
  if (activation.channel_alphas) {
    const Real* alphas = activation.channel_alphas->data<Real>();
    const Real* gains = activation.channel_gains->data<Real>();
    pairs.resize(activation.channel_alphas->size());
    for (size_t index = 0; index < pairs.size(); ++index)
      pairs[index] = {alphas[index], gains[index]};
  } else {
    pairs.emplace_back(activation.alpha, activation.gain);
  }
  const DType pair = real == DType::float64 ? DType::complex128 : DType::complex64;
  map(stages, y, input, {Array::wrap(pairs.data(), pair, {std::ssize(pairs)}), channel_steps});
}

}  // namespace

void activate(const planish::conv::FusedActivation& activation, const Dims& channel_steps,
              const Array& x, const Array& y) {
  const auto run = y.dtype() == DType::float64 ? activate_in<double> : activate_in<float>;
  run(activation, channel_steps, x, y);
}

}  // namespace planish::cpu
