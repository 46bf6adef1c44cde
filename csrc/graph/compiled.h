// A traced graph, with its fused forms and its recent plans. Thread-safe.
#pragma once

#include <list>
#include <map>

#include "graph/plan.h"

namespace planish::graph {

class Compiled {
 public:
  Compiled(Graph graph, std::vector<Spec> examples)
      : graph(std::move(graph)), examples(std::move(examples)) {}

  // Throws ValueError unless the graph takes inputs like these.
  Values shapes_for(std::span<const Spec> inputs) const;

  // Whether it does. If so, their plan is made.
  bool takes(std::span<const Array> inputs, std::optional<Device> named) const;

  // Where the inputs live, as execute() reckons it.
  static Device home_of(std::span<const Array> inputs);

  // `is_stream` leaves its steps in the order of the graph, and uncut.
  std::shared_ptr<const Plan> plan_for(std::span<const Spec> inputs, Device home,
                                       std::optional<Device> named, bool is_stream = false) const;

  const Graph graph;
  const std::vector<Spec> examples;  // the inputs that were traced

 private:
  // What all plans for a device share.
  struct Form {
    Graph graph;       // fused
    Values constants;  // on the device
  };

  std::shared_ptr<const Form> form_for(Device device, const Values& shapes) const;
  Plan make_plan(std::span<const Spec> inputs, Device home, std::optional<Device> named,
                 bool is_stream) const;
  Plan plan_on(Device device, const Values& traced, bool is_stream) const;

  // Guarded by tables_mutex().
  mutable std::map<Device, std::shared_ptr<const Form>> forms_;
  mutable std::list<std::pair<std::string, std::shared_ptr<const Plan>>> plans_;  // latest first
};

// Moves results to where the caller wants them.
std::vector<Array> deliver(std::vector<Array> results, Device home, const Placement& placement);

}  // namespace planish::graph
