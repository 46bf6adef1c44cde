// Short-time transforms, as stages of the FFT's pass (metal/signal/short_time.metal). Frames too
// long for a group to hold go through a bounded scratch to a second kernel.
#include "gpu/signal/signal.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "gpu/context.h"
#include "gpu/fft/fft.h"
#include "gpu/fft/launch.h"
#include "signal/arguments.h"

namespace planish::gpu::signal {
namespace {

using namespace signal_kernels;
using fourier::Analysis;
using fourier::Kind;
using fourier::Reduction;
using fourier::Synthesis;

constexpr std::string_view kShortTime = "signal/short_time";

constexpr int64_t kScratchWords = int64_t{10} << 20;  // 40 MiB
constexpr uint32_t kMostFramesInGroup = 64;

FrameArguments frames_of(const fourier::Framing& framing, int64_t samples) {
  return {.start = framing.start,
          .samples = samples,
          .length = static_cast<uint32_t>(framing.length),
          .hop = static_cast<uint32_t>(framing.hop)};
}

// As many as threadgroup memory holds, which may be none.
uint16_t frames_in_group(int64_t length) {
  return std::bit_floor(std::min<uint64_t>(fft_pass::kSharedWords / length, kMostFramesInGroup));
}

// Over the first two axes of operands that are (clips, frames, points).
Loop<2> batch_of(const Array& output, const Array& input, int64_t frames) {
  const auto outer = [](const Dims& dims) { return Dims{dims[0], dims[1]}; };
  return {{output.shape()[0], frames}, {outer(output.strides()), outer(input.strides())}};
}

void dispatch(Device device, std::string_view entry, Size3 groups,
              std::initializer_list<Argument> arguments) {
  Context& context = Context::of(device);
  context.dispatch(*context.kernel({"signal/signal", entry, {}, kThreads}), {groups, {kThreads}},
                   arguments);
}

Size3 groups_for(const SumArguments& arguments, int64_t clips) {
  return {static_cast<uint32_t>(ceil_div(arguments.outputs, kThreads)),
          static_cast<uint32_t>(clips)};
}

FrameArguments analysis_frames(const Analysis& job) {
  FrameArguments frames = frames_of(job.framing, job.audio->shape()[1]);
  frames.padding = job.padding;
  frames.mels = job.output->shape()[1];
  frames.row_pitch = (job.framing.length / 2 + 1) | 1;  // odd, to spread over the banks
  frames.exponent = static_cast<float>(job.reduction.exponent);
  frames.log_scale = static_cast<float>(job.reduction.log_scale);
  frames.floor = static_cast<float>(job.reduction.floor);
  return frames;
}

// Returns false if mels are wanted that the pass cannot make.
bool transform_frames(const Analysis& job) {
  const fourier::Framing& framing = job.framing;
  const Reduction& reduction = job.reduction;
  const Dims& shape = job.output->shape();
  const Dims& from = job.audio->strides();
  const Dims& to = job.output->strides();

  // Neither view is read as it stands: the first reaches into the padding, and the second has a
  // row for each bin even if the output has one for each mel.
  const Array input = job.audio->with_layout({{shape[0], shape[2], framing.length},
                                              {from[0], framing.hop * from[1], from[1]},
                                              job.audio->offset() + framing.start * from[1]});
  const Array output = job.output->with_layout(
      {{shape[0], shape[2], framing.length / 2 + 1}, {to[0], to[2], to[1]}, job.output->offset()});

  const FrameArguments frames = analysis_frames(job);
  const bool has_power = reduction.kind != Reduction::Kind::spectrum;
  const bool has_mels = reduction.kind == Reduction::Kind::mel;
  const Argument window = buffer_of(*framing.window);
  const fft::Stages stages{
      .shader = kShortTime,
      .first_entry = has_mels ? "mel_spectrogram" : "stft",
      .last_entry = has_power ? "stft_power" : "",
      .store_constants = {{"kKeepsPower", has_power},
                          {"kExponentKind", reduction.exponent_kind()},
                          {"kTakesLog", reduction.log_scale != 0}},
      .arguments = {bytes_of(frames), window, has_mels ? buffer_of(*reduction.bands) : window,
                    has_mels ? buffer_of(*reduction.weights) : window},
      .row_pitch = has_mels ? frames.row_pitch : 0,
      // This is the run that a group writes of each mel.
      .lines = has_mels ? frames_in_group(framing.length) : uint16_t{0}};
  return fft::launch(
      {{Kind::from_real, false, framing.length, 2, framing.scale, {&input}, {&output}},
       framing.table_fft,
       batch_of(output, input, shape[2]),
       &stages});
}

void sum_mels_apart(const Analysis& job) {
  const FrameArguments frames = analysis_frames(job);
  const Array& output = *job.output;
  const Dims& steps = output.strides();
  const int64_t room = kScratchWords / std::max(frames.row_pitch, frames.mels);
  const auto sum_block = [&](int64_t clip, int64_t clips, int64_t frame, int64_t count) {
    const Array scratch =
        Array::empty({clips, count, frames.row_pitch}, DType::float32, output.device());
    const Array audio = job.audio->slice(0, clip, clip + clips);
    const Array powers = scratch.transpose({0, 2, 1});
    Analysis part{&audio,
                  &powers,
                  job.framing,
                  job.padding,
                  {Reduction::Kind::power, job.reduction.exponent}};
    part.framing.start += frame * job.framing.hop;
    transform_frames(part);

    const SumArguments arguments{.frames = frames,
                                 .offset = output.offset() + clip * steps[0] + frame * steps[2],
                                 .clip_step = steps[0],
                                 .mel_step = steps[1],
                                 .step = steps[2],
                                 .rows = static_cast<uint32_t>(count),
                                 .outputs = static_cast<uint32_t>(count * frames.mels)};
    dispatch(output.device(), "sum_mels", groups_for(arguments, clips),
             {buffer_of(scratch), buffer_of(output), buffer_of(*job.reduction.bands),
              buffer_of(*job.reduction.weights), bytes_of(arguments)});
  };
  for_each_block(output.shape()[0], output.shape()[2], room, sum_block);
}

FrameArguments synthesis_frames(const Synthesis& job) {
  FrameArguments frames = frames_of(job.framing, job.output->shape()[1]);
  frames.count = job.spectrum->shape()[2];
  frames.halo = job.halo();
  frames.row_pitch = frames.length;
  frames.least_envelope = static_cast<float>(job.least_envelope);
  return frames;
}

// How many frames, present or not, it takes to cover the output.
int64_t frames_covering(const Synthesis& job) {
  return ceil_div(job.output->shape()[1] - job.framing.start, job.framing.hop);
}

// Returns false unless a group can hold at least twice the frames that it must redo.
bool add_frames_in_pass(const Synthesis& job) {
  const FrameArguments frames = synthesis_frames(job);
  const uint16_t lines = frames_in_group(frames.length);
  if (frames.count == 0 || lines == 0 || lines < 2 * frames.halo) return false;

  const Array input = job.spectrum->transpose({0, 2, 1});
  const Dims& to = job.output->strides();
  const Array output = job.output->with_layout({{input.shape()[0], input.shape()[1], frames.length},
                                                {to[0], 0, to[1]},
                                                job.output->offset()});
  const int64_t groups = ceil_div(frames_covering(job), lines - frames.halo);
  const fft::Stages stages{.shader = kShortTime,
                           .first_entry = "istft",
                           .arguments = {bytes_of(frames), buffer_of(*job.framing.window)},
                           .row_pitch = frames.row_pitch,
                           .lines = lines};
  return fft::launch(
      {{Kind::to_real, true, frames.length, 2, job.framing.scale, {&input}, {&output}},
       job.framing.table_fft,
       batch_of(output, input, groups * lines),
       &stages});
}

void add_frames_apart(const Synthesis& job) {
  const FrameArguments frames = synthesis_frames(job);
  const Array& output = *job.output;
  const Dims& steps = output.strides();
  const int64_t hop = frames.hop;
  if (int64_t{frames.length} * (2 * job.halo() + 1) > INT32_MAX) {
    fail<DeviceError>("istft", "n_fft ", frames.length, " with hop_length ", hop,
                      " overlaps too many frames for a GPU; use device='cpu'");
  }
  const auto add_block = [&](int64_t clip, int64_t clips, int64_t frame, int64_t count) {
    const int64_t first = std::clamp<int64_t>(frame - job.halo(), 0, frames.count);
    const int64_t begin = std::max<int64_t>(frames.start + frame * hop, 0);
    const int64_t end = std::min(frames.start + (frame + count) * hop, frames.samples);
    if (begin >= end) return;

    const Array input = job.spectrum->slice(0, clip, clip + clips)
                            .slice(2, first, frame + count)
                            .transpose({0, 2, 1});
    const int64_t rows = input.shape()[1];
    const Array scratch =
        Array::empty({clips, rows, frames.length}, DType::float32, output.device());
    if (rows > 0) {
      fft::run({Kind::to_real, true, frames.length, 2, job.framing.scale, {&input}, {&scratch}},
               job.framing.table_fft);
    }

    const SumArguments arguments{
        .frames = frames,
        .offset = output.offset() + clip * steps[0] + begin * steps[1],
        .clip_step = steps[0],
        .step = steps[1],
        .rows = static_cast<uint32_t>(rows),
        .first_sample = static_cast<uint32_t>(begin - frames.start - first * hop),
        .outputs = static_cast<uint32_t>(end - begin)};
    dispatch(output.device(), "overlap_add", groups_for(arguments, clips),
             {buffer_of(scratch), buffer_of(output), buffer_of(*job.framing.window),
              bytes_of(arguments)});
  };
  const int64_t room = std::max(kScratchWords / frames.length - job.halo(), job.halo());
  for_each_block(output.shape()[0], frames_covering(job), room, add_block);
}

}  // namespace

void analyse(const Analysis& analysis) {
  if (!transform_frames(analysis)) sum_mels_apart(analysis);
}

void synthesise(const Synthesis& synthesis) {
  if (!add_frames_in_pass(synthesis)) add_frames_apart(synthesis);
}

void check_window(const Array& window, int64_t hop, double least) {
  const WindowArguments arguments{static_cast<uint32_t>(window.size()), static_cast<uint32_t>(hop),
                                  static_cast<float>(least)};
  dispatch(window.device(), "check_window", {1}, {buffer_of(window), bytes_of(arguments)});
}

void limit_range(const Array& mels, const spectrogram::Range<double>& range) {
  const int64_t clips = mels.shape()[0];
  const int64_t count = mels.size() / clips;
  const int64_t groups = std::min<int64_t>(ceil_div(count, kThreads * kLevelsInThread), kThreads);
  LevelArguments arguments{mels.offset(),
                           count,
                           static_cast<uint32_t>(groups),
                           static_cast<float>(range.depth),
                           static_cast<float>(range.offset),
                           static_cast<float>(range.scale)};
  const int64_t most =
      ceil_div(Context::of(mels.device()).profile().elements.values_in_dispatch, count);
  for (int64_t clip = 0; clip < clips; clip += most, arguments.offset += most * count) {
    const Array peaks =
        Array::empty({std::min(most, clips - clip), groups}, DType::float32, mels.device());
    for (const std::string_view entry : {"find_peaks", "limit_range"}) {
      dispatch(mels.device(), entry, {static_cast<uint32_t>(peaks.size())},
               {buffer_of(mels), buffer_of(peaks), bytes_of(arguments)});
    }
  }
}

}  // namespace planish::gpu::signal
