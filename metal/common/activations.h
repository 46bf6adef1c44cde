// The activations, on a float or on a vector. Each passes NaN on.
//
// gelu is from Hendrycks and Gimpel, "Gaussian Error Linear Units" (2016), and snake from Ziyin,
// Hartwig and Ueda, "Neural Networks Fail to Learn Periodic Functions and How to Fix It" (2020).
#pragma once

#ifndef __METAL_VERSION__
#include <cmath>
#endif

#include "common/exponential.h"
#include "common/trigonometry.h"

namespace planish {

enum ActivationCode {
  kNoActivation,
  kRelu,
  kLeakyRelu,
  kElu,
  kGelu,
  kGeluTanh,
  kSigmoid,
  kSilu,
  kTanh,
  kSnake,
  kActivationCodes,
};

template <class T>
struct ActivationParameters {
  T alpha;
  T gain;  // snake's 1 / beta
};

constexpr bool takes_alpha(uint32_t code) {
  return code == kLeakyRelu || code == kElu || code == kSnake;
}

// Meant for a `code` that is known when the kernel is specialised.
template <class T>
PLANISH_INLINE T activate(uint32_t code, T x, ActivationParameters<T> parameters) {
  using Scalar = ScalarOf<T>;
  const T zero = every_lane<T>(0);
  if (code == kRelu) return choose(x < zero, zero, x);
  if (code == kLeakyRelu) return choose(x < zero, x * parameters.alpha, x);
  if (code == kElu) {
    const T bounded = at_least(at_most(x, 0), -SeriesOf<T>::expm1_limit());
    return choose(x < zero, elementary::expm1_bounded(bounded) * parameters.alpha, x);
  }
  if (code == kGelu) {
    const T half_x = x * Scalar(0.5);
    return half_x + half_x * elementary::erf(x * Scalar(0.70710678118654752440));
  }
  if (code == kGeluTanh) {
    // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel for a negative u.
    constexpr Scalar linear = Scalar(-1.59576912160573071176);  // -2 sqrt(2 / pi)
    constexpr Scalar cubic = linear * Scalar(0.044715);
    return x / (elementary::exp(x * (x * x * cubic + linear)) + Scalar(1));
  }
  if (code == kSigmoid) return Scalar(1) / (elementary::exp(-x) + Scalar(1));
  if (code == kSilu) return x / (elementary::exp(-x) + Scalar(1));
  if (code == kTanh) return elementary::tanh(x);
  if (code == kSnake) {
    // Where alpha and beta are 0 the gain is infinite, and the limit is x.
    const T square = elementary::sin_squared(x * parameters.alpha);
    return choose(square == zero, x, x + square * parameters.gain);
  }
  return x;
}

// What the activation maps to 0. A convolution pads with this, and activates afterwards.
PLANISH_INLINE float root_of_activation(uint32_t code) {
  return code == kSigmoid ? -INFINITY : 0.0f;
}

}  // namespace planish
