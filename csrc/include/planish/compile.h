// Runs a function of planish calls as one program: fused, in blocks that stay in cache, for any
// batch and length, or as a stream.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "planish/history.h"

namespace planish {

namespace graph {
class Compiled;
struct StreamPlan;

// What a stream keeps of one value: its recent frames, and what the step that makes it carries.
struct Track {
  History frames;
  std::shared_ptr<const void> carried;
};
}  // namespace graph

// Takes a program's one input in chunks of any length. The results, joined, are those of one call.
// A call that throws leaves the stream as it was. For one thread at a time; a copy goes on from the
// same point.
class PLANISH_API ProgramStream {
 public:
  // Returns, for each result, every frame that the chunks so far determine. On `cpu`, once its
  // buffers have grown, a stream of layers and pointwise steps allocates only what it returns.
  std::vector<Array> operator()(const Array& chunk, const Placement& placement = {});

  // Ends the signal, and returns the remaining frames.
  std::vector<Array> flush(const Placement& placement = {});

  // Forgets the signal so far.
  void reset() {
    plan_ = nullptr;
    tracks_.clear();
  }

 private:
  friend class Program;
  ProgramStream(std::shared_ptr<const graph::Compiled> compiled, int axis)
      : compiled_(std::move(compiled)), axis_(axis) {}

  std::shared_ptr<const graph::Compiled> compiled_;
  int axis_;
  std::shared_ptr<const graph::StreamPlan> plan_;
  std::vector<graph::Track> tracks_;  // by value
};

// Copies share the weights and plans, and any number of threads may call one at once.
class PLANISH_API Program {
 public:
  explicit Program(std::shared_ptr<const graph::Compiled> compiled)
      : compiled_(std::move(compiled)) {}

  // The inputs have the ranks and dtypes that were traced. Results are row-major, and
  // `placement.out` is for the first.
  std::vector<Array> operator()(std::span<const Array> inputs,
                                const Placement& placement = {}) const;

  // Runs it, and describes each step: what was fused into it, and its method.
  std::string explain(std::span<const Array> inputs, const Placement& placement = {}) const;

  // `axis` is the input's time. Throws ValueError, which names the operation, if one needs all of
  // time at once.
  ProgramStream stream(int axis = -1) const;

 private:
  std::shared_ptr<const graph::Compiled> compiled_;
};

using TracedFunction = std::function<std::vector<Array>(std::span<const Array>)>;

// Calls `function` with placeholders that are shaped like `examples`, and records what it does to
// them. Other arrays that it uses are copied. A length that it reads from shape() is a constant
// from then on: for a free one, give reshape() a -1 and slice() a bound from the end.
PLANISH_API Program compile(const TracedFunction& function, std::span<const Array> examples);

}  // namespace planish
