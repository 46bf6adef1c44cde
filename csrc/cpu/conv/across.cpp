// Two methods for layers too thin to fill a vector with outputs. Their vectors run across separate
// convolutions instead: the groups of a depthwise layer, or the items of a batch.
#include "core/parallel.h"
#include "cpu/conv/packing.h"
#include "cpu/conv/plan.h"
#include "cpu/conv/window.h"

namespace planish::cpu::conv {
namespace {

// A channels-last signal is read in long rows; a channels-first one a few lines at a time.
constexpr int64_t kWideBlockChannels = 512;
constexpr int64_t kNarrowBlockChannels = 64;

// A block's input takes an eighth of the second-level cache, in float.
int64_t block_values(const CpuProfile& profile) { return profile.l2_bytes / 32; }

// The most items that fill the sliding kernel's registers.
constexpr int64_t kMostBlockItems = 128;

}  // namespace

template <class T>
void run_depthwise(const Work& work) {
  const Job& job = work.job;
  const Pass& pass = work.pass;
  const Plan& plan = work.plan;
  const Stages<T> stages(job);
  const int64_t all_channels = job.x.channels;
  const Array packed = packed_depthwise<T>(job.filter);
  const T* weights = packed.data<T>() + pass.first_tap * all_channels;
  const int64_t block_channels = even_cut(
      all_channels, job.x.has_channels_fastest() ? kWideBlockChannels : kNarrowBlockChannels,
      stages.kernels().registers.lanes);
  const int64_t pitch = spread_pitch<T>(block_channels);
  const int64_t most_rows = std::max(block_values(work.profile) / pitch, 4 * pass.taps);
  const int64_t block_frames = even_cut(pass.frames, most_rows / pass.stride / pass.phases, 16);
  const int64_t channel_blocks = ceil_div(all_channels, block_channels);
  const int64_t frame_blocks = ceil_div(pass.frames, block_frames);
  const int64_t tasks = job.y.batch * frame_blocks * channel_blocks;

  parallel_for(tasks, plan.nanoseconds / tasks, [&](int64_t begin, int64_t end) {
    const Buffer<T> input(Window(pass, nullptr, block_frames, 1).frames() * pitch);
    const Buffer<T> sums(block_frames * pass.phases * pitch);
    for (int64_t task = begin; task < end; ++task) {
      int64_t item = task;
      const int64_t channel = take_axis(item, channel_blocks) * block_channels;
      const int64_t frame = take_axis(item, frame_blocks) * block_frames;
      const int64_t frames = std::min(block_frames, pass.frames - frame);
      const int64_t channels = std::min(block_channels, all_channels - channel);

      const Window window(pass, nullptr, frames, 1);
      window.load(stages, {item, channel, pass.input_start + frame * pass.stride}, channels, pitch,
                  input.data());
      const Place place{item, channel, pass.output_start + frame * pass.output_step};
      Block<T> result{sums.data(), channels, frames * pass.phases, 1, pitch};
      if (pass.phases == pass.output_step) {
        result = stages.result_in_place(place, channels, result.frames, true).value_or(result);
      }
      for (int64_t phase = 0; phase < pass.phases; ++phase) {
        stages.kernels().depthwise({.input = input.data(),
                                    .frames = frames,
                                    .frame_stride = pass.stride * pitch,
                                    .taps = pass.taps,
                                    .tap_stride = window.tap_distance * pitch,
                                    .weights = weights + phase * all_channels + channel,
                                    .weight_pitch = pass.tap_step * all_channels,
                                    .channels = channels,
                                    .bias = stages.bias(channel),
                                    .out = result.data + phase * result.frame_stride,
                                    .out_pitch = pass.phases * result.frame_stride});
      }
      stages.store_phases(place, pass, result);
    }
  });
}

// A task takes all frames of some items. Its scratch is [channel][frame][item], which the sliding
// kernel sees as a line for each channel.
template <class T>
void run_across_items(const Work& work) {
  const Job& job = work.job;
  const Pass& pass = work.pass;
  const Plan& plan = work.plan;
  const Stages<T> stages(job);
  const Shape& shape = job.filter.shape;
  const planish::conv::WeightStrides strides = job.filter.weight_strides();
  const Window window(pass, nullptr, pass.frames, 1);
  const int64_t results = pass.frames * pass.phases;
  const int64_t block_outputs = std::min(shape.outputs, kItemsOutputs);
  const int64_t item_values = shape.inputs * window.frames() + block_outputs * results;
  const int64_t block_items =
      even_cut(job.y.batch, std::min(block_values(work.profile) / item_values, kMostBlockItems),
               kLineChannels);
  const int64_t blocks = shape.groups * ceil_div(job.y.batch, block_items);
  const OutputShares shares(shape, plan, blocks, kItemsOutputs);
  // Where frames follow one another both in the input and in the sums, they make one line.
  const int64_t run = pass.stride == 1 && pass.phases == 1 ? pass.frames : 1;

  const int64_t tasks = blocks * shares.count;
  parallel_for(tasks, plan.nanoseconds / tasks, [&](int64_t begin, int64_t end) {
    const int64_t pitch = spread_pitch<T>(window.frames() * block_items);
    const Buffer<T> input(shape.inputs * pitch);
    const Buffer<T> sums(block_outputs * results * block_items);
    for (int64_t task = begin; task < end; ++task) {
      int64_t index = task;
      const auto [first, last] = shares.outputs_of(take_axis(index, shares.count));
      const int64_t group = take_axis(index, shape.groups);
      const int64_t item = index * block_items;
      const int64_t items = std::min(block_items, job.y.batch - item);
      for (int64_t channel = 0; channel < shape.inputs; ++channel) {
        window.load(stages, {item, group * shape.inputs + channel, pass.input_start, 1, true},
                    items, items, input.data() + channel * pitch);
      }

      for (int64_t output = first; output < last; output += block_outputs) {
        const int64_t channel = group * shape.outputs + output;
        const T* weights = job.filter.weight.data<T>() + pass.first_tap + strides.at(group, output);
        Slide<T> slide{.channel_pitch = pitch,
                       .tap_distance = window.tap_distance * items,
                       .frames = run * items,
                       .outputs = std::min(block_outputs, last - output),
                       .output_stride = strides.output,
                       .inputs = shape.inputs,
                       .input_stride = strides.input,
                       .taps = pass.taps,
                       .tap_stride = pass.tap_step,
                       .inputs_together = shape.inputs,
                       .bias = stages.bias(channel),
                       .out_pitch = results * items};
        for (int64_t frame = 0; frame < pass.frames; frame += run) {
          for (int64_t phase = 0; phase < pass.phases; ++phase) {
            slide.lines = input.data() + frame * pass.stride * items;
            slide.weights = weights + phase;
            slide.out = sums.data() + (frame * pass.phases + phase) * items;
            conv::slide(stages.kernels(), slide);
          }
        }
        for (int64_t made = 0; made < slide.outputs; ++made) {
          stages.store_phases({item, channel + made, pass.output_start, 1, true}, pass,
                              {sums.data() + made * slide.out_pitch, items, results, 1, items});
        }
      }
    }
  });
}

template void run_depthwise<float>(const Work&);
template void run_depthwise<double>(const Work&);
template void run_across_items<float>(const Work&);
template void run_across_items<double>(const Work&);

}  // namespace planish::cpu::conv
