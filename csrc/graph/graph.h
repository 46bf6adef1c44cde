// A traced function: a list of operations on numbered values, in the order in which they run.
#pragma once

#include <string>

#include "ops/operation.h"
#include "planish/error.h"

namespace planish::graph {

using Id = int;
inline constexpr Id kAbsent = -1;  // an optional input that was left out

// By Id. Null for a value that is not known, or no longer needed.
using Values = std::vector<std::shared_ptr<const Array>>;

// The graph does not take inputs of these shapes.
struct Mismatch : ValueError {
  using ValueError::ValueError;
};

struct Node {
  std::shared_ptr<const Operation> operation;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::string place = {};  // in the user's source
  // The names of the operations that were fused into its loads, and into its stores.
  std::vector<std::string_view> fused_before = {};
  std::vector<std::string_view> fused_after = {};
};

// A length that the traced function turned into a plain number, so that it must stay that.
struct Guard {
  Id length;
  int64_t value;
  std::string place;
};

struct Graph {
  Id add_value(std::shared_ptr<const Array> constant = nullptr) {
    constants.push_back(std::move(constant));
    return static_cast<Id>(constants.size()) - 1;
  }

  // How many times each value is an input of a node, or an output of the graph.
  std::vector<int> count_uses() const;

  // Drops the nodes and constants that no output or guard depends on.
  void prune();

  Values constants;  // on `cpu`, and with a place for every value
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::vector<Node> nodes;
  std::vector<Guard> guards;
  std::optional<Device> device;  // that a traced call named
};

// Integer arithmetic on lengths. It is done while shapes are worked out, and never runs later.
// "length" takes an array and an axis, and "+", "-", "*", "//" and "%" two integers, as in Python.
struct Length final : Copyable<Length> {
  explicit Length(std::string_view symbol);

  int64_t of(Operands inputs) const;

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::vector<Keyword> keywords() const override { return {}; }
};

template <class Kind>
const Kind* as(const Node& node) {
  return dynamic_cast<const Kind*>(node.operation.get());
}

std::vector<const Array*> operands_of(const Node& node, const Values& values);

// Adds the outlines of a node's outputs to `values`, and returns its work. An error names the
// node's place.
Workload infer_node(const Node& node, Values& values);

// The constants, the lengths, and an outline of every other value, for inputs of these shapes.
Values infer_shapes(const Graph& graph, std::span<const Spec> inputs);

// The first that does not hold, or null.
const Guard* broken_guard(const Graph& graph, const Values& shapes);

}  // namespace planish::graph
