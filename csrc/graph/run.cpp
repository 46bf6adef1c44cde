#include "graph/run.h"

#include "core/fail.h"
#include "core/parallel.h"
#include "core/views.h"
#include "ops/convert.h"
#include "ops/transfer.h"
#include "ops/view.h"
#include "planish/runtime.h"

namespace planish::graph {
namespace {

Array in_order(const Array& dense, const Dims& order) {
  return order.empty() ? dense : dense.with_layout(dense_in_order(dense.shape(), order));
}

// Calls make(), and notes the methods that its calls used.
template <class Make>
std::vector<Array> noting(std::vector<std::string>* methods, const Make& make) {
  if (methods == nullptr) return make();
  const Trace trace;
  std::vector<Array> results = make();
  methods->push_back(trace.calls().empty() ? "" : trace.calls().back().algorithm);
  return results;
}

void keep_results(const Step& step, std::vector<Array> results, Values& values) {
  for (size_t index = 0; index < results.size(); ++index) {
    values[step.node->outputs[index]] = std::make_shared<Array>(std::move(results[index]));
  }
  for (const Id id : step.last_uses) values[id] = nullptr;
}

void run_whole(const Plan& plan, const Step& step, Values& values,
               std::vector<std::string>* methods) {
  const Dims& shape = plan.shapes[step.node->outputs[0]]->shape();
  const auto make = [&] {
    return run_step(step, operands_of(*step.node, values), shape, {}, plan.device);
  };
  keep_results(step, noting(methods, make), values);
}

// One block of a chain. It reads whole values, and writes its share of the chain's results.
class Block {
 public:
  Block(const Plan& plan, const Chain& chain, const Values& whole, int64_t index)
      : plan_(plan),
        chain_(chain),
        whole_(whole),
        index_(index),
        frames_(frames_of_block(chain, plan.shapes, index)),
        pieces_(whole.size()) {}

  void run(std::vector<std::string>* methods) {
    for (const Step& step : chain_.steps) {
      keep_results(step, noting(methods, [&] { return make(step); }), pieces_);
      check_interrupt();
    }
  }

 private:
  Array frames_of(Id id, int axis, Frames frames) const {
    const int64_t first = pieces_[id] ? frames_[id].begin : 0;
    return (pieces_[id] ? *pieces_[id] : *whole_[id])
        .slice(axis, frames.begin - first, frames.end - first);
  }

  // Empty unless the value is one of the chain's results.
  Frames share(Id id, int axis) const {
    return whole_[id] ? share_of(chain_, whole_[id]->shape()[axis], index_) : Frames{};
  }

  std::vector<Array> make(const Step& step) const {
    const Node& node = *step.node;
    const Timing& timing = step.timing.value();
    const Frames made = frames_[node.outputs[0]];
    if (made.empty()) return {};

    Stretch stretch;
    std::forward_list<Array> slices;
    std::vector<const Array*> inputs = operands_of(node, whole_);
    for (int input = 0; input < std::ssize(inputs); ++input) {
      const int axis = timing.input_axes[input];
      if (axis == kNoAxis) continue;
      Frames read = made;
      if (timing.slides_over(node, input)) {
        read = frames_read(*node.operation, made, plan_.shapes[node.inputs[input]]->shape()[axis]);
        stretch = {read.begin, made.begin, made.count()};
      }
      inputs[input] = &slices.emplace_front(frames_of(node.inputs[input], axis, read));
    }

    Dims shape = plan_.shapes[node.outputs[0]]->shape();
    shape[timing.axis] = made.count();
    const bool is_all_shared = share(node.outputs[0], timing.axis).count() == made.count();
    const Array* out = is_all_shared
                           ? &slices.emplace_front(frames_of(node.outputs[0], timing.axis, made))
                           : nullptr;
    std::vector<Array> results = run_step(step, inputs, shape, stretch, plan_.device, out);
    for (size_t index = is_all_shared ? 1 : 0; index < results.size(); ++index) {
      const Frames own = share(node.outputs[index], timing.axis);
      if (own.empty()) continue;
      convert_into(results[index].slice(timing.axis, own.begin - made.begin, own.end - made.begin),
                   frames_of(node.outputs[index], timing.axis, own));
    }
    return results;
  }

