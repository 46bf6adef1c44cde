#include "ops/conv/setup.h"

#include <tuple>

#include "core/arithmetic.h"
#include "ops/activation.h"
#include "ops/dtypes.h"

namespace planish::conv {
namespace {

// Keeps every product of two such numbers, and every sum of a few products, inside 64 bits.
constexpr int64_t kLargestSetting = int64_t{1} << 30;

void check_range(std::string_view function, std::string_view name, int64_t value, int64_t least) {
  if (value < least) fail<ValueError>(function, name, " must be at least ", least, ", got ", value);
  if (value > kLargestSetting) {
    fail<ValueError>(function, name, " must be at most ", kLargestSetting, ", got ", value);
  }
}

DType real_float(std::string_view function, std::string_view name, DType dtype) {
  if (kind_of(dtype) == DTypeKind::complex)
    fail<TypeError>(function, name, " must be real, got ", dtype);
  return float_holding(dtype);
}

// `dtype`, widened to hold an operand that has a dtype of its own.
std::optional<DType> widened(std::string_view function, std::string_view name,
                             std::optional<DType> dtype, const Array* operand) {
  if (operand == nullptr) return dtype;
  const DType own = real_float(function, name, operand->dtype());
  return operand->storage().is_untyped ? dtype : common_float(dtype.value_or(own), own);
}

Shape checked_shape(std::string_view function, bool transposed, const Dims& weight,
                    const ConvOptions& options) {
  check_range(function, "stride", options.stride, 1);
  check_range(function, "dilation", options.dilation, 1);
  check_range(function, "groups", options.groups, 1);
  if (weight.size() != 3) {
    fail<ValueError>(function, "weight must have the shape ",
                     transposed ? "(in channels, out channels / groups, taps)"
                                : "(out channels, in channels / groups, taps)",
                     ", got ", weight);
  }
  for (const int64_t length : weight) {
    if (length < 1 || length > kLargestSetting) {
      fail<ValueError>(function, "each axis of weight must be from 1 to ", kLargestSetting,
                       " long, got the shape ", weight);
    }
  }
  if (weight[0] % options.groups != 0) {
    fail<ValueError>(function, "groups is ", options.groups, ", which does not divide the ",
                     weight[0], transposed ? " in" : " out", " channels of weight");
  }
  const int64_t divided = weight[0] / options.groups;
  return {.transposed = transposed,
          .groups = options.groups,
          .inputs = transposed ? divided : weight[1],
          .outputs = transposed ? weight[1] : divided,
          .taps = weight[2],
          .stride = options.stride,
          .dilation = options.dilation};
}

std::pair<int64_t, int64_t> checked_padding(std::string_view function, const Shape& shape,
                                            const Padding& padding) {
  if (padding.rule == Padding::Rule::given) {
    check_range(function, "padding", padding.left, 0);
    check_range(function, "padding", padding.right, 0);
    return {padding.left, padding.right};
  }
  const bool is_same = padding.rule == Padding::Rule::same;
  if (!shape.transposed) {
    if (!is_same) return {shape.span(), 0};
    if (shape.stride != 1) {
      fail<ValueError>(function, "padding 'same' needs a stride of 1, got ", shape.stride);
    }
    return {shape.span() / 2, shape.span() - shape.span() / 2};
  }
  const int64_t excess = shape.span() + 1 - shape.stride;
  if (excess < 0) {
    fail<ValueError>(function, "padding ", is_same ? "'same'" : "'causal'",
                     " needs a kernel that covers the stride of ", shape.stride, ", but it covers ",
                     shape.span() + 1, " frames");
  }
  const int64_t left = is_same ? excess / 2 : 0;
  return {left, excess - left};
}

void check_transposed_options(std::string_view function, bool transposed,
                              const ConvOptions& options) {
  check_range(function, "output_padding", options.output_padding, 0);
  if (!transposed && options.output_padding != 0) {
    fail<ValueError>(function, "output_padding is for transposed convolution, got ",
                     options.output_padding);
  }
  if (options.output_padding >= std::max(options.stride, options.dilation)) {
    fail<ValueError>(function, "output_padding must be less than stride or dilation, got ",
                     options.output_padding);
  }
  if (transposed && options.padding_mode != PaddingMode::zeros) {
    fail<ValueError>(function, "padding_mode must be 'zeros' in a transposed convolution");
  }
}

}  // namespace

Setup::Setup(std::string_view function, bool transposed, const Array& weight, const Array* bias,
             const ConvOptions& options)
    : function(function),
      shape(checked_shape(function, transposed, weight.shape(), options)),
      output_padding(options.output_padding),
      padding_mode(options.padding_mode),
      layout(options.layout),
      weights_dtype(widened(function, "weight", std::nullopt, &weight)) {
  std::tie(left, right) = checked_padding(function, shape, options.padding);
  check_transposed_options(function, transposed, options);
  const int64_t outputs = shape.groups * shape.outputs;
  check_activation(function, "pre", options.pre, shape.groups * shape.inputs);
  check_activation(function, "post", options.post, outputs);
  if (bias == nullptr) return;
  if (bias->shape() != Dims{outputs}) {
    fail<ValueError>(function, "bias must have the shape ", Dims{outputs}, ", got ", bias->shape());
  }
  weights_dtype = widened(function, "bias", weights_dtype, bias);
}

void Setup::check_data(std::string_view argument, const Array& x) const {
  const std::string_view axes = layout == ConvLayout::ncl ? "channels, frames" : "frames, channels";
  if (x.rank() != 2 && x.rank() != 3) {
    fail<ValueError>(function, argument, " must have the shape (batch, ", axes, ") or (", axes,
                     "), got ", x.shape());
  }
  const int64_t channels = x.shape()[channel_axis(x.rank(), layout)];
  if (channels != shape.groups * shape.inputs) {
    fail<ValueError>(function, argument, " has ", channels,
                     " channels, but weight and groups need ", shape.groups * shape.inputs,
                     "; its shape ", x.shape(), " is read as (", x.rank() == 3 ? "batch, " : "",
                     axes, ")");
  }
}

int64_t Setup::output_frames(int64_t frames) const {
  if (shape.transposed) {
    if (frames == 0) fail<ValueError>(function, "x has 0 frames");
    const int64_t whole =
        checked_add(function, checked_multiply(function, frames - 1, shape.stride),
                    shape.span() + 1 + output_padding);
    if (whole <= left + right) {
      fail<ValueError>(function, "padding ", Dims{left, right}, " cuts all ", whole,
                       " frames of the result");
    }
    return whole - left - right;
  }

  const int64_t widest = std::max(left, right);
  const int64_t needed = padding_mode == PaddingMode::reflect     ? widest + 1
                         : padding_mode == PaddingMode::circular  ? widest
                         : padding_mode == PaddingMode::replicate ? 1
                                                                  : 0;
  if (frames < needed) {
    fail<ValueError>(function, "padding ", Dims{left, right}, " in this padding_mode needs ",
                     needed, " frames, but x has ", frames);
  }
  const int64_t padded = checked_add(function, frames, left + right);
  if (padded <= shape.span()) {
    fail<ValueError>(function, "the kernel of weight covers ", shape.span() + 1,
                     " frames, but x has only ", padded, " with its padding");
  }
  return (padded - shape.span() - 1) / shape.stride + 1;
}

Dims Setup::output_shape(const Array& x, int64_t frames) const {
  Dims result = x.shape();
  result[channel_axis(x.rank(), layout)] = shape.groups * shape.outputs;
  result[frame_axis(x.rank(), layout)] = frames;
  return result;
}

DType Setup::result_dtype(const Array& x, const Array* residual) const {
  const DType data = real_float(function, "x", x.dtype());
  return *widened(function, "residual", common_float(weights_dtype.value_or(data), data), residual);
}

}  // namespace planish::conv
