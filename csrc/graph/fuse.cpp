// A pointwise node goes into the stores of the layer that makes its input, or else into the loads
// of the layer that reads its result, if nothing else needs the value between them. Stores come
// first, since loads also cover the frames that neighbouring blocks share.
#include "graph/fuse.h"

#include "graph/draft.h"
#include "ops/activation.h"
#include "ops/choices.h"
#include "ops/math.h"
#include "ops/norm.h"

namespace planish::graph {
namespace {

using conv::Combine;

Combine combine_of(const Node& node) {
  const auto* function = as<math::Function>(node);
  if (function == nullptr) return Combine::none;
  switch (function->operation) {
    case MathOperation::add: return Combine::add;
    case MathOperation::subtract: return Combine::subtract;
    case MathOperation::multiply: return Combine::multiply;
    case MathOperation::divide: return Combine::divide;
    default: return Combine::none;
  }
}

// The node as the activation of a layer with this layout.
std::optional<Activation> activation_of(const Node& node, ConvLayout layout) {
  if (const auto* function = as<math::Function>(node)) {
    if (function->operation == MathOperation::tanh) return Activation{Activation::Kind::tanh};
  }
  const auto* activate = as<Activate>(node);
  if (activate == nullptr) return std::nullopt;
  const bool is_by_channel =
      activate->activation.channel_alphas || activate->activation.channel_betas;
  if (is_by_channel && activate->layout != layout) return std::nullopt;
  return activate->activation;
}

class Fusion {
 public:
  Fusion(const Graph& graph, Values shapes, Device device)
      : graph_(graph), shapes_(std::move(shapes)), device_(device) {
    graph_.guards.clear();
    std::erase_if(graph_.nodes, [](const Node& node) { return as<Length>(node) != nullptr; });
    uses_ = graph_.count_uses();
  }

  Graph run() {
    for (Node& node : graph_.nodes) {
      if (as<conv::Layer>(node) != nullptr) {
        drafts_.try_emplace(&node, node, shapes_, device_);
      } else {
        fuse_into_stores(node);
      }
      for (const Id output : node.outputs) producers_[output] = &node;
    }
    int64_t weight_bytes = 0;
    for (auto& [node, draft] : drafts_) {
      weight_bytes += draft.weight_bytes();
      while (fuse_into_loads(*node, draft)) {
      }
    }
    for (auto& [node, draft] : drafts_) draft.finish(*node, weight_bytes);
    std::erase_if(graph_.nodes, [](const Node& node) { return node.outputs.empty(); });
    graph_.prune();
    return std::move(graph_);
  }

 private:
  // The node that makes a value which is used only once.
  Node* sole_producer(Id id) const {
    const auto found = producers_.find(id);
    return found != producers_.end() && uses_[id] == 1 ? found->second : nullptr;
  }

  bool is_alike(Id first, Id second) const {
    return shapes_[first]->shape() == shapes_[second]->shape() &&
           shapes_[first]->dtype() == shapes_[second]->dtype();
  }

  // The node as a step on one of its inputs.
  std::optional<Pointwise> step_on(const Node& node, int input, ConvLayout layout) const {
    if (input >= std::ssize(node.inputs) || node.inputs[input] == kAbsent ||
        !is_alike(node.inputs[input], node.outputs[0])) {
      return std::nullopt;
    }
    if (const auto activation = activation_of(node, layout))
      return Pointwise{.activation = *activation};
    const Combine combine = combine_of(node);
    const bool commutes = combine == Combine::add || combine == Combine::multiply;
    if (combine == Combine::none || (input == 1 && !commutes)) return std::nullopt;
    return Pointwise{.combine = combine, .operand = node.inputs[1 - input]};
  }

