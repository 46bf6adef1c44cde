#include "graph/plan.h"

#include <cmath>

#include "core/fail.h"
#include "ops/conv/layer.h"
#include "ops/view.h"

namespace planish::graph {
namespace {

// Fewer channels than this do not fill vectors, and their layers run along the frames.
constexpr int64_t kLeastChannelsLast = 8;

// A block's largest value should take no more than this, so that a few stay near the core. Layers
// fetch ahead, so smaller blocks save less than their edges cost.
constexpr double kBlockBytes = 512 << 10;

// Blocks make the frames at their edges twice, and are kept so long that this adds no more.
constexpr double kMostExtraWork = 0.012;
constexpr double kMostExtraWorkInStages = 0.035;

// A stage has a multiple of this many blocks, which shares evenly among the usual numbers of cores.
// With fewer, threads do better to share each layer.
constexpr int64_t kStageBlocks = 8;

// To start on a block, and read its weights again, takes a layer as long as this many frames.
constexpr double kStartFrames = 16;

// Dense layers multiply along the channels, so those stay fastest in memory from layer to layer.
// What keeps the shape and dtype of an input keeps its order too, as does a slice.
Dims order_for(const Node& node, const Values& shapes, const std::map<Id, Dims>& orders) {
  const Array& result = *shapes[node.outputs[0]];
  const auto* layer = as<conv::Convolution>(node);
  if (const auto* view = as<View>(node)) {
    const bool keeps_order = view->kind == View::Kind::slice && orders.contains(node.inputs[0]);
    return keeps_order ? orders.at(node.inputs[0]) : Dims{};
  }
  if (layer == nullptr) {
    for (const Id input : node.inputs) {
      const bool is_alike = orders.contains(input) && shapes[input]->shape() == result.shape() &&
                            shapes[input]->dtype() == result.dtype();
      if (is_alike) return orders.at(input);
    }
    return {};
  }
  const int channels = conv::channel_axis(result.rank(), layer->setup.layout);
  const int frames = conv::frame_axis(result.rank(), layer->setup.layout);
  if (result.shape()[channels] < kLeastChannelsLast) return {};
  return result.rank() == 3 ? Dims{0, frames, channels} : Dims{frames, channels};
}

// Time is the axis along which an operation slides. It passes to its neighbours, both ways.
void find_timings(std::vector<Step>& steps, const Values& shapes) {
  std::vector<int> axes(shapes.size(), kNoAxis);
  const auto settle = [&](Step& step, std::optional<Timing> timing) {
    if (!timing || step.node->operation->needs_carry()) return;
    for (const Id output : step.node->outputs) axes[output] = timing->axis;
    for (size_t input = 0; input < timing->input_axes.size(); ++input) {
      const int axis = timing->input_axes[input];
      if (axis != kNoAxis && axes[step.node->inputs[input]] == kNoAxis) {
        axes[step.node->inputs[input]] = axis;
      }
    }
    step.timing = std::move(timing);
  };
  for (Step& step : steps) {
    const Node& node = *step.node;
    const std::optional<Sliding> sliding = node.operation->sliding(operands_of(node, shapes));
    if (sliding && as<View>(node) == nullptr)
      settle(step, timing_along(node, shapes, sliding->result_axis));
    for (int input = 0; input < std::ssize(node.inputs) && !step.timing; ++input) {
      const Id id = node.inputs[input];
      if (id != kAbsent && axes[id] != kNoAxis)
        settle(step, timing_from(node, shapes, input, axes[id]));
    }
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const int axis = axes[step->node->outputs[0]];
    if (!step->timing && axis != kNoAxis) settle(*step, timing_along(*step->node, shapes, axis));
  }
}

int64_t length_of(const Step& step, const Values& shapes) {
  return shapes[step.node->outputs[0]]->shape()[step.timing.value().axis];
}

double work_of(const Chain& chain, const Values& shapes, const std::vector<Frames>& frames) {
  double nanoseconds = 0;
  for (const Step& step : chain.steps) {
    const Node& node = *step.node;
    const Timing& timing = step.timing.value();
    const Frames made = frames[node.outputs[0]];
    if (made.empty()) continue;
    double part = (made.count() + kStartFrames) / length_of(step, shapes);
    // A long filter's work follows what it reads.
    if (timing.slides) {
      const int64_t length = shapes[node.inputs[0]]->shape()[timing.input_axes[0]];
      const auto read = static_cast<double>(frames_read(*node.operation, made, length).count());
      part = std::max(part, read / length);
    }
    nanoseconds += step.workload.cpu_nanoseconds * part;
  }
  return nanoseconds;
}

// Into a multiple of `multiple` blocks, or one.
void cut_into_blocks(Chain& chain, const Values& shapes, const std::vector<Frames>& wanted,
                     double most_extra_work, int64_t multiple) {
  if (chain.steps.size() == 1) return;
  const std::vector<Frames> uncut = frames_of_block(chain, shapes, wanted, 0);
  double largest = 0;
  int64_t shortest = INT64_MAX;
  for (const Step& step : chain.steps) {
    const Array& result = *shapes[step.node->outputs[0]];
    const int64_t frames = uncut[step.node->outputs[0]].count();
    if (frames <= 0 || is_packed(result.dtype())) return;  // threads must not share a byte
    const double bytes = spec_of(result).size() * bits_of(result.dtype()) / 8;
    largest = std::max(largest, bytes * frames / length_of(step, shapes));
    shortest = std::min(shortest, frames);
  }
  const double allowed = (1 + most_extra_work) * work_of(chain, shapes, uncut);
  // With the half, the first try is the nearest multiple.
  const auto wanted_blocks = static_cast<int64_t>(std::ceil(largest / kBlockBytes)) + multiple / 2;
  for (int64_t blocks = std::min(wanted_blocks, shortest); blocks > 1; blocks = blocks * 3 / 4) {
    chain.blocks = std::max(blocks / multiple * multiple, int64_t{1});
    const std::vector<Frames> middle = frames_of_block(chain, shapes, wanted, chain.blocks / 2);
    if (work_of(chain, shapes, middle) * chain.blocks <= allowed) return;
  }
  chain.blocks = 1;
}

// The values that it makes, and does not see the last of.
void find_results(Chain& chain) {
  for (const Step& step : chain.steps) {
    for (const Id output : step.node->outputs)
      chain.results.push_back({output, step.timing.value().axis});
    for (const Id id : step.last_uses) {
      std::erase_if(chain.results, [id](const Chain::Result& result) { return result.id == id; });
    }
  }
}

// A stage begins where the frame rate changes.
std::vector<Chain> stages_of(const Chain& chain, const Values& shapes) {
  std::vector<Chain> stages;
  int64_t frames = 0;
  for (const Step& step : chain.steps) {
    const int64_t own = length_of(step, shapes);
    if (stages.empty() || 3 * std::min(own, frames) < 2 * std::max(own, frames))
      stages.emplace_back();
    stages.back().steps.push_back(step);
    frames = own;
  }
  for (Chain& stage : stages) find_results(stage);
  return stages;
}

void cut_chain(Chain& chain, const Values& shapes) {
  find_results(chain);
  std::vector<Frames> whole(shapes.size());
  for (const auto& [id, axis] : chain.results) whole[id] = {0, shapes[id]->shape()[axis]};
  cut_into_blocks(chain, shapes, whole, kMostExtraWork, 1);

  const std::vector<Frames> typical = frames_of_block(chain, shapes, whole, chain.blocks / 2);
  std::vector<Chain> stages = stages_of(chain, shapes);
  for (Chain& stage : stages)
    cut_into_blocks(stage, shapes, typical, kMostExtraWorkInStages, kStageBlocks);
  if (std::ranges::any_of(stages, [](const Chain& stage) { return stage.blocks > 1; })) {
    chain.stages = std::move(stages);
  }
}

// A step that is not local in time ends a chain, unless it can run before the whole of it.
std::vector<Chain> group_into_chains(std::vector<Step> steps, size_t values) {
  std::vector<Chain> chains;
  Chain open;
  std::vector<int> axes_in_chain(values, kNoAxis);
  const auto close = [&] {
    if (!open.steps.empty()) chains.push_back(std::exchange(open, {}));
    std::ranges::fill(axes_in_chain, kNoAxis);
  };
  for (Step& step : steps) {
    for (size_t input = 0; input < step.node->inputs.size(); ++input) {
      const Id id = step.node->inputs[input];
      if (id == kAbsent || axes_in_chain[id] == kNoAxis) continue;
      if (!step.timing || step.timing->input_axes[input] != axes_in_chain[id]) close();
    }
    if (!step.timing) {
      chains.push_back({{std::move(step)}});
      continue;
    }
    for (const Id output : step.node->outputs) axes_in_chain[output] = step.timing->axis;
    open.steps.push_back(std::move(step));
  }
  close();
  return chains;
}

// `first` is the number of its first step.
std::string blocks_of(const Chain& chain, size_t first) {
  std::string text;
  if (chain.blocks > 1) {
    text = concatenate("\nsteps ", first, " to ", first + chain.steps.size() - 1, " run in ",
                       chain.blocks, " blocks along time");
  }
  for (const Chain& stage : chain.stages) {
    text += blocks_of(stage, first);
    first += stage.steps.size();
  }
  return text;
}

std::string listed(std::span<const std::string_view> names) {
  std::string text;
  for (const std::string_view name : names) text += concatenate(text.empty() ? "" : ", ", name);
  return text;
}

}  // namespace

std::vector<Step> steps_of(const Graph& graph, Values& shapes) {
  shapes.resize(graph.constants.size());
  for (size_t id = 0; id < shapes.size(); ++id) {
    if (graph.constants[id]) shapes[id] = graph.constants[id];
  }
  std::vector<Step> steps;
  std::map<Id, Dims> orders;
  for (const Node& node : graph.nodes) {
    const Workload workload = infer_node(node, shapes);
    const bool is_output = std::ranges::count(graph.outputs, node.outputs[0]) > 0;
    const Dims order = is_output ? Dims{} : order_for(node, shapes, orders);
    if (!order.empty()) orders[node.outputs[0]] = order;
    steps.push_back({with_trim(node, shapes), workload, shapes[node.outputs[0]]->dtype(), order});
  }
  return steps;
}

std::vector<Chain> chains_of(const Graph& graph, std::vector<Step> steps, const Values& shapes,
                             bool may_cut) {
  if (may_cut) find_timings(steps, shapes);
  std::vector<Chain> chains = group_into_chains(std::move(steps), shapes.size());

  std::vector<bool> is_used_later(shapes.size());
  for (const Id output : graph.outputs) is_used_later[output] = true;
  for (auto chain = chains.rbegin(); chain != chains.rend(); ++chain) {
    for (auto step = chain->steps.rbegin(); step != chain->steps.rend(); ++step) {
      for (const Id input : step->node->inputs) {
        if (input == kAbsent || is_used_later[input]) continue;
        is_used_later[input] = true;
        step->last_uses.push_back(input);
      }
    }
    if (chain->steps.size() > 1) cut_chain(*chain, shapes);
  }
  return chains;
}

std::vector<Frames> frames_of_block(const Chain& chain, const Values& shapes,
                                    const std::vector<Frames>& wanted, int64_t block) {
  std::vector<Frames> frames(shapes.size());
  for (const auto& [id, axis] : chain.results) frames[id] = share_of(chain, wanted[id], block);
  for (auto step = chain.steps.rbegin(); step != chain.steps.rend(); ++step) {
    const Node& node = *step->node;
    const Timing& timing = step->timing.value();
    Frames made;
    for (const Id output : node.outputs) made = made.joined(frames[output]);
    for (const Id output : node.outputs) frames[output] = made;
    for (int input = 0; input < std::ssize(node.inputs) && !made.empty(); ++input) {
      if (timing.input_axes[input] == kNoAxis) continue;
      const Id id = node.inputs[input];
      const int64_t length = shapes[id]->shape()[timing.input_axes[input]];
      frames[id] = frames[id].joined(
          timing.slides_over(node, input) ? frames_read(*node.operation, made, length) : made);
    }
  }
  return frames;
}

std::string explain(const Plan& plan, std::span<const std::string> methods) {
  std::string text = concatenate(methods.size(), " steps on ", plan.device);
  size_t number = 0;
  for (const Chain& chain : plan.chains) {
    text += blocks_of(chain, number + 1);
    for (const Step& step : chain.steps) {
      const Node& node = *step.node;
      const Array& result = *plan.shapes[node.outputs[0]];
      const std::string& method = methods[number++];
      text += concatenate("\n", number, ". ", node.operation->name, " -> ", result.shape(), " ",
                          result.dtype(), method.empty() ? "" : " by ", method);
      if (!node.fused_before.empty()) text += "; fused before: " + listed(node.fused_before);
      if (!node.fused_after.empty()) text += "; fused after: " + listed(node.fused_after);
    }
  }
  return text;
}

}  // namespace planish::graph
