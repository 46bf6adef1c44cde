// A convolution as the CPU and the GPUs get it: checked, on one device, and split into parts that
// are each a plain strided, dilated correlation.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/combine.h"
#include "core/fork.h"
#include "planish/conv.h"

namespace planish::conv {

struct Shape {
  bool transposed;
  int64_t groups;
  int64_t inputs;   // channels in each group
  int64_t outputs;  // likewise
  int64_t taps;
  int64_t stride;
  int64_t dilation;

  int64_t span() const { return (taps - 1) * dilation; }
};

// For each frame t, and each phase q and output channel o, a part sums over tap j and channel c
//
//   weight[o, c, first_tap + q + j * tap_step] * x[c, t * stride + j * dilation - lag]
//
// into y[o, t * output_step + first_phase + q]. A convolution is one part with one phase. A
// transposed one has a phase for each position in its stride, and neighbours that read the same
// frames share a part. No weight is a stuffed zero, so NaN reaches only what it should.
struct Part {
  int64_t taps;  // 0 for phases that get only the bias
  int64_t phases = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t first_tap = 0;
  int64_t tap_step = 1;
  int64_t lag = 0;
  int64_t first_phase = 0;
  int64_t output_step = 1;

  int64_t span() const { return taps == 0 ? 0 : (taps - 1) * dilation; }
};

std::vector<Part> parts_of(const Shape& shape);

// Overlap-save cuts a part's kernel, dilated, into `count` runs of `length` frames.
struct Segments {
  int64_t bins;  // the length of each transform
  int64_t count;
  int64_t length;

  int64_t hop() const { return bins + 1 - length; }
};

Segments segments_of(const Part& part, int64_t bins);

// The frames of a part that one call needs, numbered from 0.
struct Pass : Part {
  int index;  // of the part
  int64_t frames;
  int64_t input_start;   // where in x frame 0 has its tap 0; outside x is padding
  int64_t output_start;  // where in y frame 0 has its phase 0; outside y is not stored
};

struct FusedActivation {
  uint32_t code;  // an ActivationCode
  double alpha = 0;
  double gain = 0;  // snake's 1 / beta
  // In place of those, both or neither. They are dense rows of one buffer: float64 if the data is,
  // else float32.
  std::optional<Array> channel_alphas = std::nullopt;
  std::optional<Array> channel_gains = std::nullopt;
};

// Forms of the weights, each made on first use. A part keeps the two that it used last. Calls at
// other lengths may need others, and those wait in a capped cache. Thread-safe.
class PackedWeights {
 public:
  PackedWeights() = default;
  PackedWeights(PackedWeights&&) = default;
  ~PackedWeights();

  // `make` runs unlocked, so two threads may both run it.
  template <class Make>
  Array get(int part, int form, const Make& make) const {
    if (std::optional<Array> found = find(part, form)) return std::move(*found);
    return keep(part, form, make());
  }

 private:
  struct Form {
    int number;
    Array values;
  };

  std::optional<Array> find(int part, int form) const;
  Array keep(int part, int form, Array values) const;

  // Guarded by tables_mutex().
  mutable std::map<int, std::vector<Form>> recent_;        // by part, the latest first
  mutable std::map<std::pair<int, int>, uint64_t> spare_;  // by part and form, the key in the cache
};

// Where weight[o, c, tap] of a group lies, in elements.
struct WeightStrides {
  int64_t group;
  int64_t output;
  int64_t input;

  int64_t at(int64_t g, int64_t o, int64_t c = 0) const {
    return g * group + o * output + c * input;
  }
};

// All that stays the same from call to call.
struct Filter {
  Shape shape;
  std::vector<Part> parts;
  PaddingMode padding_mode;
  ConvAlgorithm algorithm;
  bool is_reused;  // so that packing its weights costs nothing in the long run

  // Dense. They have the data's dtype on a GPU, and the dtype of the sums on `cpu`.
  Array weight;
  std::optional<Array> bias;

  FusedActivation pre;
  FusedActivation post;
  PackedWeights packed;

  WeightStrides weight_strides() const;
};

// An array seen as (batch, channel, frame), whatever its layout and rank.
struct Signal {
  Signal(const Array& array, ConvLayout layout);

  const Array* array;
  int64_t batch = 1;
  int64_t channels;
  int64_t frames;
  int64_t batch_stride = 0;
  int64_t channel_stride;
  int64_t frame_stride;

  bool has_channels_fastest() const {
    return channels > 1 && (frames == 1 || std::abs(channel_stride) < std::abs(frame_stride));
  }
};

// A step that is fused into the loads or stores: the values become activation(values), or if
// there is an operand, are combined with activation(operand). That has their shape, and any float
// dtype that the sums hold.
struct Pointwise {
  Combine combine;
  const FusedActivation* activation;
  std::optional<Signal> operand = std::nullopt;
};

// The operands have one dtype and one device. y is not empty, and overlaps neither of the others,
// except that it may be exactly the residual.
struct Job {
  const Filter& filter;
  Signal x;
  std::optional<Signal> residual;
  Signal y;
  // Frames of padding before x; if transposed, frames cut before y. Streams make it negative.
  int64_t lead;
  // These come before pre, and after the residual. A GPU takes only a norm's three steps before,
  // with dense float32 operands, and after only one sum or product with an operand of y's dtype.
  std::span<const Pointwise> before = {};
  std::span<const Pointwise> after = {};

  // `frames` is 0 if the part has nothing to add.
  Pass pass(int part) const;
};

inline int frame_axis(int rank, ConvLayout layout) {
  return rank - (layout == ConvLayout::ncl ? 1 : 2);
}

inline int channel_axis(int rank, ConvLayout layout) {
  return rank - (layout == ConvLayout::ncl ? 2 : 1);
}

}  // namespace planish::conv
