// A program's stream keeps the recent frames of each value that changes with time. A chunk goes
// through the steps in order, and each makes as many frames as its inputs now determine.
#include "graph/stream.h"

#include "core/fail.h"
#include "core/interrupt.h"
#include "graph/compiled.h"
#include "graph/run.h"
#include "ops/convert.h"
#include "ops/view.h"
#include "planish/compile.h"

namespace planish {
namespace graph {

struct StreamPlan {
  std::shared_ptr<const Plan> plan;  // for a long signal
  Spec input;
  std::vector<Step> steps;  // each with a timing
  std::vector<int> axes;    // of time in each value, or kNoAxis
};

namespace {

[[noreturn]] void refuse(const Node& node, std::string_view reason) {
  fail<ValueError>("stream", node.operation->name, " cannot stream: ", reason,
                   node.place.empty() ? "" : ", at ", node.place);
}

// Follows time from the input to the outputs. Returns each node's timing.
std::vector<Timing> follow_time(const Graph& graph, const Values& shapes, std::vector<int>& axes) {
  std::vector<Timing> timings;
  for (const Node& traced : graph.nodes) {
    if (as<Length>(traced) != nullptr) continue;
    const Node node = *with_trim(traced, shapes);
    const auto axis_of = [&](Id id) { return id == kAbsent ? kNoAxis : axes[id]; };
    const auto moving =
        std::ranges::find_if(node.inputs, [&](Id id) { return axis_of(id) != kNoAxis; });
    if (moving == node.inputs.end()) refuse(node, "it depends on the signal's length");
    const auto input = static_cast<int>(moving - node.inputs.begin());
    const std::optional<Timing> timing = timing_from(node, shapes, input, axes[*moving]);
    if (!timing || !std::ranges::equal(timing->input_axes, node.inputs, {}, {}, axis_of)) {
      refuse(node, "it needs all of time at once");
    }
    for (const Id output : node.outputs) axes[output] = timing->axis;
    timings.push_back(*timing);
  }
  for (const Id output : graph.outputs) {
    if (axes[output] == kNoAxis) fail<ValueError>("stream", "a result does not change with time");
  }
  return timings;
}

// Until its end a stream does not know its length. So at `other` shapes each slice must trim what
// it does at `shapes`, and nothing may make frames that the end then takes back.
void check_against(const Graph& graph, const Values& shapes, const Values& other,
                   const std::vector<int>& axes) {
  for (const Node& traced : graph.nodes) {
    if (as<Length>(traced) != nullptr) continue;
    const Node node = *with_trim(traced, shapes);
    const std::vector<const Array*> inputs = operands_of(node, other);
    const std::optional<Sliding> sliding = node.operation->sliding(inputs);
    if (!sliding || sliding->result_axis != axes[node.outputs[0]]) continue;
    const auto* view = as<View>(node);
    const int64_t ready = node.operation->frames_ready(inputs[0]->shape()[sliding->input_axis]);
    if (ready > other[node.outputs[0]]->shape()[sliding->result_axis] ||
        (view != nullptr && view->trim != view->trim_of(inputs))) {
      refuse(node, "what it keeps depends on the signal's length");
    }
  }
}

std::vector<int> input_axes(const Graph& graph, int axis) {
  std::vector<int> axes(graph.constants.size(), kNoAxis);
  axes[graph.inputs[0]] = axis;
  return axes;
}

Spec with_length(Spec spec, int axis, int64_t length) {
  spec.shape[axis] = length;
  return spec;
}

StreamPlan plan_stream(const Compiled& compiled, const Array& chunk, int axis,
                       const Placement& placement) {
  const Spec input = with_length(spec_of(chunk), axis, kLongSignal);
  StreamPlan stream{compiled.plan_for({&input, 1}, chunk.device(), placement.device, true), input};
  const Graph& graph = *stream.plan->graph;
  stream.axes = input_axes(graph, axis);
  const std::vector<Timing> timings = follow_time(graph, stream.plan->shapes, stream.axes);
  for (const Chain& chain : stream.plan->chains) {
    stream.steps.push_back(chain.steps.front());
    stream.steps.back().timing = timings[stream.steps.size() - 1];
  }
  return stream;
}

using Carried = std::map<Id, std::shared_ptr<const void>>;

// One chunk's way through the steps. `frames` and `carried` start as the stream's, and end as its
// successor's.
class Advance {
 public:
  Advance(const StreamPlan& stream, std::vector<History>& frames, Carried& carried)
      : stream_(stream),
        plan_(*stream.plan),
        frames_(frames),
        carried_(carried),
        kept_(frames.size(), INT64_MAX) {
    for (const Id id : plan_.graph->outputs) delivered_.push_back(frames[id].end());
  }

