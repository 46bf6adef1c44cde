// Packs weights and launches the convolution shaders.
#include "gpu/conv/conv.h"

#include "core/arithmetic.h"
#include "core/trace.h"
#include "gpu/context.h"
#include "gpu/conv/plan.h"
#include "gpu/fft/launch.h"
#include "gpu/stream_scope.h"

namespace planish::gpu::conv {
namespace {

using planish::conv::Filter;
using planish::conv::Signal;

ConvSignal describe(const Signal& signal) {
  return {signal.array->offset(), signal.batch_stride, signal.channel_stride, signal.frame_stride};
}

int64_t offset_of(const std::optional<Array>& array) { return array ? array->offset() : 0; }

ConvActivation describe(const planish::conv::FusedActivation& activation) {
  return {offset_of(activation.channel_alphas), offset_of(activation.channel_gains),
          static_cast<float>(activation.alpha), static_cast<float>(activation.gain)};
}

const Signal& operand_of(const planish::conv::Pointwise& step) { return step.operand.value(); }

ConvFactors describe_factors(const Job& job) {
  if (job.before.empty()) return {};
  const auto offset = [&](int step) { return operand_of(job.before[step]).array->offset(); };
  return {offset(0), offset(1), offset(2), operand_of(job.before[0]).batch_stride};
}

ConvArguments describe(const Job& job, const Pass& pass) {
  const Filter& filter = job.filter;
  const planish::conv::WeightStrides strides = filter.weight_strides();
  return {.x = describe(job.x),
          .factors = describe_factors(job),
          .residual = job.residual ? describe(*job.residual) : ConvSignal{},
          .operand = job.after.empty() ? ConvSignal{} : describe(operand_of(job.after[0])),
          .y = describe(job.y),
          .weights = {filter.weight.offset() + pass.first_tap, strides.group, strides.output,
                      strides.input, pass.tap_step},
          .bias_offset = offset_of(filter.bias),
          .pre = describe(filter.pre),
          .post = describe(filter.post),
          .items = job.y.batch,
          .x_frames = job.x.frames,
          .y_frames = job.y.frames,
          .frames = pass.frames,
          .input_start = pass.input_start,
          .output_start = pass.output_start,
          .groups = static_cast<uint32_t>(filter.shape.groups),
          .inputs = static_cast<uint32_t>(filter.shape.inputs),
          .outputs = static_cast<uint32_t>(filter.shape.outputs),
          .taps = static_cast<uint32_t>(pass.taps),
          .dilation = static_cast<uint32_t>(pass.dilation)};
}

// Calls dispatch(groups) for each piece of a grid, with `arguments` set to where it starts.
template <class Dispatch>
void cover_grid(Grid all, Grid most, ConvArguments& arguments, const Dispatch& dispatch) {
  const auto piece = [](int64_t left, int64_t limit) {
    return static_cast<uint32_t>(std::min(left, limit));
  };
  for (int64_t item = 0; item < all.items; item += most.items) {
    for (int64_t column = 0; column < all.columns; column += most.columns) {
      for (int64_t frame = 0; frame < all.frames; frame += most.frames) {
        arguments.first_item_block = item;
        arguments.first_column_block = static_cast<uint32_t>(column);
        arguments.first_frame_block = frame;
        dispatch(Size3{piece(all.frames - frame, most.frames),
                       piece(all.columns - column, most.columns),
                       piece(all.items - item, most.items)});
      }
    }
  }
}

// Room for the lower halves of spectra, along a new last axis. `empty` makes an array of a shape.
template <class Empty>
Array spectra_from(const Empty& empty, Dims shape, uint32_t length) {
  shape.push_back(spectrum_pitch(length));
  return empty(shape, DType::complex64).slice(shape.size() - 1, 0, length / 2 + 1);
}

Array empty_spectra(Context& context, const Dims& shape, uint32_t length) {
  return spectra_from([&](const Dims& all, DType dtype) { return context.empty(all, dtype); },
                      shape, length);
}

fft::Job transform(const Array& input, const Array& output, uint32_t length, double scale = 1) {
  const bool inverse = input.dtype() == DType::complex64;
  const fourier::Kind kind = inverse ? fourier::Kind::to_real : fourier::Kind::from_real;
  return {.problem = {kind, inverse, length, input.rank() - 1, scale, {&input}, {&output}},
          .is_step = true};
}

Dims shape_of_spectra(const Job& job, const Pass& pass, const ConvBlocks& blocks) {
  const planish::conv::Shape& shape = job.filter.shape;
  return {shape.groups, shape.outputs, pass.phases, shape.inputs, blocks.segments};
}

// Calls launch() with the transforms that make the weights' spectra, scaled for the inverse one.
template <class Launch>
void transform_weights(const Job& job, const Pass& pass, const ConvBlocks& blocks,
                       const Array& spectra, const Launch& launch) {
  const planish::conv::Shape& shape = job.filter.shape;
  const ConvWeights place = describe(job, pass).weights;
  const int64_t each = ceil_div(pass.taps, blocks.segments);
  const auto transform_segments = [&](int64_t begin, int64_t end, int64_t taps) {
    const Array weights = job.filter.weight.with_layout(
        {{shape.groups, shape.outputs, pass.phases, shape.inputs, end - begin, taps},
         {place.group, place.output, 1, place.input, each * place.tap, place.tap},
         place.offset + begin * each * place.tap});
    launch(transform(weights, spectra.slice(4, begin, end), blocks.length, 1.0 / blocks.length));
  };
  transform_segments(0, pass.taps / each, each);
  if (pass.taps % each != 0)
    transform_segments(pass.taps / each, blocks.segments, pass.taps % each);
}

Array pack(Context& context, const Job& job, const Pass& pass, const Plan& plan) {
  if (plan.form == kSpectrumForm) {
    Array spectra =
        empty_spectra(context, shape_of_spectra(job, pass, plan.blocks), plan.blocks.length);
    transform_weights(job, pass, plan.blocks, spectra, fft::launch);
    return spectra;
  }
  struct Packing {
    KernelSpec spec;
  };
  const auto planned = plan_to_fit(
      context, [&](uint32_t max_threads) { return Packing{packing_spec(job, pass, max_threads)}; });
  const Size3 threads{planned.plan.spec.threads};
  const Array& weight = job.filter.weight;
  ConvArguments arguments = describe(job, pass);

  Array packed = context.empty({plan.packed_values}, weight.dtype());
  arguments.frames = plan.packed_values;
  arguments.form = plan.form;
  arguments.group = plan.group;
  const Grid all{ceil_div(plan.packed_values, threads.x), 1, 1};
  const Grid most{context.profile().elements.values_in_dispatch / threads.x, 1, 1};
  cover_grid(all, most, arguments, [&](Size3 groups) {
    context.dispatch(*planned.kernel, {groups, threads},
                     {buffer_of(weight), buffer_of(packed), bytes_of(arguments)});
  });
  return packed;
}

// The numbering of columns follows the result's layout, so each has its own packing.
Array weights_for(Context& context, const Job& job, const Pass& pass, const Plan& plan) {
  const int numbering = pass.phases > 1 && is_channels_last(job, job.y) ? 1 : 0;
  const int form = plan.form == kSpectrumForm
                       ? static_cast<int>(plan.blocks.length + plan.blocks.segments)
                       : 2 * plan.form + numbering;
  return job.filter.packed.get(pass.index, form, [&] {
    std::optional<StreamScope::Pause> for_later_calls;
    if (job.filter.is_reused) for_later_calls.emplace();
    return pack(context, job, pass, plan);
  });
}

// Adds the pipelines of a plan's other steps, for any number of rows.
void add_steps(Context& context, const Job& job, const Pass& pass, const Plan& plan,
               std::vector<KernelSpec>& specs) {
  if (plan.form != kSpectrumForm)
    return specs.push_back(packing_spec(job, pass, kMaxThreadsPerGroup));
  const auto add = [&](const auto& more) { specs.insert(specs.end(), more.begin(), more.end()); };
  const auto add_passes = [&](const fft::Job& step) { add(fft::specs_of(context, step)); };
  const auto outline = [](const Dims& shape, DType dtype) {
    return Array({.device = Device::placeholder}, dtype, Layout::dense(shape));
  };
  const uint32_t length = plan.blocks.length;
  transform_weights(job, pass, plan.blocks,
                    spectra_from(outline, shape_of_spectra(job, pass, plan.blocks), length),
                    add_passes);
  if (!plan.has_large_blocks) return;

  add(block_specs(job, pass));
  for (const int64_t rows : {int64_t{1}, rows_in_dispatch(context.profile(), job, pass, length)}) {
    const Dims read{rows * job.filter.shape.inputs};
    const Dims made{rows * job.filter.shape.outputs * pass.phases};
    add_passes(transform(outline({read[0], length}, DType::float32),
                         spectra_from(outline, read, length), length));
    add_passes(transform(spectra_from(outline, made, length),
                         outline({made[0], length}, DType::float32), length));
  }
}

// For a layer, a part that gets only the bias keeps its phases even where the result is too short
// for them, since they are compiled in. Its kernel skips what lies beyond the result.
Pass pass_of(const Job& job, int part) {
  constexpr int64_t kMostIdlePhases = 4096;
  Pass pass = job.pass(part);
  const int64_t phases = job.filter.parts[part].phases;
  if (job.filter.is_reused && phases <= kMostIdlePhases) pass.phases = phases;
  return pass;
}

// Builds all of a layer's pipelines together, so that no later length or batch waits for one.
void build_layer(Context& context, const Job& job) {
  std::vector<KernelSpec> specs;
  for (int part = 0; part < std::ssize(job.filter.parts); ++part) {
    const Pass pass = pass_of(job, part);
    if (pass.phases <= 0) continue;
    for (const Plan& plan : plans_of_layer(context.profile(), job, pass, kMaxThreadsPerGroup)) {
      specs.push_back(plan.spec);
      add_steps(context, job, pass, plan, specs);
    }
  }
  context.kernels(specs);
}

// What every shader that writes the result is given, as Operands in metal/conv/operands.h.
class Bindings {
 public:
  // `weights` also stands for each array that is absent.
  Bindings(const Job& job, const Array& weights, const ConvArguments& arguments) {
    const Filter& filter = job.filter;
    const auto bind = [&](const std::optional<Array>& array) {
      return buffer_of(array ? *array : weights);
    };
    const auto bind_step = [&](std::span<const planish::conv::Pointwise> steps, size_t index) {
      return buffer_of(index < steps.size() ? *operand_of(steps[index]).array : weights);
    };
    all_ = {buffer_of(*job.x.array),
            buffer_of(weights),
            bind(filter.bias),
            buffer_of(job.residual ? *job.residual->array : weights),
            buffer_of(*job.y.array),
            bind(filter.pre.channel_alphas),
            bind(filter.post.channel_alphas),
            bytes_of(arguments),
            bind_step(job.after, 0),
            bind_step(job.before, 0),
            bind_step(job.before, 1),
            bind_step(job.before, 2)};
  }

