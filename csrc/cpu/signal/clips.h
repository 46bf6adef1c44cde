// Reads frames out of clips of any type and stride, which are padded at both ends.
#pragma once

#include <algorithm>

#include "common/padding.h"
#include "cpu/fft/transform.h"
#include "cpu/isa.h"
#include "cpu/signal/kernels.h"

namespace planish::cpu::signal {

template <class T>
class Clips {
 public:
  explicit Clips(const fourier::Analysis& job)
      : audio_(*job.audio), framing_(job.framing), padding_(job.padding) {}

  // How many values of `staged` it takes to find `count` frames.
  int64_t room_for(int64_t count) const { return span_of(count, staged_hop()); }

  // Where the frames lie as consecutive values of T: in the clip, or else in `staged`.
  Rows<T> find_frames(int64_t clip, int64_t frame, int count, T* staged) const {
    const int64_t start = framing_.start + frame * framing_.hop;
    const int64_t span = span_of(count, framing_.hop);
    if (bits_of(audio_.dtype()) == 8 * sizeof(T) && audio_.strides()[1] == 1 && start >= 0 &&
        start + span <= audio_.shape()[1]) {
      return {audio_.data<T>() + clip * audio_.strides()[0] + start, framing_.hop, framing_.length,
              count};
    }

    // Frames that overlap are fetched as one stretch, and others one by one.
    const int64_t step = staged_hop();
    if (step == framing_.hop) fetch(clip, start, start + span, staged);
    for (int row = 0; step != framing_.hop && row < count; ++row) {
      const int64_t first = start + row * framing_.hop;
      fetch(clip, first, first + step, staged + row * step);
    }
    return {staged, step, framing_.length, count};
  }

 private:
  int64_t span_of(int64_t count, int64_t hop) const { return (count - 1) * hop + framing_.length; }
  int64_t staged_hop() const { return std::min(framing_.hop, framing_.length); }

  // Converts samples of the padded clip, as runs that go forwards, go backwards or stand still.
  void fetch(int64_t clip, int64_t position, int64_t end, T* target) const {
    const int64_t samples = audio_.shape()[1];
    const auto whole = fft::signal_of<T>({&audio_}, 1, samples).moved(clip * audio_.strides()[0]);
    while (position < end) {
      const int64_t first = extended_frame(position, samples, padding_);
      const int64_t next = extended_frame(position + 1, samples, padding_);
      const bool is_inside = position >= 0 && position < samples;
      int64_t step = 1;
      int64_t length = samples - first;
      if (!is_inside && (first < 0 || next == first)) {
        step = 0;
        length = (position < 0 ? 0 : end) - position;
      } else if (!is_inside && next == first - 1) {
        step = -1;
        length = first + 1;
      }
      length = std::min(length, end - position);

      fft::Signal<T> run = whole.moved(std::max<int64_t>(first, 0) * whole.step);
      run.step *= step;
      run.re_length = first < 0 ? 0 : length;
      kernels<fft::StagingKernels<T>>().copy_line(run, fft::Signal<T>::of(target, length), length);
      target += length;
      position += length;
    }
  }

  const Array& audio_;
  const fourier::Framing& framing_;
  uint32_t padding_;
};

}  // namespace planish::cpu::signal
