#include "gpu/context.h"
#include "gpu/signal/filters.h"

namespace planish::gpu::signal {

void prepare_kaldi_frames(const kaldi::Frames<float>& framing, const Array& audio,
                          const Array& window, int64_t first, const Array& rows,
                          const Array& energies) {
  constexpr uint32_t kThreads = 32;
  Context& context = Context::of(audio.device());
  const auto kernel = context.kernel(
      {.shader = "signal/kaldi_frames", .entry = "prepare_frames", .threads = kThreads});
  const kaldi::Arguments arguments{framing, audio.offset(), first};
  context.dispatch(*kernel, {{static_cast<uint32_t>(energies.size())}, {kThreads}},
                   {buffer_of(audio), buffer_of(window), buffer_of(rows), buffer_of(energies),
                    bytes_of(arguments)});
}

}  // namespace planish::gpu::signal