  // These, and then a shader's own.
  std::span<const Argument> with(std::initializer_list<Argument> own) {
    std::ranges::copy(own, all_.begin() + kShared);
    return std::span(all_).first(kShared + own.size());
  }

 private:
  static constexpr size_t kShared = 12;

  std::array<Argument, kShared + 4> all_;
};

// What the last step of large blocks reads.
struct BlockResults {
  Array sums;
  Array notes;
  Array limits;
};

BlockResults correlate_blocks(Context& context, const Job& job, const Pass& pass,
                              const ConvBlocks& blocks, const Array& weights) {
  const auto steps = context.kernels(block_specs(job, pass));
  const auto launch = [&](int step, int64_t groups, uint32_t threadgroup_bytes,
                          std::span<const Argument> arguments) {
    context.dispatch(*steps[step],
                     {{static_cast<uint32_t>(groups)}, {kBlockThreads}, threadgroup_bytes},
                     arguments);
  };
  const ConvArguments arguments = describe(job, pass);
  const uint32_t length = blocks.length;
  const int64_t read = blocks.rows * job.filter.shape.inputs;
  const int64_t made = blocks.rows * job.filter.shape.outputs * pass.phases;

  const Array values = context.empty({std::max(read, made), length}, DType::float32);
  const Array notes = context.empty({read, length / kBlockTile}, DType::uint32);
  const Array counts = context.empty({read, sections_of(length), kExponents}, DType::uint32);
  const Array limits = context.empty({read}, DType::uint32);
  launch(0, read * sections_of(length), kOutlierBytes,
         Bindings(job, values, arguments)
             .with({buffer_of(notes), buffer_of(counts), bytes_of(blocks)}));
  launch(1, read, 0,
         std::array{buffer_of(values), buffer_of(notes), buffer_of(counts), buffer_of(limits),
                    bytes_of(blocks)});

  const Array spectra = empty_spectra(context, {read}, length);
  const Array sums = empty_spectra(context, {made}, length);
  fft::launch(transform(values.slice(0, 0, read), spectra, length));
  const int64_t columns = made / blocks.rows;
  const int64_t simdgroups =
      blocks.rows * ceil_div(columns, kSummedColumns) * ceil_div(length / 2 + 1, kSummedBins);
  launch(2, ceil_div(simdgroups, kBlockThreads / kSimdWidth), 0,
         std::array{buffer_of(spectra), buffer_of(weights), buffer_of(sums), bytes_of(arguments),
                    bytes_of(blocks)});
  fft::launch(transform(sums, values.slice(0, 0, made), length));
  return {values, notes, limits};
}

void run_pass(Context& context, const Job& job, const Pass& pass) {
  const auto planned = plan_to_fit(context, [&](uint32_t max_threads) {
    return choose_plan(context.profile(), job, pass, max_threads);
  });
  const Plan& plan = planned.plan;
  trace_algorithm(plan.algorithm);

  const Filter& filter = job.filter;
  const Array packed = weights_for(context, job, pass, plan);
  ConvArguments arguments = describe(job, pass);
  arguments.group = plan.group;
  if (plan.has_large_blocks) {
    ConvBlocks blocks = plan.blocks;
    const int64_t columns = filter.shape.outputs * pass.phases;
    const int64_t rows = job.y.batch * filter.shape.groups * blocks.in_line;
    const int64_t together = rows_in_dispatch(context.profile(), job, pass, blocks.length);
    for (; blocks.first_row < rows; blocks.first_row += together) {
      blocks.rows = std::min(together, rows - blocks.first_row);
      const BlockResults made = correlate_blocks(context, job, pass, blocks, packed);
      const Size3 groups{
          static_cast<uint32_t>(blocks.rows * columns * ceil_div(blocks.hop, kBlockTile))};
      context.dispatch(*planned.kernel, {groups, {kBlockThreads}, plan.threadgroup_bytes},
                       Bindings(job, made.sums, arguments)
                           .with({buffer_of(filter.weight), bytes_of(blocks), buffer_of(made.notes),
                                  buffer_of(made.limits)}));
    }
    return;
  }

  const auto dispatch_with = [&](std::initializer_list<Argument> own) {
    Bindings bindings(job, packed, arguments);
    const Grid all{plan.frame_blocks, plan.column_blocks, plan.item_blocks};
    cover_grid(all, blocks_in_dispatch(context.profile(), plan), arguments, [&](Size3 groups) {
      context.dispatch(*planned.kernel, {groups, {plan.threads}, plan.threadgroup_bytes},
                       bindings.with(own));
    });
  };
  if (plan.form == kSpectrumForm) {
    dispatch_with({buffer_of(filter.weight), bytes_of(plan.blocks),
                   buffer_of(fft::twiddles_on(context, BlockPlan::shape()))});
  } else if (plan.form == kToomCookForm) {
    // For the direct sums of uneven tiles.
    const int64_t steps = ceil_div(filter.shape.inputs, kTileDepth) * pass.taps;
    const Plan direct{.form = kTileForm, .packed_values = values_in_tiles(job, pass, steps)};
    dispatch_with({buffer_of(weights_for(context, job, pass, direct))});
  } else {
    dispatch_with({});
  }
}

}  // namespace

void run(const Job& job) {
  Context& context = Context::of(job.y.array->device());
  if (job.filter.is_reused) {
    constexpr int kWholeLayer = -1;  // in place of a part, to be made only once
    job.filter.packed.get(kWholeLayer, 0, [&] {
      build_layer(context, job);
      return job.filter.weight;
    });
  }
  for (int part = 0; part < std::ssize(job.filter.parts); ++part) {
    const Pass pass = pass_of(job, part);
    if (pass.frames > 0) run_pass(context, job, pass);
  }
}

}  // namespace planish::gpu::conv
