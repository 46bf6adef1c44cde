// How a graph runs on one device, for inputs of given shapes.
#pragma once

#include "graph/time.h"

namespace planish::graph {

// A node, with what is known about it once the shapes are.
struct Step {
  std::shared_ptr<const Node> node;
  Workload workload;
  DType dtype;  // of its first result
  // Of the axes of a new first result in memory, outermost first. Empty leaves it to the operation.
  Dims order;
  std::optional<Timing> timing;  // if it runs a block at a time
  std::vector<Id> last_uses;
};

// Steps that run one after another. If they are cut into blocks along time, a thread takes each
// block through all of them, and what lies between them is never made whole.
//
// The blocks of a whole network are long, since its early layers reach far. So each runs its
// stages, the steps at one frame rate, as chains of their own, whose blocks fit a cache and are
// many enough for the threads.
struct Chain {
  struct Result {
    Id id;
    int axis;  // of time
  };

  std::vector<Step> steps;
  int64_t blocks = 1;
  std::vector<Result> results = {};  // what is needed after the chain
  std::vector<Chain> stages = {};    // the same steps, if they are cut further
};

struct Plan {
  std::shared_ptr<const Graph> graph;  // fused for the device
  Device device;
  Values shapes;
  Values known;  // the lengths, and the constants, which lie on the device
  std::vector<Chain> chains;
  std::vector<bool> is_made_for_output;  // by output: not a view, an input or a repeat
};

// A step for each node of a fused graph. Adds the values that fusion made to `shapes`.
std::vector<Step> steps_of(const Graph& graph, Values& shapes);

// Cuts the steps into chains, and those into blocks. The thread count has no part in this, so it
// has none in the results.
std::vector<Chain> chains_of(const Graph& graph, std::vector<Step> steps, const Values& shapes,
                             bool may_cut);

// The part of a result's frames that one block is to deliver.
inline Frames share_of(const Chain& chain, Frames frames, int64_t block) {
  return {frames.begin + frames.count() * block / chain.blocks,
          frames.begin + frames.count() * (block + 1) / chain.blocks};
}

// By Id, the frames that one block makes or reads, when the chain is to make `wanted`.
std::vector<Frames> frames_of_block(const Chain& chain, const Values& shapes,
                                    const std::vector<Frames>& wanted, int64_t block);

// A line for each step.
std::string explain(const Plan& plan, std::span<const std::string> methods);

}  // namespace planish::graph
