#include "graph/run.h"

#include <bit>
#include <map>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/views.h"
#include "ops/convert.h"
#include "ops/transfer.h"
#include "ops/view.h"
#include "planish/runtime.h"

namespace planish::graph {
namespace {

// Calls make(), and notes the methods that its calls used.
template <class Make>
std::vector<Array> noting(std::vector<std::string>* methods, const Make& make) {
  if (methods == nullptr) return make();
  const Trace trace;
  std::vector<Array> results = make();
  methods->push_back(trace.calls().empty() ? "" : trace.calls().back().algorithm);
  return results;
}

Array see(const View& view, Operands inputs, const Dims& shape, const Stretch& stretch,
          const Array* out) {
  const Array seen = view.of(inputs, shape, stretch);
  if (seen.shape() != shape) fail<ValueError>(view.name, "a signal of this length cannot stream");
  if (out != nullptr) transfer_into(seen, *out);
  return out != nullptr ? *out : seen;
}

Device device_of(const Step& step, Device planned) {
  return step.workload.double_precision ? Device::cpu : planned;
}

Placement placement_of(const Step& step, Device planned, const Array* out) {
  return {.out = out, .device = device_of(step, planned), .out_is_fresh = true};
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

// Some frames of the values that a chain makes: all of them, or those of one of its blocks. Other
// values are in the spans around it.
class Span {
 public:
  // The outermost, which has whole values.
  Span(const Plan& plan, Values& values, std::vector<Frames> frames)
      : plan_(plan), frames_(std::move(frames)), values_(values) {}

  // Makes the frames of the chain's results that this span has.
  void run(const Chain& chain, std::vector<std::string>* methods) {
    if (chain.blocks == 1) return run_uncut(chain, methods);
    double nanoseconds = 0;
    for (const Step& step : chain.steps) {
      nanoseconds += std::max(step.workload.cpu_nanoseconds, kParallelNanoseconds * chain.blocks);
      for (const Id id : step.node->outputs) {
        if (std::ranges::count(chain.results, id, &Chain::Result::id) == 0) continue;
        values_[id] = std::make_shared<Array>(room_for(step, id));
      }
    }

    // Methods are noted on this thread.
    const int64_t first = methods != nullptr ? 1 : 0;
    if (first > 0) run_block(chain, 0, methods);
    const auto run_blocks = [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) run_block(chain, first + block, nullptr);
    };
    // Short blocks do not share well among threads, even if some are left with none.
    if (is_stage(chain) && 2 * chain.blocks >= available_threads()) {
      parallel_for(chain.blocks - first, nanoseconds / chain.blocks, run_blocks);
    } else {
      parallel_for_nested(chain.blocks - first, nanoseconds / chain.blocks, run_blocks);
    }
    for (const Step& step : chain.steps) {
      for (const Id id : step.last_uses) values_[id] = nullptr;
    }
  }

 private:
  Span(const Span& outer, const Chain& chain, int64_t block, Values& values)
      : plan_(outer.plan_),
        outer_(&outer),
        frames_(frames_of_block(chain, plan_.shapes, outer.frames_, block)),
        values_(values) {
    for (const auto& [id, axis] : chain.results)
      shares_[id] = share_of(chain, outer.frames_[id], block);
  }

  bool is_stage(const Chain& chain) const {
    return std::ranges::none_of(plan_.chains, [&](const Chain& own) { return &own == &chain; });
  }

  void run_uncut(const Chain& chain, std::vector<std::string>* methods) {
    for (const Chain& stage : chain.stages) run(stage, methods);
    if (!chain.stages.empty()) return;
    for (const Step& step : chain.steps) {
      keep_results(step, noting(methods, [&] { return make(step); }), values_);
      check_interrupt();
    }
  }

  void run_block(const Chain& chain, int64_t block, std::vector<std::string>* methods) const {
    Values values(values_.size());
    Span inner(*this, chain, block, values);
    inner.run_uncut(chain, methods);
    for (const auto& [id, axis] : chain.results) {
      const Frames share = inner.shares_.at(id);
      if (share.empty() || inner.is_all_shared(id)) continue;
      convert_into(inner.frames_of(id, axis, share), frames_of(id, axis, share));
    }
  }

  const Span& holder_of(Id id) const {
    return values_[id] || outer_ == nullptr ? *this : outer_->holder_of(id);
  }

  Array frames_of(Id id, int axis, Frames frames) const {
    const Span& holder = holder_of(id);
    const int64_t first = holder.frames_[id].begin;
    return holder.values_[id]->slice(axis, frames.begin - first, frames.end - first);
  }

  // Whether the span makes just its share of a result, and so can write that where it goes.
  bool is_all_shared(Id id) const {
    const auto share = shares_.find(id);
    return share != shares_.end() && share->second.count() == frames_[id].count();
  }

  Spec spec_in_span(Id id, int axis) const {
    Spec spec = spec_of(*plan_.shapes[id]);
    spec.shape[axis] = frames_[id].count();
    return spec;
  }

  Array room_for(const Step& step, Id id) const {
    const int axis = step.timing.value().axis;
    if (is_all_shared(id)) return outer_->frames_of(id, axis, frames_[id]);
    return new_result(step, spec_in_span(id, axis), plan_.device);
  }

  std::vector<Array> make(const Step& step) const {
    const Node& node = *step.node;
    const Timing& timing = step.timing.value();
    const Id result = node.outputs[0];
    const Frames made = frames_[result];
    if (made.empty()) return {};

    Stretch stretch;
    std::forward_list<Array> slices;
    std::vector<const Array*> inputs;
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      const Id id = node.inputs[input];
      const int axis = timing.input_axes[input];
      Frames read = made;
      if (timing.slides_over(node, input)) {
        read = frames_read(*node.operation, made, plan_.shapes[id]->shape()[axis]);
        stretch = {read.begin, made.begin, made.count()};
      }
      inputs.push_back(id == kAbsent     ? nullptr
                       : axis == kNoAxis ? holder_of(id).values_[id].get()
                                         : &slices.emplace_front(frames_of(id, axis, read)));
    }

    const Array* out =
        is_all_shared(result) ? &slices.emplace_front(room_for(step, result)) : nullptr;
    std::vector<Array> results =
        run_step(step, inputs, spec_in_span(result, timing.axis).shape, stretch, plan_.device, out);
    for (size_t index = 1; index < results.size(); ++index) {
      if (is_all_shared(node.outputs[index]))
        convert_into(results[index], room_for(step, node.outputs[index]));
    }
    return results;
  }

