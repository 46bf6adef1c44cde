#include "cpu/elements/activate.h"
#include "cpu/elements/series.h"
#include "cpu/elements/vector_tuple.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

template <class Real>
using Values = VectorTuple<Vec<Real>>;

template <class Real>
constexpr int kValues = kTupleSize * kLanes<Real>;

template <class Real>
PLANISH_INLINE ActivationParameters<Values<Real>> load_pairs(const Real* pairs) {
  using V = Vec<Real>;
  ActivationParameters<Values<Real>> parameters;
  PLANISH_UNROLL
  for (int part = 0; part < kTupleSize; ++part, pairs += 2 * kLanes<Real>) {
    const V low = load<V>(pairs);
    const V high = load<V>(pairs + kLanes<Real>);
    parameters.alpha.parts[part] = shuffle(low, high, [](int lane) { return 2 * lane; });
    parameters.gain.parts[part] = shuffle(low, high, [](int lane) { return 2 * lane + 1; });
  }
  return parameters;
}

template <class Real, uint32_t Code>
void activate_dense(const void* first, const void* second, void* result, int64_t count,
                    Broadcast broadcast) {
  const auto* x = static_cast<const Real*>(first);
  const auto* pairs = static_cast<const Real*>(second);
  const int64_t x_step = broadcast == Broadcast::first ? 0 : kValues<Real>;
  const int64_t pairs_step = broadcast == Broadcast::second ? 0 : 2 * kValues<Real>;
  for (int64_t at = 0; at < count; at += kValues<Real>, x += x_step) {
    ActivationParameters<Values<Real>> parameters{};
    if constexpr (takes_alpha(Code)) {
      parameters = load_pairs(pairs);
      pairs += pairs_step;
    }
    store(static_cast<Real*>(result) + at,
          planish::activate(Code, load<Values<Real>>(x), parameters));
  }
}

template <class Real>
constexpr ActivationKernels<Real> kActivations =
    []<uint32_t... Code>(std::integer_sequence<uint32_t, Code...>) {
      // Those with an exponential or a sine take about 30 instructions.
      constexpr float nanoseconds = 4.5F / kLanes<Real>;
      return ActivationKernels<Real>{
          {ElementFunction{activate_dense<Real, Code>, std::max(kValues<Real>, kCastUnroll),
                           Code == kRelu || Code == kLeakyRelu ? 0 : nanoseconds}...}};
    }(std::make_integer_sequence<uint32_t, kActivationCodes>{});

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(ActivationKernels, kActivations)

}  // namespace planish::cpu
