// Two methods for so few frames that packing the weights would take longer than using them.
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "cpu/conv/plan.h"

namespace planish::cpu::conv {
namespace {

constexpr int64_t kDotStoredOutputs = 32;

}  // namespace

// An output's weights are contiguous, so each result is one dot product with a frame's window.
template <class T>
void run_dots(const Job& job, const Pass& pass, const Plan& plan) {
  const Stages<T> stages(job);
  const Shape& shape = job.filter.shape;
  const int64_t depth = shape.inputs * shape.taps;
  const int64_t pitch = spread_pitch<T>(round_up(depth, stages.kernels().registers.lanes));
  const int64_t rows = job.y.batch * pass.frames;
  // Each task gathers the windows, so there are no more tasks than the threads need.
  const OutputShares shares(shape, plan, shape.groups, 4);
  const int64_t tasks = shape.groups * shares.count;

  parallel_for(tasks, plan.nanoseconds / tasks, [&](int64_t begin, int64_t end) {
    const Buffer<T> windows(rows * pitch);
    const Buffer<T> sums(kDotStoredOutputs * rows);
    for (int64_t task = begin; task < end; ++task) {
      int64_t group = task;
      const auto [first, last] = shares.outputs_of(take_axis(group, shares.count));
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t start = pass.input_start + row % pass.frames * pass.stride;
        stages.load({row / pass.frames, group * shape.inputs, start, pass.dilation},
                    {windows.data() + row * pitch, shape.inputs, shape.taps, shape.taps, 1});
      }
      for (int64_t output = first; output < last; output += kDotStoredOutputs) {
        const int64_t channel = group * shape.outputs + output;
        const int64_t outputs = std::min(kDotStoredOutputs, last - output);
        stages.kernels().dot({.windows = windows.data(),
                              .frames = rows,
                              .window_pitch = pitch,
                              .weights = job.filter.weight.data<T>() + channel * depth,
                              .outputs = outputs,
                              .depth = depth,
                              .bias = stages.bias(channel),
                              .out = sums.data()});
        for (int64_t item = 0; item < job.y.batch; ++item) {
          stages.store({item, channel, 0},
                       {sums.data() + item * pass.frames, outputs, pass.frames, rows, 1});
        }
      }
    }
  });
}

namespace {

// `copies` has, for each frame of x, what it adds to each output channel through each tap.
template <class T>
void overlap_add(const Job& job, const T* copies, const T* bias, const Block<T>& sums) {
  const Shape& shape = job.filter.shape;
  for (int64_t output = 0; output < sums.channels; ++output) {
    T* line = sums.data + output * sums.frames;
    std::fill_n(line, sums.frames, bias != nullptr ? bias[output] : 0);
    for (int64_t frame = 0; frame < job.x.frames; ++frame) {
      const T* copy = copies + (frame * sums.channels + output) * shape.taps;
      int64_t position = frame * shape.stride - job.lead;
      for (int64_t tap = 0; tap < shape.taps; ++tap, position += shape.dilation) {
        if (position >= 0 && position < sums.frames) line[position] += copy[tap];
      }
    }
  }
}

}  // namespace

// An input's weights are contiguous, so the sliding kernel runs along them, with x as its factors.
template <class T>
void run_overlap_add(const Job& job, const Plan& plan) {
  const Stages<T> stages(job);
  const Shape& shape = job.filter.shape;
  const planish::conv::WeightStrides strides = job.filter.weight_strides();
  const int64_t frames = job.x.frames;
  const int64_t rows = job.x.batch * frames;
  const int64_t pitch = spread_pitch<T>(shape.inputs);
  const OutputShares shares(shape, plan, shape.groups, 4, kOverlapAddColumns / shape.taps);
  const int64_t tasks = shape.groups * shares.count;

  parallel_for(tasks, plan.nanoseconds / tasks, [&](int64_t begin, int64_t end) {
    const Buffer<T> input(rows * pitch);
    const Buffer<T> copies(rows * shares.length * shape.taps);
    const Buffer<T> sums(shares.length * job.y.frames);
    for (int64_t task = begin; task < end; ++task) {
      int64_t group = task;
      const auto [first, last] = shares.outputs_of(take_axis(group, shares.count));
      for (int64_t item = 0; (first == 0 || task == begin) && item < job.x.batch; ++item) {
        stages.load({item, group * shape.inputs, 0},
                    {input.data() + item * frames * pitch, shape.inputs, frames, 1, pitch});
      }
      const int64_t outputs = last - first;
      const int64_t columns = outputs * shape.taps;
      slide(stages.kernels(), {.lines = job.filter.weight.data<T>() + strides.at(group, first),
                               .channel_pitch = strides.input,
                               .frames = columns,
                               .weights = input.data(),
                               .outputs = rows,
                               .output_stride = pitch,
                               .inputs = shape.inputs,
                               .input_stride = 1,
                               .taps = 1,
                               .inputs_together = rows < 8 ? kStreamedInputs : 4 * kStreamedInputs,
                               .out = copies.data(),
                               .out_pitch = columns});

      const int64_t channel = group * shape.outputs + first;
      const Block<T> result{sums.data(), outputs, job.y.frames, job.y.frames, 1};
      for (int64_t item = 0; item < job.x.batch; ++item) {
        overlap_add(job, copies.data() + item * frames * columns, stages.bias(channel), result);
        stages.store({item, channel, 0}, result);
      }
    }
  });
}

template void run_dots<float>(const Job&, const Pass&, const Plan&);
template void run_dots<double>(const Job&, const Pass&, const Plan&);
template void run_overlap_add<float>(const Job&, const Plan&);
template void run_overlap_add<double>(const Job&, const Plan&);

}  // namespace planish::cpu::conv
