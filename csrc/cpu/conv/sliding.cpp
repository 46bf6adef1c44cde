// Convolution over lines of frames, straight from the weights as the caller has them.
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "cpu/conv/sliding_blocks.h"

namespace planish::cpu::conv {
namespace {

// Sums are stored about this many at a time, from the first-level cache.
constexpr int64_t kResultValues = 4096;

// Shorter lines end before the hardware has begun to fetch ahead.
constexpr int64_t kLeastStreamedFrames = 512;

// Reading in place repays the two extra pieces at the padded ends from this many frames a tap.
constexpr int64_t kLeastInPlacePerTap = 64;

// How one channel's input is staged. Each line holds every stride-th frame, so that the outputs'
// frames are consecutive in it. There is a line for each frame of the stride that a tap falls on,
// or one for each tap, whichever takes less room.
struct Lines {
  Lines(const Pass& pass, int64_t frames, int64_t lanes)
      : count(pass.taps == 0 ? 0 : std::min(pass.stride, pass.span() + 1)),
        length(round_up(frames + pass.span() / pass.stride, lanes)) {
    const int64_t bare_length = round_up(frames, lanes);
    is_per_tap = pass.taps * bare_length < count * length;
    if (!is_per_tap) return;
    count = pass.taps;
    length = bare_length;
  }

  int64_t offset_of(const Pass& pass, int64_t tap) const {
    const int64_t distance = tap * pass.dilation;
    return is_per_tap ? tap * length : distance % pass.stride * length + distance / pass.stride;
  }

  int64_t count;
  int64_t length;
  bool is_per_tap;
};

// One thread's scratch, for regions of up to `frames` frames and `groups` groups.
template <class T>
class Slider {
 public:
  Slider(const Job& job, const Pass& pass, int64_t frames, int64_t groups)
      : job_(job),
        pass_(pass),
        shape_(job.filter.shape),
        strides_(job.filter.weight_strides()),
        stages_(job),
        lanes_(stages_.kernels().registers.lanes),
        is_thin_(shape_.outputs < kLeastStagedOutputs),
        by_phases_(slides_by_phases(shape_, pass, job.y.has_channels_fastest())),
        lines_(pass, frames, lanes_),
        result_channels_(std::min(groups * shape_.outputs,
                                  round_up(ceil_div(kResultValues, frames), kLineChannels))),
        slide_(describe(frames)),
        input_(groups * shape_.inputs * slide_.channel_pitch),
        sums_((by_phases_ ? 2 * pass.phases : result_channels_) * slide_.out_pitch),
        offsets_(is_evenly_spaced() ? 0 : slide_.taps * sizeof(int64_t)) {
    slide_.lines = input_.data();
    slide_.out = sums_.data();
    if (is_evenly_spaced()) return;
    auto* offsets = offsets_.as<int64_t>();
    for (int64_t tap = 0; tap < slide_.taps; ++tap) {
      offsets[tap] = tap < pass.taps ? lines_.offset_of(pass, tap)
                                     : offsets[tap - pass.taps] + slide_.channel_pitch;
    }
    slide_.tap_offsets = offsets;
  }

  void run(const Region& whole) const {
    if (whole.channels == 0) return;
    const auto between = [&](int64_t begin, int64_t end) {
      return Region{whole.item, whole.channel, whole.channels, begin, end};
    };

    // The frames whose taps all fall inside x, in whole vectors where padding follows.
    const int64_t unpadded = job_.x.frames - pass_.span() - pass_.input_start;
    const Region inside =
        between(std::max(whole.begin, round_up(std::max<int64_t>(-pass_.input_start, 0), lanes_)),
                unpadded < whole.end ? unpadded / lanes_ * lanes_ : whole.end);
    const std::optional<Block<T>> input = input_in_place(inside, whole.end - whole.begin);
    if (!input) return stage_and_finish(whole);

    stage_and_finish(between(whole.begin, inside.begin));
    Slide<T> in_place = slide_;
    in_place.lines = input->data;
    in_place.channel_pitch = input->channel_stride;
    in_place.tap_distance = pass_.dilation;
    finish(inside, in_place);
    stage_and_finish(between(inside.end, whole.end));
  }

 private:
  // Whether the taps need no table of offsets.
  bool is_evenly_spaced() const { return is_thin_ && pass_.stride == 1; }

  // All but what lies in scratch, or changes from region to region.
  Slide<T> describe(int64_t frames) const {
    // Where an output's weights are one run, its inputs and taps make one loop.
    const bool is_merged = !shape_.transposed && !is_thin_;
    return {.channel_pitch = spread_pitch<T>(lines_.count * lines_.length),
            .tap_distance = lines_.offset_of(pass_, 1),
            .weights = job_.filter.weight.data<T>() + pass_.first_tap,
            .output_stride = strides_.output,
            .inputs = is_merged ? 1 : shape_.inputs,
            .input_stride = strides_.input,
            .taps = is_merged ? shape_.inputs * pass_.taps : pass_.taps,
            .tap_stride = pass_.tap_step,
            .inputs_together =
                is_thin_ && pass_.frames >= kLeastStreamedFrames ? kStreamedInputs : shape_.inputs,
            .out_pitch = spread_pitch<T>(round_up(frames, lanes_))};
  }

  int64_t first_group(const Region& region) const { return region.channel / shape_.outputs; }

  int64_t inputs_of(const Region& region) const {
    return (ceil_div(region.channel + region.channels, shape_.outputs) - first_group(region)) *
           shape_.inputs;
  }

  Place input_place(const Region& region) const {
    return {region.item, first_group(region) * shape_.inputs,
            pass_.input_start + region.begin * pass_.stride, pass_.stride};
  }