  // Returns the new frames of each output. `totals` has the shapes of the whole signal's values,
  // once it has ended.
  std::vector<Array> run(const Values* totals) {
    for (const Step& step : stream_.steps) make(step, totals);
    std::vector<Array> results;
    for (const Id id : plan_.graph->outputs) {
      const Array made = between(id, {delivered_[results.size()], frames_[id].end()});
      results.push_back(dense_copy(made, made.dtype()));
    }
    for (size_t id = 0; id < frames_.size(); ++id) {
      if (frames_[id].end() > frames_[id].first())
        frames_[id] = frames_[id].from(std::min(kept_[id], frames_[id].end()));
    }
    return results;
  }

 private:
  Array between(Id id, Frames frames) const {
    const int64_t first = frames_[id].first();
    return frames_[id].frames("stream").slice(stream_.axes[id], frames.begin - first,
                                              frames.end - first);
  }

  // How many frames all of the inputs have, of those that it slides over or of the others.
  int64_t frames_in(const Step& step, bool sliding) const {
    int64_t least = INT64_MAX;
    for (int input = 0; input < std::ssize(step.node->inputs); ++input) {
      if (step.timing->input_axes[input] == kNoAxis ||
          step.timing->slides_over(*step.node, input) != sliding)
        continue;
      least = std::min(least, frames_[step.node->inputs[input]].end());
    }
    return least;
  }

  void make(const Step& step, const Values* totals) {
    const Node& node = *step.node;
    const Operation& operation = *node.operation;
    const Timing& timing = step.timing.value();
    const int64_t seen = frames_in(step, true);
    Frames made{frames_[node.outputs[0]].end(), frames_in(step, false)};
    if (timing.slides) made.end = std::min(made.end, operation.frames_ready(seen));
    if (totals != nullptr) made.end = (*totals)[node.outputs[0]]->shape()[timing.axis];
    made.end = std::max(made.end, made.begin);

    const auto kept = carried_.find(node.outputs[0]);
    Carry carry(kept != carried_.end() ? kept->second : nullptr);
    Stretch stretch;
    if (timing.slides)
      stretch = {std::max<int64_t>(operation.first_needed(seen, made.begin), 0), made.begin,
                 made.count(), &carry};
    std::forward_list<Array> slices;
    std::vector<const Array*> inputs = operands_of(node, plan_.known);
    for (int input = 0; input < std::ssize(inputs); ++input) {
      if (timing.input_axes[input] == kNoAxis) continue;
      const Id id = node.inputs[input];
      const bool slides = timing.slides_over(node, input);
      if (!made.empty()) {
        inputs[input] =
            &slices.emplace_front(between(id, slides ? Frames{stretch.first_input, seen} : made));
      }
      kept_[id] = std::min(kept_[id], slides ? operation.first_needed(seen, made.end) : made.end);
    }

    std::vector<Array> rooms;
    for (const Id id : node.outputs) {
      const Spec spec = with_length(spec_of(*plan_.shapes[id]), timing.axis, made.count());
      rooms.push_back(
          frames_[id].extend(spec.shape, spec.dtype, timing.axis, step.order, plan_.device));
    }
    if (made.empty()) return;
    const std::vector<Array> results =
        run_step(step, inputs, rooms[0].shape(), stretch, plan_.device, rooms.data());
    for (size_t index = 1; index < results.size(); ++index)
      convert_into(results[index], rooms[index]);
    if (carry.after != carry.before) carried_[node.outputs[0]] = std::move(carry.after);
    check_interrupt();
  }

