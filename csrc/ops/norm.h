// The norms as operations. Their inputs are x, the weight and the bias.
#pragma once

#include "ops/operation.h"
#include "planish/norm.h"

namespace planish {

// layer_norm, and rms_norm, which leaves the mean in and has no third input.
struct AxisNorm final : Copyable<AxisNorm> {
  AxisNorm(bool subtracts_mean, double eps, int64_t axis)
      : Copyable(subtracts_mean ? "layer_norm" : "rms_norm"),
        subtracts_mean(subtracts_mean),
        eps(eps),
        axis(axis) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::vector<Keyword> keywords() const override;
  std::optional<int> source_axis(Operands inputs, int input, int result_axis) const override;

  bool subtracts_mean;
  double eps;
  int64_t axis;
};

struct GroupNorm : Copyable<GroupNorm> {
  GroupNorm(int64_t groups, double eps, ConvLayout layout)
      : Copyable("group_norm"), groups(groups), eps(eps), layout(layout) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::vector<Keyword> keywords() const override;
  std::optional<int> source_axis(Operands inputs, int input, int axis) const override;

  // An operation of the same inputs, whose results are the centre, scale and shift with which this
  // one is (x - centre) * scale + shift. They have x's rank, and a length of 1 but for the batch
  // and the channels. They are float64 if x is, and else float32, where a deviation over 1e37
  // underflows the scale.
  std::shared_ptr<const Operation> factors() const;

  int channel_axis(int rank) const { return layout == ConvLayout::ncl ? 1 : rank - 1; }

  int64_t groups;
  double eps;
  ConvLayout layout;
};

}  // namespace planish
