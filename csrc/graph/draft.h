// A layer while pointwise operations are being fused into it.
//
// Every device has an activation on each side and a residual, and constant factors can go into the
// weights. What those cannot take goes into the lists of conv::Fused, of which a GPU runs
// only those that conv::Job describes.
#pragma once

#include "graph/graph.h"
#include "ops/conv/fused.h"
#include "ops/dtypes.h"

namespace planish::graph {

// What a node does to one of its inputs: applies `activation`, or combines it with
// activation(operand).
struct Pointwise {
  conv::Combine combine = conv::Combine::none;
  Activation activation = {};
  Id operand = kAbsent;
};

class Draft {
 public:
  Draft(const Node& node, const Values& shapes, Device device);

  ConvLayout layout() const { return layer_->setup.layout; }
  Id input() const { return x_; }
  int64_t weight_bytes() const {
    return weight_.size() * bits_of(real_result_of(result_.dtype)) / 8;
  }
  bool takes_any_step() const { return device_ == Device::cpu; }
  bool takes_norm(ConvLayout of_norm) const;

  // Each returns false, and changes nothing, if the step cannot be taken in.
  bool append(const Pointwise& step, const Values& constants);
  bool prepend(const Pointwise& step, Id input, const Values& constants);

  // `factors` are the results of GroupNorm::factors().
  void prepend_norm(Id input, std::span<const Id> factors);

  // Sets the node's operation and inputs.
  void finish(Node& node, int64_t all_weight_bytes) const;

 private:
  std::optional<Array> channel_constant(const Pointwise& step, const Values& constants) const;
  bool suits_gpu_stores(const Pointwise& step) const;
  bool fold_into_outputs(conv::Combine combine, const Array& constant);

  const conv::Layer* layer_;
  const Values* shapes_;
  Device device_;
  Spec result_;
  Id x_;
  Id residual_;
  Array weight_;
  std::optional<Array> bias_;
  ConvOptions options_;
  bool is_changed_ = false;  // in its weights or options
  std::vector<Pointwise> before_;
  std::vector<Pointwise> after_;
};

}  // namespace planish::graph
