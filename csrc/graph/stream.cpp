// A program's stream keeps the recent frames of each value that changes with time. A chunk goes
// through the steps in order, and each makes as many frames as its inputs now determine.
#include "graph/stream.h"

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/memory.h"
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

// One chunk's way through the steps, on a copy of the stream's tracks.
class Advance {
 public:
  Advance(const StreamPlan& stream, std::span<const Track> earlier)
      : stream_(stream),
        plan_(*stream.plan),
        earlier_(earlier),
        tracks_(earlier.size()),
        kept_(earlier.size()) {
    for (const Track& track : earlier) {
      tracks_.add(track);
      kept_.add(INT64_MAX);
    }
  }

  void take(const Array& chunk) {
    const Id id = plan_.graph->inputs[0];
    History& input = tracks_[id].frames;
    input = input.followed_by("stream", chunk, stream_.axes[id], chunk.dtype(),
                              {.device = plan_.device});
  }

  // Returns the new frames of each output. `totals` has the shapes of the whole signal's values,
  // once it has ended.
  std::vector<Array> run(const Values* totals, Device home, const Placement& placement) {
    for (const Step& step : stream_.steps) make(step, totals);
    std::vector<Array> results;
    results.reserve(plan_.graph->outputs.size());
    for (const Id id : plan_.graph->outputs) {
      const Array made = between(id, {earlier_[id].frames.end(), frames_of(id).end()});
      const bool goes_to_out = results.empty() && placement.out != nullptr;
      results.push_back(goes_to_out ? made : dense_copy(made, made.dtype()));
    }
    for (size_t id = 0; id < tracks_.size(); ++id) {
      History& frames = tracks_[id].frames;
      if (frames.end() > frames.first()) frames = frames.from(std::min(kept_[id], frames.end()));
    }
    return deliver(std::move(results), home, placement);
  }

  void move_tracks_to(std::span<Track> tracks) { std::ranges::move(tracks_, tracks.begin()); }

 private:
  const History& frames_of(Id id) const { return tracks_[id].frames; }

  Array between(Id id, Frames frames) const {
    const int64_t first = frames_of(id).first();
    return frames_of(id).frames("stream").slice(stream_.axes[id], frames.begin - first,
                                                frames.end - first);
  }

  // How many frames all of the inputs have, of those that it slides over or of the others.
  int64_t frames_in(const Step& step, bool sliding) const {
    int64_t least = INT64_MAX;
    for (int input = 0; input < std::ssize(step.node->inputs); ++input) {
      if (step.timing->input_axes[input] == kNoAxis ||
          step.timing->slides_over(*step.node, input) != sliding)
        continue;
      least = std::min(least, frames_of(step.node->inputs[input]).end());
    }
    return least;
  }

  void make(const Step& step, const Values* totals) {
    const Node& node = *step.node;
    const Operation& operation = *node.operation;
    const Timing& timing = step.timing.value();
    const int64_t seen = frames_in(step, true);
    Frames made{frames_of(node.outputs[0]).end(), frames_in(step, false)};
    if (timing.slides) made.end = std::min(made.end, operation.frames_ready(seen));
    if (totals != nullptr) made.end = (*totals)[node.outputs[0]]->shape()[timing.axis];
    made.end = std::max(made.end, made.begin);

    std::shared_ptr<const void>& carried = tracks_[node.outputs[0]].carried;
    Carry carry(carried);
    Stretch stretch;
    if (timing.slides)
      stretch = {std::max<int64_t>(operation.first_needed(seen, made.begin), 0), made.begin,
                 made.count(), &carry};
    ScratchList<Array> slices(node.inputs.size());
    ScratchList<const Array*> inputs(node.inputs.size());
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      const Id id = node.inputs[input];
      if (timing.input_axes[input] == kNoAxis) {
        inputs.add(id == kAbsent ? nullptr : plan_.known[id].get());
        continue;
      }
      const bool slides = timing.slides_over(node, input);
      if (!made.empty())
        inputs.add(&slices.add(between(id, slides ? Frames{stretch.first_input, seen} : made)));
      kept_[id] = std::min(kept_[id], slides ? operation.first_needed(seen, made.end) : made.end);
    }

    ScratchList<Array> rooms(node.outputs.size());
    for (const Id id : node.outputs) {
      const Spec spec = with_length(spec_of(*plan_.shapes[id]), timing.axis, made.count());
      rooms.add(
          tracks_[id].frames.extend(spec.shape, spec.dtype, timing.axis, step.order, plan_.device));
    }
    if (made.empty()) return;
    run_step_into(step, inputs, stretch, plan_.device, rooms);
    carried = std::move(carry.after);
    check_interrupt();
  }

  const StreamPlan& stream_;
  const Plan& plan_;
  std::span<const Track> earlier_;
  ScratchList<Track> tracks_;
  ScratchList<int64_t> kept_;  // the first frame of each value that a later chunk may need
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
  std::shared_ptr<const graph::StreamPlan> plan = plan_;
  std::vector<graph::Track> new_tracks;
  const bool begins =
      std::ranges::all_of(tracks_, [](const graph::Track& each) { return each.frames.end() == 0; });
  if (begins) {
    plan = std::make_shared<graph::StreamPlan>(
        graph::plan_stream(*compiled_, chunk, axis_, placement));
    new_tracks.resize(plan->axes.size());
  }
  const CallRecord record("compile", plan->plan->device);
  graph::Advance advance(*plan, begins ? new_tracks : tracks_);
  advance.take(chunk);
  std::vector<Array> results = advance.run(nullptr, chunk.device(), placement);

  if (begins) tracks_ = std::move(new_tracks);
  advance.move_tracks_to(tracks_);
  plan_ = std::move(plan);
  return results;
}

std::vector<Array> ProgramStream::flush(const Placement& placement) {
  if (!plan_) fail<ValueError>("stream", "the stream has had no chunk to flush");
  const graph::Plan& plan = *plan_->plan;
  const Spec whole =
      graph::with_length(plan_->input, axis_, tracks_[plan.graph->inputs[0]].frames.end());
  std::optional<graph::Values> totals;
  try {
    totals = compiled_->shapes_for({&whole, 1});
  } catch (const ValueError&) {  // NOLINT(bugprone-empty-catch)
    // A signal that one call would refuse as too short has no frames beyond those already made.
  }
  const CallRecord record("compile", plan.device);
  std::vector<Array> results =
      graph::Advance(*plan_, tracks_).run(totals ? &*totals : nullptr, plan.device, placement);
  reset();
  return results;
}

}  // namespace planish
