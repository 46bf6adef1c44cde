// A stream holds the input that later results still need, and transforms a stretch of that.
#include "core/fail.h"
#include "ops/signal/audio.h"
#include "ops/signal/short_time.h"

namespace planish::signal {

StftStream::StftStream(const StftOptions& options) {
  const auto setup = std::make_shared<Setup>("StftStream", options);
  if (options.center && options.pad_mode == PaddingMode::circular) {
    fail<ValueError>(setup->function, "pad_mode 'circular' cannot stream");
  }
  setup->own_window();
  setup_ = setup;
}

Array StftStream::emit(const History& input, int64_t until, const Placement& placement) const {
  const int64_t start = emitted_ * setup_->hop - setup_->pad - input.first();
  return analyse(*setup_, input.frames(setup_->function), start, until - emitted_, {}, placement);
}

Array StftStream::operator()(const Array& chunk, const Placement& placement) {
  const Setup& setup = *setup_;
  check_audio(setup.function, "chunk", chunk);
  const int axis = normalize_axis(setup.function, setup.axis, chunk.rank());
  const History input =
      input_.followed_by(setup.function, chunk, axis, readable_samples(chunk.dtype()), placement);
  const int64_t seen = input.end();

  // A reflection reads one sample more than it pads, at either end.
  const int64_t reflected = setup.pad + 1;
  const int64_t slack = seen + setup.pad - setup.n_fft;
  const bool can_pad = setup.pad_mode != PaddingMode::reflect || seen >= reflected;
  const int64_t ready = slack >= 0 && can_pad ? slack / setup.hop + 1 : 0;
  Array result = emit(input, ready, placement);

  input_ = input.from(std::min(ready * setup.hop - setup.pad, seen - reflected));
  emitted_ = ready;
  return result;
}

Array StftStream::flush(const Placement& placement) {
  Array result = emit(input_, setup_->frames_in(input_.end()), placement);
  reset();
  return result;
}

IstftStream::IstftStream(const StftOptions& options) {
  const auto setup = std::make_shared<Setup>("IstftStream", options);
  setup->prepare_inverse();
  setup_ = setup;
}

Array IstftStream::emit(const History& input, int64_t until, const Placement& placement) const {
  const int64_t start = input.first() * setup_->hop - setup_->pad - emitted_;
  return synthesise(*setup_, input.frames(setup_->function), start, until - emitted_, placement);
}

Array IstftStream::operator()(const Array& chunk, const Placement& placement) {
  const Setup& setup = *setup_;
  setup.check_spectrum("chunk", chunk);
  const History input = input_.followed_by(setup.function, chunk, chunk.rank() - 1,
                                           readable_samples(chunk.dtype()), placement);
  const int64_t seen = input.end();

  // Up to where the next frame would start, unless the signal ends before that if none comes.
  const int64_t ready =
      std::clamp<int64_t>(seen * setup.hop - setup.pad, 0, setup.samples_in(seen));
  Array result = emit(input, ready, placement);

  input_ = input.from((ready + setup.pad - setup.n_fft + setup.hop) / setup.hop);
  emitted_ = ready;
  return result;
}

Array IstftStream::flush(std::optional<int64_t> length, const Placement& placement) {
  if (length && *length < emitted_) {
    fail<ValueError>(setup_->function, "length is ", *length,
                     ", but the stream has already returned ", emitted_, " samples");
  }
  Array result = emit(input_, length.value_or(setup_->samples_in(input_.end())), placement);
  reset();
  return result;
}

}  // namespace planish::signal
