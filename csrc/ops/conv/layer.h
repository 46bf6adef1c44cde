// Convolution as an operation. Its first two inputs are x and, if there is one, the residual.
#pragma once

#include <map>

#include "ops/conv/setup.h"
#include "ops/operation.h"

namespace planish::conv {

// What the function and the layer share.
class Convolution : public Operation {
 public:
  explicit Convolution(const Setup& setup) : Operation(setup.function), setup(setup) {}

  Signature infer(Operands inputs, const Stretch& stretch) const override;

  std::optional<int> source_axis(Operands inputs, int input, int axis) const override;
  std::optional<Sliding> sliding(Operands inputs) const override;
  int64_t frames_ready(int64_t seen) const override;
  int64_t first_needed(int64_t seen, int64_t made) const override;

  Setup setup;

 protected:
  // What a compiled function adds.
  struct Surroundings {
    std::span<const Pointwise> before;
    std::span<const Pointwise> after;
    int64_t other_weight_bytes;  // of its other layers, which crowd this one out of the caches
  };

  void run_filter(Call& call, Operands inputs, const Filter& filter,
                  const Surroundings& around = {}) const;

  std::vector<Keyword> keywords_with(Keyword::Value weight, Keyword::Value bias,
                                     const ConvOptions& options) const;
};

// Has its own copies of the weights, on `cpu`, and keeps them as each device needs them.
class Layer final : public Convolution, public std::enable_shared_from_this<Layer> {
 public:
  Layer(const Setup& setup, const Array& weight, const Array* bias, const ConvOptions& options);

  void run(Call& call, Operands inputs) const override;
  std::shared_ptr<const Operation> keep() const override { return shared_from_this(); }
  std::vector<Keyword> keywords() const override { return keywords_with(weight, bias, options); }

  // The same layer with these, which it keeps as they are.
  std::shared_ptr<const Layer> changed(const Array& weight, const std::optional<Array>& bias,
                                       const ConvOptions& options) const {
    return std::shared_ptr<const Layer>(new Layer(*this, weight, bias, options));
  }

  const Filter& filter_for(Device device, DType dtype) const;

  Array weight;
  std::optional<Array> bias;
  ConvOptions options;

 private:
  Layer(const Layer& other, Array weight, std::optional<Array> bias, ConvOptions options)
      : Convolution(other.setup),
        weight(std::move(weight)),
        bias(std::move(bias)),
        options(std::move(options)) {}

  // For streams (layer_stream.cpp).
  struct Partitioned;
  bool suits_partitions(const Call& call, Operands inputs) const;
  const Partitioned& partitioned() const;
  void run_in_partitions(Call& call, const Array& frames) const;

  // Guarded by tables_mutex(). Once made, they never change or leave.
  mutable std::shared_ptr<const Partitioned> partitioned_;
  mutable std::map<std::pair<Device, DType>, std::shared_ptr<const Filter>> filters_;
};

}  // namespace planish::conv
