// How the frames of a node's results come from the frames of its inputs.
#pragma once

#include "graph/graph.h"

namespace planish::graph {

inline constexpr int kNoAxis = Operation::kNoAxis;

// Frames [begin, end) of a value.
struct Frames {
  bool empty() const { return end <= begin; }
  int64_t count() const { return end - begin; }

  Frames joined(Frames other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }

  int64_t begin = 0;
  int64_t end = 0;
};

// For a node that can make its results a piece at a time along one axis.
struct Timing {
  // Whether this input's frames are other than the result's.
  bool slides_over(const Node& node, int input) const {
    return slides && input_axes[input] != kNoAxis && node.operation->slides_over(input);
  }

  int axis;
  std::vector<int> input_axes;  // kNoAxis for an input that each piece takes whole
  bool slides;
};

// The node itself, or if it is a slice, one that knows what it trims at these shapes.
std::shared_ptr<const Node> with_trim(const Node& node, const Values& shapes);

// Empty if the node needs all of that axis at once.
std::optional<Timing> timing_along(const Node& node, const Values& shapes, int axis);

// The timing whose input has its frames along `input_axis`.
std::optional<Timing> timing_from(const Node& node, const Values& shapes, int input,
                                  int input_axis);

// The input frames, of `length` in all, that a sliding operation needs to make `made`.
Frames frames_read(const Operation& operation, Frames made, int64_t length);

}  // namespace planish::graph
