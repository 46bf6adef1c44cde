#include "graph/time.h"

#include "ops/view.h"

namespace planish::graph {

std::shared_ptr<const Node> with_trim(const Node& node, const Values& shapes) {
  const auto* view = as<View>(node);
  if (view == nullptr || view->kind != View::Kind::slice) return {std::shared_ptr<void>(), &node};
  const auto trimming = std::make_shared<View>(*view);
  trimming->trim = view->trim_of(operands_of(node, shapes));
  const auto copy = std::make_shared<Node>(node);
  copy->operation = trimming;
  return copy;
}

std::optional<Timing> timing_along(const Node& node, const Values& shapes, int axis) {
  const std::vector<const Array*> inputs = operands_of(node, shapes);
  const std::optional<Sliding> sliding = node.operation->sliding(inputs);
  Timing timing{axis, {}, sliding && sliding->result_axis == axis};
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const std::optional<int> source =
        inputs[input] != nullptr ? node.operation->source_axis(inputs, input, axis) : kNoAxis;
    if (!source) return std::nullopt;
    timing.input_axes.push_back(*source);
  }
  const auto is_whole = [](int source) { return source == kNoAxis; };
  if (std::ranges::all_of(timing.input_axes, is_whole)) return std::nullopt;
  return timing;
}

std::optional<Timing> timing_from(const Node& node, const Values& shapes, int input,
                                  int input_axis) {
  const std::vector<const Array*> inputs = operands_of(node, shapes);
  for (int axis = shapes[node.outputs[0]]->rank() - 1; axis >= 0; --axis) {
    if (node.operation->source_axis(inputs, input, axis) == input_axis) {
      return timing_along(node, shapes, axis);
    }
  }
  return std::nullopt;
}

// It ends where a stream could first make them, or with the input if they need its end padded.
Frames frames_read(const Operation& operation, Frames made, int64_t length) {
  int64_t too_few = 0;
  int64_t enough = length;
  while (enough - too_few > 1) {
    const int64_t middle = too_few + (enough - too_few) / 2;
    (operation.frames_ready(middle) >= made.end ? enough : too_few) = middle;
  }
  return {std::max<int64_t>(std::min(operation.first_needed(enough, made.begin), enough - 1), 0),
          enough};
}

}  // namespace planish::graph
