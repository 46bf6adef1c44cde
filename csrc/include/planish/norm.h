// Normalization, as in torch.nn.functional.
//
// The result has x's dtype if that is a float of 16 bits or more, and x's axes in the same order in
// memory. `weight` and `bias` may be null.
#pragma once

#include "planish/conv.h"

namespace planish {

// (x - mean) / sqrt(variance + eps) * weight + bias, along `axis`.
PLANISH_API Array layer_norm(const Array& x, const Array* weight = nullptr,
                             const Array* bias = nullptr, double eps = 1e-5, int64_t axis = -1,
                             const Placement& placement = {});

// x / sqrt(mean(x^2) + eps) * weight, along `axis`.
PLANISH_API Array rms_norm(const Array& x, const Array* weight = nullptr, double eps = 1e-6,
                           int64_t axis = -1, const Placement& placement = {});

// As layer_norm, over each item's group of channels. x is (batch, channels, ...), or with nlc
// (batch, ..., channels). `weight` and `bias` are (channels) or (batch, channels).
PLANISH_API Array group_norm(const Array& x, int64_t groups, const Array* weight = nullptr,
                             const Array* bias = nullptr, double eps = 1e-5,
                             ConvLayout layout = ConvLayout::ncl, const Placement& placement = {});

}  // namespace planish
