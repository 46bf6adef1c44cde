#include "graph/tracer.h"

#include "core/fail.h"
#include "ops/convert.h"

namespace planish::graph {
namespace {

// Throws if the graph takes these inputs, but a guard does not.
void check_guards(const Graph& graph, std::span<const Spec> inputs) {
  const Guard* broken = nullptr;
  try {
    broken = broken_guard(graph, infer_shapes(graph, inputs));
  } catch (const ValueError&) {
    return;
  }
  if (broken == nullptr) return;
  fail<TypeError>("compile",
                  "the function branches on a length that is left free, or turns it into ",
                  "a plain number, at ", broken->place, ". A batch size or a number of frames may ",
                  "only go through + - * // % into a slice, reshape or broadcast_to");
}

// Doubles each axis of the inputs, alone and then with all others of its length.
void check_that_guards_fix_nothing_free(const Graph& graph, const std::vector<Spec>& inputs) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    for (int axis = 0; axis < inputs[input].shape.size(); ++axis) {
      const int64_t length = inputs[input].shape[axis];
      const int64_t longer = std::max<int64_t>(2 * length, 1);
      std::vector<Spec> changed = inputs;
      changed[input].shape[axis] = longer;
      check_guards(graph, changed);
      for (Spec& other : changed) {
        if (axis < other.shape.size() && other.shape[axis] == length) other.shape[axis] = longer;
      }
      check_guards(graph, changed);
    }
  }
}

}  // namespace

// The storage's address is the value's number.
Array Tracer::placeholder_for(Id id) {
  void* number = reinterpret_cast<void*>(intptr_t{id});  // NOLINT(performance-no-int-to-ptr)
  const std::shared_ptr<Recorder> recorder = shared_from_this();
  const Array& shape = *shapes_[id];
  return {{Device::placeholder, number, recorder}, shape.dtype(), shape.layout()};
}

Id Tracer::find(const Array& placeholder) const {
  if (is_finished_ || placeholder.storage().owner.get() != static_cast<const Recorder*>(this)) {
    fail<TypeError>("compile", "a placeholder was kept beyond the trace that made it");
  }
  const auto id = static_cast<Id>(reinterpret_cast<intptr_t>(placeholder.storage().base));
  const Array& shape = *shapes_[id];
  if (placeholder.shape() != shape.shape() || placeholder.strides() != shape.strides() ||
      placeholder.offset() != 0 || placeholder.dtype() != shape.dtype()) {
    fail<TypeError>("compile", "a view that was made by with_layout() cannot be traced");
  }
  return id;
}

Id Tracer::id_of(const Array& array) {
  if (is_placeholder(&array)) return find(array);
  shapes_.push_back(std::make_shared<Array>(read_only_host_copy(array)));
  return graph_.add_value(shapes_.back());
}

Array Tracer::add_input(const Spec& spec) {
  inputs_.push_back(spec);
  shapes_.push_back(std::make_shared<Array>(outline(spec)));
  return placeholder_for(graph_.inputs.emplace_back(graph_.add_value()));
}

std::vector<Array> Tracer::record(const Operation& operation, Operands inputs,
                                  const Placement& placement) {
  if (placement.out != nullptr) {
    fail<TypeError>(operation.name, "out cannot be traced: a compiled function reuses its memory ",
                    "by itself, and takes out= for its result");
  }
  Node node;
  for (const Array* input : inputs)
    node.inputs.push_back(input != nullptr ? id_of(*input) : kAbsent);
  const Signature signature = operation.infer(operands_of(node, shapes_), {});
  if (placement.device && graph_.device.value_or(*placement.device) != placement.device) {
    fail<ValueError>(operation.name, "device is '", *placement.device, "', but an earlier call of ",
                     "the compiled function named '", *graph_.device, "'");
  }
  if (placement.device) graph_.device = placement.device;

  node.operation = operation.keep();
  node.place = place();
  for (size_t index = 0; index <= signature.other_results.size(); ++index) {
    node.outputs.push_back(graph_.add_value());
  }
  shapes_.resize(graph_.constants.size());
  infer_node(node, shapes_);
  std::vector<Array> results;
  results.reserve(node.outputs.size());
  for (const Id output : node.outputs) results.push_back(placeholder_for(output));
  graph_.nodes.push_back(std::move(node));
  return results;
}

int64_t Tracer::value_of(const Array& length) const {
  return *shapes_[find(length)]->data<int64_t>();
}

int64_t Tracer::fix(const Array& length) {
  graph_.guards.push_back({find(length), value_of(length), place()});
  return graph_.guards.back().value;
}

Graph Tracer::finish(std::span<const Array> outputs) {
  for (const Array& output : outputs) graph_.outputs.push_back(id_of(output));
  is_finished_ = true;
  shapes_.clear();
  if (!graph_.guards.empty()) check_that_guards_fix_nothing_free(graph_, inputs_);
  graph_.prune();
  return std::move(graph_);
}

}  // namespace planish::graph