  std::optional<Block<T>> input_in_place(const Region& inside, int64_t all_frames) const {
    const int64_t frames = inside.end - inside.begin;
    const int64_t least =
        std::min(kLeastInPlacePerTap * std::max<int64_t>(pass_.taps, 4), all_frames);
    if (!is_thin_ || pass_.stride > 1 || frames < least) return std::nullopt;
    return stages_.input_in_place(input_place(inside), inputs_of(inside), frames + pass_.span());
  }

  void stage_and_finish(const Region& region) const {
    if (region.begin == region.end) return;
    const int64_t overlap = lines_.is_per_tap ? 0 : pass_.span() / pass_.stride;
    Block<T> block{input_.data(), inputs_of(region), region.end - region.begin + overlap,
                   slide_.channel_pitch, 1};
    Place place = input_place(region);
    for (int64_t line = 0; line < lines_.count; ++line) {
      stages_.load(place, block);
      place.start += lines_.is_per_tap ? pass_.dilation : 1;
      block.data += lines_.length;
    }
    finish(region, slide_);
  }

  // `slide` has the region's lines.
  void finish(const Region& region, Slide<T> slide) const {
    slide.frames = region.end - region.begin;
    const int64_t start = pass_.output_start + region.begin * pass_.output_step;
    const int64_t last = region.channel + region.channels;
    const int64_t together = by_phases_ ? 1 : result_channels_;
    for (int64_t channel = region.channel; channel < last; channel += together) {
      if (by_phases_) {
        finish_phases({region.item, channel, start}, for_channel(slide, region, channel));
        continue;
      }
      for (int64_t phase = 0; phase < pass_.phases; ++phase) {
        finish_channels({region.item, channel, start + phase, pass_.output_step},
                        std::min(together, last - channel), phase, region, slide);
      }
    }
  }

  // One phase of some output channels, group by group.
  void finish_channels(const Place& place, int64_t channels, int64_t phase, const Region& region,
                       const Slide<T>& slide) const {
    const Block<T> result =
        stages_.result_in_place(place, channels, slide.frames, false)
            .value_or(Block<T>{slide.out, channels, slide.frames, slide.out_pitch, 1});
    for (int64_t done = 0; done < channels;) {
      Slide<T> group = for_channel(slide, region, place.channel + done);
      group.weights += pass_.taps == 0 ? 0 : phase;
      group.outputs = std::min(group.outputs, channels - done);
      group.out = result.data + done * result.channel_stride;
      group.out_pitch = result.channel_stride;
      conv::slide(stages_.kernels(), group);
      done += group.outputs;
    }
    stages_.store(place, result);
  }

  // Points `slide` at the outputs from `channel` to the end of its group.
  Slide<T> for_channel(Slide<T> slide, const Region& region, int64_t channel) const {
    int64_t group = channel;
    const int64_t output = take_axis(group, shape_.outputs);
    const int64_t staged_group =
        group - (shape_.outputs == 1 ? region.channel : first_group(region));
    slide.lines += staged_group * shape_.inputs * slide.channel_pitch;
    slide.weights += strides_.at(group, output);
    slide.outputs = shape_.outputs - output;
    slide.bias = stages_.bias(channel);
    return slide;
  }

  // One output channel, with its phases in place of outputs, so that they share their loads.
  void finish_phases(const Place& place, Slide<T> slide) const {
    const int64_t phases = pass_.phases;
    slide.outputs = phases;
    slide.output_stride = 1;
    slide.bias_stride = 0;
    conv::slide(stages_.kernels(), slide);

    const int64_t frames = slide.frames * phases;
    Block<T> line{slide.out + phases * slide.out_pitch, 1, frames, 1, 1};
    if (phases == pass_.output_step)
      line = stages_.result_in_place(place, 1, frames, false).value_or(line);
    stages_.kernels().load({slide.out, kDTypeOf<T>, slide.out_pitch, 1},
                           {line.data, phases, slide.frames, 1, phases}, false);
    stages_.store_phases(place, pass_, line);
  }

  const Job& job_;
  const Pass& pass_;
  const Shape& shape_;
  planish::conv::WeightStrides strides_;
  Stages<T> stages_;
  int64_t lanes_;
  bool is_thin_;
  bool by_phases_;
  Lines lines_;
  int64_t result_channels_;
  Slide<T> slide_;
  Buffer<T> input_;  // [channel][line][frame]
  Buffer<T> sums_;
  Scratch offsets_;
};

}  // namespace

template <class T>
void run_sliding(const Work& work) {
  const Job& job = work.job;
  const Pass& pass = work.pass;
  const Plan& plan = work.plan;
  const SlidingBlocks blocks(work, Stages<T>(job).input_in_place({}, 1, 1).has_value());
  parallel_for(blocks.tasks(), plan.nanoseconds / blocks.tasks(), [&](int64_t begin, int64_t end) {
    const Slider<T> slider(job, pass, blocks.frames(), blocks.groups());
    for (int64_t task = begin; task < end; ++task) slider.run(blocks.task(task));
  });
}

template <class T>
void slide_region(const Job& job, const Pass& pass, const Region& region) {
  const Slider<T> slider(job, pass, kResultValues, 1);
  for (int64_t frame = region.begin; frame < region.end; frame += kResultValues) {
    slider.run({region.item, region.channel, region.channels, frame,
                std::min(frame + kResultValues, region.end)});
    check_interrupt();
  }
}

template void run_sliding<float>(const Work&);
template void run_sliding<double>(const Work&);
template void slide_region<float>(const Job&, const Pass&, const Region&);
template void slide_region<double>(const Job&, const Pass&, const Region&);

}  // namespace planish::cpu::conv
