// The checks and shape rules of a convolution, which functions, layers and streams share.
#pragma once

#include <string_view>

#include "core/conv.h"

namespace planish::conv {

// Arguments that have been checked against each other.
struct Setup {
  // `bias` may be null. Throws for anything wrong that can be seen without the data.
  Setup(std::string_view function, bool transposed, const Array& weight, const Array* bias,
        const ConvOptions& options);

  // Throws unless `x` has a rank and channels that fit.
  void check_data(std::string_view argument, const Array& x) const;

  // Throws if `frames` of input are too few for the kernel or the padding.
  int64_t output_frames(int64_t frames) const;

  Dims output_shape(const Array& x, int64_t frames) const;

  // `residual` may be null.
  DType result_dtype(const Array& x, const Array* residual) const;

  std::string_view function;
  Shape shape;
  int64_t left;  // the padding, with its rule applied
  int64_t right;
  int64_t output_padding;
  PaddingMode padding_mode;
  ConvLayout layout;
  std::optional<DType> weights_dtype;  // holds the weight and the bias, unless both are untyped
};

}  // namespace planish::conv