  const StreamPlan& stream_;
  const Plan& plan_;
  std::vector<History>& frames_;
  Carried& carried_;
  std::vector<int64_t> delivered_;  // of each output, before this chunk
  std::vector<int64_t> kept_;       // the first frame of each value that a later chunk may need
};

}  // namespace
}  // namespace graph

ProgramStream Program::stream(int axis) const {
  if (compiled_->examples.size() != 1) {
    fail<ValueError>("stream", "the function must take one array, but takes ",
                     compiled_->examples.size());
  }
  const Spec& example = compiled_->examples[0];
  axis = normalize_axis("stream", axis, example.shape.size());
  const auto shapes_at = [&](int64_t length) {
    const Spec input = graph::with_length(example, axis, length);
    return compiled_->shapes_for({&input, 1});
  };
  const graph::Values shapes = shapes_at(graph::kLongSignal);
  std::vector<int> axes = graph::input_axes(compiled_->graph, axis);
  graph::follow_time(compiled_->graph, shapes, axes);
  for (const int64_t length :
       {graph::kLongSignal - 1, graph::kLongSignal + 1, 2 * graph::kLongSignal}) {
    try {
      graph::check_against(compiled_->graph, shapes, shapes_at(length), axes);
    } catch (const graph::Mismatch&) {  // NOLINT(bugprone-empty-catch)
      // One call would refuse a signal of this length too.
    }
  }
  return {compiled_, axis};
}

std::vector<Array> ProgramStream::operator()(const Array& chunk, const Placement& placement) {
  if (chunk.rank() != compiled_->examples[0].shape.size()) {
    fail<ValueError>("stream", "chunk has the shape ", chunk.shape(), ", but the stream takes ",
                     compiled_->examples[0].shape.size(), " axes");
  }
  // Chunks without frames fix neither the batch nor the dtype.
  ProgramStream next = *this;
  if (std::ranges::all_of(frames_, [](const History& each) { return each.end() == 0; })) {
    next.plan_ = std::make_shared<graph::StreamPlan>(
        graph::plan_stream(*compiled_, chunk, axis_, placement));
    next.frames_.assign(next.plan_->axes.size(), {});
  }
  const graph::Plan& plan = *next.plan_->plan;
  const CallRecord record("compile", plan.device);
  History& input = next.frames_[plan.graph->inputs[0]];
  graph::Advance advance(*next.plan_, next.frames_, next.carried_);
  input = input.followed_by("stream", chunk, axis_, chunk.dtype(), {.device = plan.device});
  std::vector<Array> results = graph::deliver(advance.run(nullptr), chunk.device(), placement);
  *this = std::move(next);
  return results;
}

std::vector<Array> ProgramStream::flush(const Placement& placement) {
  if (!plan_) fail<ValueError>("stream", "the stream has had no chunk to flush");
  const graph::Plan& plan = *plan_->plan;
  const Spec whole = graph::with_length(plan_->input, axis_, frames_[plan.graph->inputs[0]].end());
  std::optional<graph::Values> totals;
  try {
    totals = compiled_->shapes_for({&whole, 1});
  } catch (const ValueError&) {  // NOLINT(bugprone-empty-catch)
    // A signal that one call would refuse as too short has no frames beyond those already made.
  }
  std::vector<History> frames = frames_;
  graph::Carried carried = carried_;
  const CallRecord record("compile", plan.device);
  std::vector<Array> results =
      graph::deliver(graph::Advance(*plan_, frames, carried).run(totals ? &*totals : nullptr),
                     plan.device, placement);
  reset();
  return results;
}

}  // namespace planish
