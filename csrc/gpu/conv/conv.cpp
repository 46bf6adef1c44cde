// Packs weights and launches the convolution shaders.
#include "gpu/conv/conv.h"

#include <complex>
#include <numbers>

#include "core/arithmetic.h"
#include "core/trace.h"
#include "gpu/context.h"
#include "gpu/conv/plan.h"

namespace planish::gpu::conv {
namespace {

using planish::conv::Filter;
using planish::conv::Signal;

// Keeps each dispatch within the limits of a grid, and its thread positions within 32 bits.
constexpr int64_t kMostFrameBlocks = 1 << 22;
constexpr int64_t kMostOtherBlocks = 65535;

// The table that transform() in conv/block_transform.h reads.
struct Roots {
  Array table;

  size_t bytes() const { return table.size() * sizeof(std::complex<float>); }
};

std::shared_ptr<const Roots> roots_on(Context& context) {
  Cache& cache = made_once([] { return new Cache("convolution roots", 1 << 20); });
  const Device device = context.device();
  return cache.get<Roots>(key_of(device), [&] {
    constexpr int radix = kSpectrumBins / kSpectrumThreads;
    std::vector<std::complex<float>> roots;
    for (const int length : {int{kSpectrumBins}, int{kSpectrumThreads}}) {
      for (int k = 0; k < radix; ++k) {
        for (int j = 0; j < length / radix; ++j) {
          roots.emplace_back(std::polar(1.0, -2 * std::numbers::pi * j * k / length));
        }
      }
    }
    return Roots{context.upload(Array::wrap(roots.data(), DType::complex64, {std::ssize(roots)}))};
  });
}

ConvSignal describe(const Signal& signal) {
  return {signal.array->offset(), signal.batch_stride, signal.channel_stride, signal.frame_stride};
}

int64_t offset_of(const std::optional<Array>& array) { return array ? array->offset() : 0; }

ConvArguments describe(const Job& job, const Pass& pass) {
  const Filter& filter = job.filter;
  const planish::conv::WeightStrides strides = filter.weight_strides();
  return {.x = describe(job.x),
          .residual = job.residual ? describe(*job.residual) : ConvSignal{},
          .y = describe(job.y),
          .weights = {filter.weight.offset() + pass.first_tap, strides.group, strides.output,
                      strides.input, pass.tap_step},
          .bias_offset = offset_of(filter.bias),
          .pre_alphas_offset = offset_of(filter.pre.channel_alphas),
          .post_alphas_offset = offset_of(filter.post.channel_alphas),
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
          .dilation = static_cast<uint32_t>(pass.dilation),
          .pre_alpha = static_cast<float>(filter.pre.alpha),
          .post_alpha = static_cast<float>(filter.post.alpha)};
}

// Calls dispatch(groups) for each piece of a grid, with `arguments` set to where it starts.
template <class Dispatch>
void cover_grid(int64_t frame_blocks, int64_t column_blocks, int64_t items, int64_t most_items,
                ConvArguments& arguments, const Dispatch& dispatch) {
  const auto piece = [](int64_t left, int64_t most) {
    return static_cast<uint32_t>(std::min(left, most));
  };
  for (int64_t item = 0; item < items; item += most_items) {
    for (int64_t column = 0; column < column_blocks; column += kMostOtherBlocks) {
      for (int64_t frame = 0; frame < frame_blocks; frame += kMostFrameBlocks) {
        arguments.first_item_block = item;
        arguments.first_column_block = static_cast<uint32_t>(column);
        arguments.first_frame_block = frame;
        dispatch(Size3{piece(frame_blocks - frame, kMostFrameBlocks),
                       piece(column_blocks - column, kMostOtherBlocks),
                       piece(items - item, most_items)});
      }
    }
  }
}

Array pack(Context& context, const Job& job, const Pass& pass, const Plan& plan) {
  struct Packing {
    KernelSpec spec;
  };
  const auto planned = plan_to_fit(context, [&](uint32_t max_threads) {
    return Packing{packing_spec(job, pass, plan.form, max_threads)};
  });
  const Size3 threads{planned.plan.spec.threads};
  const Array& weight = job.filter.weight;
  ConvArguments arguments = describe(job, pass);

  if (plan.form == kSpectrumForm) {
    Array spectra = context.empty({plan.packed_values}, DType::complex64);
    const Size3 groups{static_cast<uint32_t>(plan.packed_values / kSpectrumBins)};
    context.dispatch(*planned.kernel, {groups, threads, plan.threadgroup_bytes},
                     {buffer_of(weight), buffer_of(spectra), bytes_of(arguments),
                      buffer_of(roots_on(context)->table), bytes_of(plan.segments)});
    return spectra;
  }
  Array packed = context.empty({plan.packed_values}, weight.dtype());
  arguments.frames = plan.packed_values;
  cover_grid(ceil_div(plan.packed_values, threads.x), 1, 1, 1, arguments, [&](Size3 groups) {
    context.dispatch(*planned.kernel, {groups, threads},
                     {buffer_of(weight), buffer_of(packed), bytes_of(arguments)});
  });
  return packed;
}

// The sums of overlap-save for a grid of `blocks`, as spectra.
Array sum_spectra(Context& context, const Job& job, const Pass& pass, const Plan& plan,
                  Size3 blocks, const Argument& weights, const Argument& pre,
                  const ConvArguments& arguments) {
  const Size3 threads{kSpectrumThreads};
  const Size3 read{blocks.x + plan.segments.count - 1, static_cast<uint32_t>(job.x.channels),
                   blocks.z};
  const Array inputs = context.empty({read.z, read.y, read.x, kSpectrumBins}, DType::complex64);
  context.dispatch(*context.kernel(input_spectra_spec(job, pass)),
                   {read, threads, plan.threadgroup_bytes},
                   {buffer_of(*job.x.array), buffer_of(inputs), bytes_of(arguments),
                    buffer_of(roots_on(context)->table), bytes_of(plan.segments), pre});

  Array sums = context.empty({blocks.z, blocks.y, blocks.x, kSpectrumBins}, DType::complex64);
  blocks.x = ceil_div(blocks.x, kSummedBlocks) * kSpectrumBins / kSimdWidth;
  context.dispatch(
      *context.kernel(sum_spectra_spec(pass)), {blocks, threads},
      {buffer_of(inputs), weights, buffer_of(sums), bytes_of(arguments), bytes_of(plan.segments)});
  return sums;
}

void run_pass(Context& context, const Job& job, const Pass& pass) {
  const auto planned = plan_to_fit(
      context, [&](uint32_t max_threads) { return choose_plan(job, pass, max_threads); });
  const Plan& plan = planned.plan;
  trace_algorithm(plan.algorithm);

  // The numbering of columns follows the result's layout, so each has its own packing.
  const Filter& filter = job.filter;
  const int form = 2 * plan.form + (pass.phases > 1 && job.y.has_channels_fastest() ? 1 : 0);
  const Argument packed = buffer_of(
      filter.packed.get(pass.index, form, [&] { return pack(context, job, pass, plan); }));

  const auto or_packed = [&](const std::optional<Array>& array) {
    return array ? buffer_of(*array) : packed;
  };
  const Argument x = buffer_of(*job.x.array);
  const Argument bias = or_packed(filter.bias);
  const Argument residual = job.residual ? buffer_of(*job.residual->array) : packed;
  const Argument y = buffer_of(*job.y.array);
  const Argument pre = or_packed(filter.pre.channel_alphas);
  const Argument post = or_packed(filter.post.channel_alphas);

  ConvArguments arguments = describe(job, pass);
  const int64_t most_items = plan.summed_items > 0 ? plan.summed_items : kMostOtherBlocks;
  cover_grid(plan.frame_blocks, plan.column_blocks, plan.item_blocks, most_items, arguments,
             [&](Size3 groups) {
               const Geometry geometry{groups, {plan.spec.threads}, plan.threadgroup_bytes};
               if (plan.form != kSpectrumForm) {
                 return context.dispatch(
                     *planned.kernel, geometry,
                     {x, packed, bias, residual, y, pre, post, bytes_of(arguments)});
               }
               std::optional<Array> sums;
               if (plan.summed_items > 0)
                 sums = sum_spectra(context, job, pass, plan, groups, packed, pre, arguments);
               context.dispatch(*planned.kernel, geometry,
                                {x, or_packed(sums), bias, residual, y, pre, post,
                                 bytes_of(arguments), buffer_of(filter.weight),
                                 buffer_of(roots_on(context)->table), bytes_of(plan.segments)});
             });
}

}  // namespace

void run(const Job& job) {
  Context& context = Context::of(job.y.array->device());
  for (int part = 0; part < std::ssize(job.filter.parts); ++part) {
    const Pass pass = job.pass(part);
    if (pass.frames > 0) run_pass(context, job, pass);
  }
}

}  // namespace planish::gpu::conv
