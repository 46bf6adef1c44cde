// The names by which Python knows the values of enumerations.
#pragma once

#include "core/choice.h"
#include "planish/conv.h"
#include "planish/fft.h"

namespace planish {

inline constexpr Choice<PaddingMode> kPaddingModes[] = {{"zeros", PaddingMode::zeros},
                                                        {"reflect", PaddingMode::reflect},
                                                        {"replicate", PaddingMode::replicate},
                                                        {"circular", PaddingMode::circular}};

inline constexpr Choice<ConvLayout> kLayouts[] = {{"NCL", ConvLayout::ncl},
                                                  {"NLC", ConvLayout::nlc}};

inline constexpr Choice<ConvAlgorithm> kAlgorithms[] = {{"auto", ConvAlgorithm::automatic},
                                                        {"direct", ConvAlgorithm::direct},
                                                        {"toom_cook", ConvAlgorithm::toom_cook},
                                                        {"fft", ConvAlgorithm::fft}};

inline constexpr Choice<Activation::Kind> kActivations[] = {
    {"none", Activation::Kind::none},
    {"relu", Activation::Kind::relu},
    {"leaky_relu", Activation::Kind::leaky_relu},
    {"elu", Activation::Kind::elu},
    {"gelu", Activation::Kind::gelu},
    {"gelu_tanh", Activation::Kind::gelu_tanh},
    {"sigmoid", Activation::Kind::sigmoid},
    {"silu", Activation::Kind::silu},
    {"tanh", Activation::Kind::tanh},
    {"snake", Activation::Kind::snake}};

inline constexpr Choice<Norm> kNorms[] = {
    {"backward", Norm::backward}, {"ortho", Norm::ortho}, {"forward", Norm::forward}};

}  // namespace planish