  // The second half of a gate, as in tanh(a) * sigmoid(b). Returns the node that it took.
  Node* take_activation_of_operand(Pointwise& step, const Draft& draft, Id result) const {
    Node* maker =
        step.operand != kAbsent && draft.takes_any_step() ? sole_producer(step.operand) : nullptr;
    if (maker == nullptr || drafts_.contains(maker) || !is_alike(step.operand, result))
      return nullptr;
    const std::optional<Pointwise> own = step_on(*maker, 0, draft.layout());
    if (!own || own->combine != Combine::none) return nullptr;
    step.activation = own->activation;
    step.operand = maker->inputs[0];
    return maker;
  }

  static void absorb(Node& node, std::vector<std::string_view>& names, bool at_front) {
    const auto* activate = as<Activate>(node);
    names.insert(at_front ? names.begin() : names.end(),
                 activate != nullptr ? name_in(kActivations, activate->activation.kind)
                                     : node.operation->name);
    node.outputs.clear();
  }

  // The layer takes the node's place in the order, by when its other operand has been made.
  void fuse_into_stores(Node& node) {
    const int inputs = std::min<int>(std::ssize(node.inputs), 2);
    // The later of two layers, so that the earlier one's input may be freed.
    const bool second_is_later = inputs == 2 && node.inputs[1] > node.inputs[0];
    for (int turn = 0; turn < inputs; ++turn) {
      const int input = second_is_later ? 1 - turn : turn;
      Node* layer = sole_producer(node.inputs[input]);
      const auto found = drafts_.find(layer);
      if (found == drafts_.end()) continue;
      std::optional<Pointwise> step = step_on(node, input, found->second.layout());
      if (!step) continue;
      Node* gate = take_activation_of_operand(*step, found->second, node.outputs[0]);
      if (!found->second.append(*step, graph_.constants)) continue;

      layer->outputs = node.outputs;
      if (gate != nullptr) absorb(*gate, layer->fused_after, false);
      absorb(node, layer->fused_after, false);
      std::swap(node, *layer);
      auto draft = drafts_.extract(found);
      draft.key() = &node;
      drafts_.insert(std::move(draft));
      return;
    }
  }

  bool fuse_into_loads(Node& layer, Draft& draft) {
    Node* node = sole_producer(draft.input());
    if (node == nullptr || drafts_.contains(node)) return false;
    if (as<GroupNorm>(*node) != nullptr) return fuse_norm(layer, draft, *node);
    for (int input = 0; input < 2; ++input) {
      std::optional<Pointwise> step = step_on(*node, input, draft.layout());
      if (!step) continue;
      Node* gate = take_activation_of_operand(*step, draft, node->outputs[0]);
      if (!draft.prepend(*step, node->inputs[input], graph_.constants)) continue;
      absorb(*node, layer.fused_before, true);
      if (gate != nullptr) absorb(*gate, layer.fused_before, true);
      return true;
    }
    return false;
  }

  // The norm is left to find its factors, and the layer applies them. Its input then has two uses,
  // so nothing more can be fused.
  bool fuse_norm(Node& layer, Draft& draft, Node& norm) {
    const Id x = norm.inputs[0];
    if (!draft.takes_norm(as<GroupNorm>(norm)->layout) || !is_alike(x, norm.outputs[0]))
      return false;
    layer.fused_before.insert(layer.fused_before.begin(), norm.operation->name);
    norm.operation = as<GroupNorm>(norm)->factors();
    norm.outputs = {graph_.add_value(), graph_.add_value(), graph_.add_value()};
    shapes_.resize(graph_.constants.size());
    draft.prepend_norm(x, norm.outputs);
    return false;
  }

  Graph graph_;  // a node with no outputs has been fused away
  Values shapes_;
  Device device_;
  std::vector<int> uses_;
  std::map<Id, Node*> producers_;
  std::map<Node*, Draft> drafts_;
};

}  // namespace

Graph fuse(const Graph& graph, const Values& shapes, Device device) {
  return Fusion(graph, shapes, device).run();
}

}  // namespace planish::graph
