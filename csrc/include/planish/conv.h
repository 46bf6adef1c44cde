// One-dimensional convolution: post(conv(pre(x)) + bias) + residual.
//
// Shapes and meanings are those of torch.nn.functional. The result has the narrowest of float16,
// bfloat16, float32 and float64 that holds x, weight, bias and residual; sums are kept in float32
// or float64.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "planish/array.h"
#include "planish/stream.h"

namespace planish {

enum class PaddingMode : uint8_t { zeros, reflect, replicate, circular };

// ncl is (batch, channels, frames); nlc is (batch, frames, channels). The batch may be left out.
enum class ConvLayout : uint8_t { ncl, nlc };

// `direct` is the plain sum. `toom_cook` and `fft` take that method wherever the device has it for
// the shape, whatever it costs, and the plain sum elsewhere.
enum class ConvAlgorithm : uint8_t { automatic, direct, toom_cook, fft };

// Frames added to each end of the input; in a transposed convolution, cut from the output.
struct Padding {
  enum class Rule : uint8_t { given, same, causal };

  Padding(int64_t both = 0) : Padding(both, both) {}
  Padding(int64_t left, int64_t right) : left(left), right(right) {}
  Padding(Rule rule) : rule(rule) {}

  Rule rule = Rule::given;
  int64_t left = 0;
  int64_t right = 0;
};

struct Activation {
  enum class Kind : uint8_t {
    none,
    relu,
    leaky_relu,
    elu,
    gelu,
    silu,
    tanh,
    snake,
    sigmoid,
    gelu_tanh
  };

  Kind kind = Kind::none;
  // Left out: 0.01 for leaky_relu, and 1 for elu and snake. The others take none.
  std::optional<double> alpha;
  // In place of `alpha`: one for each channel.
  std::optional<Array> channel_alphas;
  // Only for snake, which is x + sin(alpha x)^2 / beta. Left out, beta is alpha.
  std::optional<double> beta = std::nullopt;
  std::optional<Array> channel_betas = std::nullopt;
};

// For any rank. With ncl the channels are axis 1, or axis 0 under rank 3; with nlc they are the
// last. The result has x's axes in the same order in memory.
PLANISH_API Array activate(const Array& x, const Activation& activation,
                           ConvLayout layout = ConvLayout::ncl, const Placement& placement = {});

struct ConvOptions {
  int64_t stride = 1;
  Padding padding;
  int64_t output_padding = 0;  // transposed only
  int64_t dilation = 1;
  int64_t groups = 1;
  PaddingMode padding_mode = PaddingMode::zeros;  // transposed: zeros only
  ConvLayout layout = ConvLayout::ncl;
  Activation pre;
  Activation post;
  ConvAlgorithm algorithm = ConvAlgorithm::automatic;
};

// `weight` is (out channels, in channels / groups, taps). `bias` and `residual` may be null.
PLANISH_API Array conv1d(const Array& x, const Array& weight, const Array* bias = nullptr,
                         const ConvOptions& options = {}, const Array* residual = nullptr,
                         const Placement& placement = {});

// `weight` is (in channels, out channels / groups, taps).
PLANISH_API Array conv_transpose1d(const Array& x, const Array& weight, const Array* bias = nullptr,
                                   const ConvOptions& options = {}, const Array* residual = nullptr,
                                   const Placement& placement = {});

namespace conv {
class Layer;
}

class ConvStream : public Stream {
  friend class ConvLayer;
  explicit ConvStream(std::shared_ptr<const Operation> layer) : Stream(std::move(layer)) {}
};

// Owns a copy of its weights, and keeps each form in which a call has packed them. Copies of a
// layer share all that, and any number of threads may call one at once.
class PLANISH_API ConvLayer {
 public:
  Array operator()(const Array& x, const Array* residual = nullptr,
                   const Placement& placement = {}) const;

  // Throws ValueError for circular padding, which needs the end of the input at its start.
  ConvStream stream() const;

  // Read-only, and on `cpu`.
  const Array& weight() const;
  const std::optional<Array>& bias() const;

 protected:
  ConvLayer(bool transposed, const Array& weight, const Array* bias, const ConvOptions& options);

 private:
  std::shared_ptr<const conv::Layer> layer_;
};

struct Conv1d : ConvLayer {
  explicit Conv1d(const Array& weight, const Array* bias = nullptr, const ConvOptions& options = {})
      : ConvLayer(false, weight, bias, options) {}
};

struct ConvTranspose1d : ConvLayer {
  explicit ConvTranspose1d(const Array& weight, const Array* bias = nullptr,
                           const ConvOptions& options = {})
      : ConvLayer(true, weight, bias, options) {}
};

}  // namespace planish