  const Plan& plan_;
  const Span* outer_ = nullptr;
  std::vector<Frames> frames_;
  Values& values_;
  std::map<Id, Frames> shares_;  // of the results of the chain that it is a block of
};

void run_in_blocks(const Plan& plan, const Chain& chain, Values& values,
                   std::vector<std::string>* methods) {
  std::vector<Frames> frames(values.size());
  for (const Step& step : chain.steps) {
    for (const Id id : step.node->outputs)
      frames[id] = {0, plan.shapes[id]->shape()[step.timing.value().axis]};
  }
  Span(plan, values, std::move(frames)).run(chain, methods);
}

}  // namespace

Array new_result(const Step& step, const Spec& spec, Device device) {
  if (step.order.empty()) return Array::empty(spec.shape, spec.dtype, device);
  // A value between layers takes a power of two, so that at a new length the pool has blocks that
  // fit. The page faults of new ones would take longer than the layers.
  const Layout layout = dense_in_order(spec.shape, step.order);
  const auto room = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(layout.size())));
  return Array::empty({room}, spec.dtype, device).with_layout(layout);
}

std::vector<Array> run_step(const Step& step, Operands inputs, const Dims& shape,
                            const Stretch& stretch, Device device, const Array* out) {
  if (const auto* view = as<View>(*step.node)) return {see(*view, inputs, shape, stretch, out)};
  std::optional<Array> ordered;
  if (out == nullptr && !step.order.empty()) {
    out = &ordered.emplace(new_result(step, {shape, step.dtype}, device_of(step, device)));
  }
  return execute_all(*step.node->operation, inputs, placement_of(step, device, out), {}, stretch);
}

void run_step_into(const Step& step, Operands inputs, const Stretch& stretch, Device device,
                   std::span<const Array> outs) {
  if (const auto* view = as<View>(*step.node)) {
    see(*view, inputs, outs[0].shape(), stretch, outs.data());
  } else if (outs.size() == 1) {
    execute(*step.node->operation, inputs, placement_of(step, device, outs.data()), stretch);
  } else {
    const std::vector<Array> results =
        run_step(step, inputs, outs[0].shape(), stretch, device, outs.data());
    for (size_t index = 1; index < outs.size(); ++index) convert_into(results[index], outs[index]);
  }
}

void run(const Plan& plan, Values& values, std::vector<std::string>* methods) {
  for (const Chain& chain : plan.chains) {
    if (chain.blocks > 1 || !chain.stages.empty()) {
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
      if (step.order.empty()) continue;
      result =
          std::make_shared<Array>(result->with_layout(dense_in_order(result->shape(), step.order)));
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
