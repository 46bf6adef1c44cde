// A block of frames is prepared as Kaldi does, and then analysed as a signal whose frames do not
// overlap.
#include "core/arithmetic.h"
#include "gpu/context.h"
#include "gpu/signal/filters.h"
#include "gpu/signal/signal.h"

namespace planish::gpu::signal {
namespace {

constexpr int64_t kSamplesInBlock = 1 << 23;
constexpr uint32_t kThreads = 32;

}  // namespace

void analyse_as_kaldi(const fourier::Analysis& analysis, const kaldi::Frames<float>& framing,
                      const Array& ones, const Array& energies) {
  const Array& audio = *analysis.audio;
  Context& context = Context::of(audio.device());
  const auto kernel = context.kernel(
      {.shader = "signal/kaldi_frames", .entry = "prepare_frames", .threads = kThreads});
  const int64_t n_fft = framing.row_length;
  const auto analyse_block = [&](int64_t clip, int64_t clips, int64_t frame, int64_t count) {
    const Array rows = Array::empty({clips, count * n_fft}, DType::float32, audio.device());
    const kaldi::Arguments arguments{framing, audio.offset(), clip * framing.frames + frame};
    context.dispatch(*kernel, {{static_cast<uint32_t>(clips * count)}, {kThreads}},
                     {buffer_of(audio), buffer_of(*analysis.framing.window), buffer_of(rows),
                      buffer_of(energies), bytes_of(arguments)});
    const Array mels = analysis.output->slice(0, clip, clip + clips).slice(2, frame, frame + count);
    analyse({&rows,
             &mels,
             {n_fft, n_fft, 0, &ones, 1, analysis.framing.table_fft},
             analysis.padding,
             analysis.reduction});
  };
  for_each_block(audio.shape()[0], framing.frames, ceil_div(kSamplesInBlock, n_fft), analyse_block);
}

}  // namespace planish::gpu::signal
