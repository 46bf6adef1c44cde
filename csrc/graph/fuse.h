#pragma once

#include "graph/graph.h"

namespace planish::graph {

// Moves pointwise operations into the loads and stores of the layers beside them, as far as the
// device's kernels allow. Values keep their numbers, and lengths are left to `shapes`.
Graph fuse(const Graph& graph, const Values& shapes, Device device);

}  // namespace planish::graph
