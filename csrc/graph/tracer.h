// Records what is done to placeholders, as a graph. For one thread.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace planish::graph {

class Tracer final : public Recorder, public std::enable_shared_from_this<Tracer> {
 public:
  // `locate` says where in the user's source the program is.
  explicit Tracer(std::function<std::string()> locate = nullptr) : locate_(std::move(locate)) {}

  // A placeholder for the next input.
  Array add_input(const Spec& spec);

  std::vector<Array> record(const Operation& operation, Operands inputs,
                            const Placement& placement) override;

  // The value of a recorded length for the inputs that are being traced.
  int64_t value_of(const Array& length) const;

  // The same, for a function that goes on to treat it as a constant.
  int64_t fix(const Array& length);

  // Ends the trace. Throws if a length that was fixed is one that the operations leave free.
  Graph finish(std::span<const Array> outputs);

  const std::vector<Spec>& input_specs() const { return inputs_; }

 private:
  Id id_of(const Array& array);
  Id find(const Array& placeholder) const;
  Array placeholder_for(Id id);
  std::string place() const { return locate_ ? locate_() : ""; }

  std::function<std::string()> locate_;
  Graph graph_;
  Values shapes_;
  std::vector<Spec> inputs_;
  bool is_finished_ = false;
};

}  // namespace planish::graph
