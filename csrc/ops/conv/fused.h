// A layer with pointwise stages on either side. Its inputs are x, the residual, and the
// operands of the stages, which broadcast to x or to the result.
#pragma once

#include "ops/conv/layer.h"

namespace planish::conv {

class Fused final : public Convolution {
 public:
  // As Pointwise, with its operand among the inputs.
  struct Stage {
    Combine combine;
    FusedActivation activation;
    int input;
  };

  Fused(std::shared_ptr<const Layer> layer, std::vector<Stage> before, std::vector<Stage> after,
        int64_t other_weight_bytes)
      : Convolution(layer->setup),
        layer_(std::move(layer)),
        before_(std::move(before)),
        after_(std::move(after)),
        other_weight_bytes_(other_weight_bytes) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::shared_ptr<const Operation> keep() const override { return std::make_shared<Fused>(*this); }
  std::vector<Keyword> keywords() const override { return layer_->keywords(); }
  std::optional<int> source_axis(Operands inputs, int input, int axis) const override;
  bool slides_over(int input) const override;

 private:
  std::shared_ptr<const Layer> layer_;
  std::vector<Stage> before_;
  std::vector<Stage> after_;
  int64_t other_weight_bytes_;
};

}  // namespace planish::conv
