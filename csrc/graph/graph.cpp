#include "graph/graph.h"

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/view.h"

namespace planish::graph {
namespace {

constexpr std::string_view kSymbols[] = {"length", "+", "-", "*", "//", "%"};

std::string_view known_symbol(std::string_view symbol) {
  const auto* found = std::ranges::find(kSymbols, symbol);
  if (found == std::end(kSymbols)) fail<ValueError>("compile", "unknown operation ", symbol);
  return *found;
}

}  // namespace

std::vector<int> Graph::count_uses() const {
  std::vector<int> uses(constants.size());
  for (const Id output : outputs) ++uses[output];
  for (const Node& node : nodes) {
    for (const Id input : node.inputs) {
      if (input != kAbsent) ++uses[input];
    }
  }
  return uses;
}

void Graph::prune() {
  std::vector<bool> is_needed(constants.size());
  for (const Id output : outputs) is_needed[output] = true;
  for (const Guard& guard : guards) is_needed[guard.length] = true;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](Id id) -> bool { return is_needed[id]; })) {
      node->operation = nullptr;
      continue;
    }
    for (const Id input : node->inputs) {
      if (input != kAbsent) is_needed[input] = true;
    }
  }
  std::erase_if(nodes, [](const Node& node) { return node.operation == nullptr; });
  for (size_t id = 0; id < constants.size(); ++id) {
    if (!is_needed[id]) constants[id] = nullptr;
  }
}

Length::Length(std::string_view symbol) : Copyable(known_symbol(symbol)) {}

int64_t Length::of(Operands inputs) const {
  const int64_t right = *inputs[1]->data<int64_t>();
  if (name == "length") return inputs[0]->shape()[normalize_axis(name, right, inputs[0]->rank())];
  const int64_t left = *inputs[0]->data<int64_t>();
  if (name == "+") return checked_add("compile", left, right);
  if (name == "-") return checked_add("compile", left, checked_multiply("compile", right, -1));
  if (name == "*") return checked_multiply("compile", left, right);
  if (right == 0) fail<ValueError>("compile", "a length is divided by zero");
  const bool rounds_up = left % right != 0 && (left < 0) != (right < 0);
  const int64_t quotient = left / right - (rounds_up ? 1 : 0);
  return name == "//" ? quotient : left - quotient * right;
}

Signature Length::infer(Operands /*inputs*/, const Stretch& /*stretch*/) const {
  return {{{}, DType::int64}};
}

void Length::run(Call& call, Operands inputs) const {
  call.output().assign(integer_array(of(inputs)));
}

std::vector<const Array*> operands_of(const Node& node, const Values& values) {
  std::vector<const Array*> operands;
  operands.reserve(node.inputs.size());
  for (const Id id : node.inputs) operands.push_back(id == kAbsent ? nullptr : values[id].get());
  return operands;
}

Workload infer_node(const Node& node, Values& values) {
  const std::vector<const Array*> inputs = operands_of(node, values);
  try {
    if (const auto* length = as<Length>(node)) {
      values[node.outputs[0]] = std::make_shared<Array>(integer_array(length->of(inputs)));
      return {};
    }
    const Signature signature = node.operation->infer(inputs, {});
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const Spec& spec = index == 0 ? signature.result : signature.other_results[index - 1];
      values[node.outputs[index]] = std::make_shared<Array>(outline(spec));
    }
    return signature.workload;
  } catch (const Error& error) {
    throw Mismatch(concatenate(error.what(), node.place.empty() ? "" : ", at ", node.place));
  }
}

Values infer_shapes(const Graph& graph, std::span<const Spec> inputs) {
  Values values = graph.constants;
  for (size_t index = 0; index < inputs.size(); ++index) {
    values[graph.inputs[index]] = std::make_shared<Array>(outline(inputs[index]));
  }
  for (const Node& node : graph.nodes) infer_node(node, values);
  return values;
}

const Guard* broken_guard(const Graph& graph, const Values& shapes) {
  const auto found = std::ranges::find_if(graph.guards, [&](const Guard& guard) {
    return *shapes[guard.length]->data<int64_t>() != guard.value;
  });
  return found == graph.guards.end() ? nullptr : &*found;
}

}  // namespace planish::graph
