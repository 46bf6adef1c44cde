#include "graph/compiled.h"

#include "core/cache.h"
#include "core/fail.h"
#include "graph/fuse.h"
#include "graph/run.h"
#include "graph/tracer.h"
#include "ops/convert.h"
#include "ops/device_choice.h"
#include "ops/self_test.h"
#include "ops/transfer.h"
#include "ops/view.h"
#include "planish/compile.h"
#include "planish/runtime.h"

namespace planish {
namespace graph {
namespace {

// A plan takes about a kilobyte for each traced operation.
constexpr size_t kKeptPlans = 8;

// Numbers stay on the host, since they go with each dispatch.
Values on_device(Values constants, Device device) {
  for (std::shared_ptr<const Array>& constant : constants) {
    const bool moves = constant && constant->size() > 1 && !is_double_precision(constant->dtype());
    if (moves) constant = std::make_shared<Array>(constant->to(device));
  }
  return constants;
}

Workload workload_of(const Graph& graph, Values shapes) {
  Workload all;
  for (const Node& node : graph.nodes) {
    const Workload own = infer_node(node, shapes);
    all.cpu_nanoseconds += own.cpu_nanoseconds;
    all.double_precision |= own.double_precision;
  }
  for (const std::vector<Id>* ids : {&graph.inputs, &graph.outputs}) {
    for (const Id id : *ids)
      all.bytes += spec_of(*shapes[id]).size() * bits_of(shapes[id]->dtype()) / 8;
  }
  return all;
}

std::vector<Spec> specs_of(std::span<const Array> arrays) {
  std::vector<Spec> specs;
  for (const Array& array : arrays) specs.push_back(spec_of(array));
  return specs;
}

std::vector<Array> run_plan(const std::shared_ptr<const Plan>& plan, std::span<const Array> inputs,
                            Device home, const Placement& placement, std::string* explanation) {
  const Graph& graph = *plan->graph;
  if (placement.out != nullptr && !graph.outputs.empty()) {
    const Array& first = *plan->shapes[graph.outputs[0]];
    check_out("compile", *placement.out, first.shape(), first.dtype());
  }

  std::optional<CallRecord> record;
  if (explanation == nullptr) record.emplace("compile", plan->device);
  Values values = plan->known;
  for (size_t index = 0; index < inputs.size(); ++index) {
    values[graph.inputs[index]] =
        std::make_shared<Array>(move_as_stored(inputs[index], plan->device));
  }
  std::vector<std::string> methods;
  run(*plan, values, explanation != nullptr ? &methods : nullptr);
  if (explanation != nullptr) *explanation = explain(*plan, methods);

  std::vector<Array> results;
  for (size_t index = 0; index < graph.outputs.size(); ++index) {
    const Array& result = *values[graph.outputs[index]];
    const bool is_own = plan->is_made_for_output[index] && result.layout().is_dense();
    const bool goes_to_out = index == 0 && placement.out != nullptr && plan->is_made_for_output[0];
    results.push_back(is_own || goes_to_out ? result : dense_copy(result, result.dtype()));
  }
  return deliver(std::move(results), home, placement);
}

// Work that went to a GPU unasked, and failed there, runs again on `cpu`.
std::vector<Array> call(const Compiled& compiled, std::span<const Array> inputs,
                        const Placement& placement, std::string* explanation) {
  const Device home = Compiled::home_of(inputs);
  const std::vector<Spec> specs = specs_of(inputs);
  const auto plan = compiled.plan_for(specs, home, placement.device);
  try {
    return run_plan(plan, inputs, home, placement, explanation);
  } catch (const Error& error) {
    const std::optional<Device> named = placement.device ? placement.device : compiled.graph.device;
    if (!was_moved(plan->device, home, named) || !falls_back(error, {})) throw;
  }
  return run_plan(compiled.plan_for(specs, home, Device::cpu), inputs, home, placement,
                  explanation);
}

// A view may show the caller's input or a constant.
std::vector<bool> made_for_output(const Graph& graph) {
  std::vector<bool> is_made(graph.constants.size());
  for (const Node& node : graph.nodes) {
    for (const Id output : node.outputs) is_made[output] = as<View>(node) == nullptr;
  }
  std::vector<bool> by_output;
  for (const Id output : graph.outputs) {
    by_output.push_back(is_made[output]);
    is_made[output] = false;
  }
  return by_output;
}

}  // namespace

Values Compiled::shapes_for(std::span<const Spec> inputs) const {
  if (inputs.size() != examples.size()) {
    fail<Mismatch>("compile", "the function takes ", examples.size(), " arrays, got ",
                   inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Spec& example = examples[index];
    if (inputs[index].dtype != example.dtype ||
        inputs[index].shape.size() != example.shape.size()) {
      fail<Mismatch>("compile", "input ", index, " is ", inputs[index].shape, " ",
                     inputs[index].dtype, ", but was traced with ", example.shape.size(),
                     " axes of ", example.dtype);
    }
  }
  Values shapes = infer_shapes(graph, inputs);
  if (const Guard* broken = broken_guard(graph, shapes)) {
    fail<Mismatch>("compile", "the length at ", broken->place, " was traced as ", broken->value);
  }
  return shapes;
}

bool Compiled::takes(std::span<const Array> inputs, std::optional<Device> named) const {
  const std::vector<Spec> specs = specs_of(inputs);
  try {
    plan_for(specs, home_of(inputs), named);
    return true;
  } catch (const Mismatch&) {
    return false;
  }
}

Device Compiled::home_of(std::span<const Array> inputs) {
  const auto found =
      std::ranges::find_if(inputs, [](const Array& x) { return x.device() != Device::cpu; });
  return found != inputs.end() ? found->device() : Device::cpu;
}

std::shared_ptr<const Compiled::Form> Compiled::form_for(Device device,
                                                         const Values& shapes) const {
  Graph fused = fuse(graph, shapes, device);
  Values constants = on_device(fused.constants, device);
  return std::make_shared<Form>(Form{std::move(fused), std::move(constants)});
}

Plan Compiled::make_plan(std::span<const Spec> inputs, Device home, std::optional<Device> named,
                         bool is_stream) const {
  const Values traced = shapes_for(inputs);
  // A stream's shapes are not those of its chunks.
  Workload workload = workload_of(graph, traced);
  if (is_stream) workload.cpu_nanoseconds = 0;
  if (!named) named = graph.device;
  const Device device = choose_device("compile", home, named, workload);
  try {
    return plan_on(device, traced, is_stream);
  } catch (const Error& error) {
    if (!was_moved(device, home, named) || !falls_back(error, workload)) throw;
  }
  return plan_on(Device::cpu, traced, is_stream);
}

Plan Compiled::plan_on(Device device, const Values& traced, bool is_stream) const {
  std::shared_ptr<const Form> form;
  {
    const std::scoped_lock lock(tables_mutex());
    form = forms_[device];
  }
  const bool is_first = form == nullptr;
  Plan plan{.device = device, .shapes = traced};
  std::vector<Step> steps;
  try {
    if (is_first) form = form_for(device, traced);
    steps = steps_of(form->graph, plan.shapes);
  } catch (const ValueError&) {
    // Fusion went by shapes that were equal by chance, and now broadcast.
    form = form_for(device, traced);
    steps = steps_of(form->graph, plan.shapes = traced);
  }
  plan.graph = {form, &form->graph};
  plan.is_made_for_output = made_for_output(form->graph);
  plan.chains =
      chains_of(form->graph, std::move(steps), plan.shapes, device == Device::cpu && !is_stream);
  plan.known = form->constants;
  for (const Node& node : graph.nodes) {
    if (as<Length>(node) != nullptr) plan.known[node.outputs[0]] = traced[node.outputs[0]];
  }
  if (is_first) {
    if (device != Device::cpu && !is_stream) prepare(plan);
    const std::scoped_lock lock(tables_mutex());
    if (!forms_[device]) forms_[device] = form;
  }
  return plan;
}

std::shared_ptr<const Plan> Compiled::plan_for(std::span<const Spec> inputs, Device home,
                                               std::optional<Device> named, bool is_stream) const {
  // The automatic choice of a device depends on the last two.
  std::string key = concatenate(int{is_stream}, home, named.value_or(Device::placeholder),
                                default_device().value_or(Device::placeholder), trust_version());
  for (const Spec& input : inputs) key += concatenate(input.shape, input.dtype);
  {
    const std::scoped_lock lock(tables_mutex());
    const auto found = std::ranges::find(plans_, key, &decltype(plans_)::value_type::first);
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
      return found->second;
    }
  }
  auto plan = std::make_shared<const Plan>(make_plan(inputs, home, named, is_stream));
  decltype(plans_) dropped;  // dies after the lock is released
  const std::scoped_lock lock(tables_mutex());
  plans_.emplace_front(std::move(key), plan);
  if (plans_.size() > kKeptPlans) dropped.splice(dropped.end(), plans_, std::prev(plans_.end()));
  return plan;
}

std::vector<Array> deliver(std::vector<Array> results, Device home, const Placement& placement) {
  const Device wanted = placement.result_device.value_or(placement.device.value_or(home));
  for (Array& result : results) {
    if (&result == results.data() && placement.out != nullptr) {
      check_out("compile", *placement.out, result.shape(), result.dtype());
      transfer_into(result, *placement.out);
      result = *placement.out;
    } else if (!is_double_precision(result.dtype())) {
      result = result.to(wanted);
    }
  }
  return results;
}

}  // namespace graph

std::vector<Array> Program::operator()(std::span<const Array> inputs,
                                       const Placement& placement) const {
  return graph::call(*compiled_, inputs, placement, nullptr);
}

std::string Program::explain(std::span<const Array> inputs, const Placement& placement) const {
  std::string explanation;
  graph::call(*compiled_, inputs, placement, &explanation);
  return explanation;
}

Program compile(const TracedFunction& function, std::span<const Array> examples) {
  const auto tracer = std::make_shared<graph::Tracer>();
  std::vector<Array> inputs;
  for (const Array& example : examples) inputs.push_back(tracer->add_input(spec_of(example)));
  graph::Graph graph = tracer->finish(function(inputs));
  return Program(std::make_shared<graph::Compiled>(std::move(graph), tracer->input_specs()));
}

}  // namespace planish