  const Plan& plan_;
  const Chain& chain_;
  const Values& whole_;
  int64_t index_;
  std::vector<Frames> frames_;
  Values pieces_;  // of the values that the chain makes
};

void run_in_blocks(const Plan& plan, const Chain& chain, Values& values,
                   std::vector<std::string>* methods) {
  double nanoseconds = 0;
  for (const Step& step : chain.steps) {
    nanoseconds += std::max(step.workload.cpu_nanoseconds, kParallelNanoseconds * chain.blocks);
    for (const Id id : step.node->outputs) {
      if (std::ranges::count(chain.results, id, &std::pair<Id, int>::first) == 0) continue;
      values[id] =
          std::make_shared<Array>(new_result(step, spec_of(*plan.shapes[id]), plan.device));
    }
  }
  // Methods are noted on this thread.
  const int64_t first = methods != nullptr ? 1 : 0;
  if (first > 0) Block(plan, chain, values, 0).run(methods);
  parallel_for_nested(chain.blocks - first, nanoseconds / chain.blocks,
                      [&](int64_t begin, int64_t end) {
                        for (int64_t index = begin; index < end; ++index)
                          Block(plan, chain, values, first + index).run(nullptr);
                      });
  for (const Step& step : chain.steps) {
    for (const Id id : step.last_uses) values[id] = nullptr;
  }
}

}  // namespace

Array new_result(const Step& step, const Spec& spec, Device device) {
  return in_order(Array::empty(spec.shape, spec.dtype, device), step.order);
}

std::vector<Array> run_step(const Step& step, Operands inputs, const Dims& shape,
                            const Stretch& stretch, Device device, const Array* out) {
  const Operation& operation = *step.node->operation;
  if (const auto* view = as<View>(*step.node)) {
    const Array seen = view->of(inputs, shape, stretch);
    if (seen.shape() != shape)
      fail<ValueError>(operation.name, "a signal of this length cannot stream");
    if (out != nullptr) transfer_into(seen, *out);
    return {out != nullptr ? *out : seen};
  }
  if (step.workload.double_precision) device = Device::cpu;
  std::optional<Array> ordered;
  if (out == nullptr && !step.order.empty()) {
    out = &ordered.emplace(new_result(step, {shape, step.dtype}, device));
  }
  return execute_all(operation, inputs, {.out = out, .device = device, .out_is_fresh = true}, {},
                     stretch);
}

void run(const Plan& plan, Values& values, std::vector<std::string>* methods) {
  for (const Chain& chain : plan.chains) {
    if (chain.blocks > 1) {
      run_in_blocks(plan, chain, values, methods);
      continue;
    }
    for (const Step& step : chain.steps) {
      run_whole(plan, step, values, methods);
      check_interrupt();
    }
  }
}

void prepare(const Plan& plan) {
  constexpr double kBuildNanoseconds = 1e8;
  Values laid_out = plan.shapes;  // a pipeline depends on the strides of its operands
  std::vector<const Step*> steps;
  for (const Chain& chain : plan.chains) {
    for (const Step& step : chain.steps) {
      if (as<View>(*step.node) != nullptr || step.workload.double_precision) continue;
      steps.push_back(&step);
      std::shared_ptr<const Array>& result = laid_out[step.node->outputs[0]];
      result = std::make_shared<Array>(in_order(*result, step.order));
    }
  }
  parallel_for(std::ssize(steps), kBuildNanoseconds, [&](int64_t begin, int64_t end) {
    const Untraced apart;
    for (const Step* step : std::span(steps).subspan(begin, end - begin)) {
      prepare(*step->node->operation, operands_of(*step->node, laid_out),
              *laid_out[step->node->outputs[0]], plan.device);
    }
  });
}

}  // namespace planish::graph
