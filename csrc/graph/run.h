// Runs plans.
#pragma once

#include "graph/plan.h"

namespace planish::graph {

// Uninitialised, and laid out as the step wants its first result.
Array new_result(const Step& step, const Spec& spec, Device device);

// Makes a step's results, or the frames of them that `inputs` give, which have this shape. The
// first goes to `out` if there is one.
std::vector<Array> run_step(const Step& step, Operands inputs, const Dims& shape,
                            const Stretch& stretch, Device device, const Array* out = nullptr);

// The same, with an array for each result.
void run_step_into(const Step& step, Operands inputs, const Stretch& stretch, Device device,
                   std::span<const Array> outs);

// `values` has the plan's known values and its inputs, and gets its outputs. `methods`, if given,
// gets how each step ran.
void run(const Plan& plan, Values& values, std::vector<std::string>* methods = nullptr);

// Builds the pipelines of all steps side by side.
void prepare(const Plan& plan);

}  // namespace planish::graph
