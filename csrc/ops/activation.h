// Activations: as an operation of their own, and as what a convolution fuses.
#pragma once

#include "core/conv.h"
#include "ops/operation.h"

namespace planish {

// Throws unless the parameters suit the kind and the channels. `name` is the argument's.
void check_activation(std::string_view function, std::string_view name,
                      const Activation& activation, int64_t channels);

// With read-only copies, on `cpu`, of the caller's arrays.
Activation with_own_parameters(Activation activation);

Keyword::Value keyword_of(const Activation& activation);

// A checked activation as the kernels take it, for data of `dtype` on `device`. It refers to
// nothing of the caller's.
conv::FusedActivation fuse(const Activation& activation, int64_t channels, Device device,
                           DType dtype);

// Its input is x.
struct Activate final : Operation {
  Activate(Activation activation, ConvLayout layout)
      : Operation("activate"), activation(std::move(activation)), layout(layout) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::shared_ptr<const Operation> keep() const override;
  std::vector<Keyword> keywords() const override;
  std::optional<int> source_axis(Operands inputs, int input, int axis) const override;

  // For a rank of at least 1.
  int channel_axis(int rank) const {
    if (layout == ConvLayout::nlc) return rank - 1;
    return rank > 2 ? 1 : 0;
  }

  int64_t channels_of(const Array& x) const {
    return x.rank() == 0 ? 1 : x.shape()[channel_axis(x.rank())];
  }

  Activation activation;
  ConvLayout layout;
};

}  // namespace planish
