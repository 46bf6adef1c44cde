// An inverse short-time transform, by weighted overlap-add (Griffin and Lim, 1984):
//   x = overlap_add(window * irfft(y[:, f])) / overlap_add(window ** 2)
// A thread takes a stretch of the output, and slides a short buffer of sums along it, adding a
// group of frames at a time. It starts with the frames before its stretch that reach into
// it, so each sample is the same sum whoever makes it.
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/fft/transform.h"
#include "cpu/signal/kernels.h"
#include "cpu/signal/signal.h"

namespace planish::cpu::signal {
namespace {

using fourier::Kind;
using fourier::Synthesis;

template <class T>
class Synthesiser {
 public:
  explicit Synthesiser(const Synthesis& job)
      : job_(job),
        framing_(job.framing),
        kernels_(kernels<Kernels<T>>()),
        lanes_(kernels_.lanes),
        frames_(job.spectrum->shape()[2]),
        in_group_(std::min(frames_in_call(framing_.length, lanes_), round_up(frames_ + 1, lanes_))),
        advance_(in_group_ * framing_.hop),
        groups_(ceil_div(job.output->shape()[1] - framing_.start, advance_)),
        transform_(fft::Transform<T>::get(fft::key_for<T>(Kind::to_real, true, framing_.length,
                                                          std::max<int64_t>(frames_, 1),
                                                          job.spectrum->strides()[1] != 1))) {}

  void run() const {
    trace_algorithm(transform_->name());
    const double nanoseconds = transform_->nanoseconds() * in_group_ / transform_->lines_at_once();
    parallel_for(job_.output->shape()[0] * groups_, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t clip = begin / groups_; clip * groups_ < end; ++clip) {
        run_groups(clip, std::max<int64_t>(begin - clip * groups_, 0),
                   std::min(end - clip * groups_, groups_));
      }
    });
  }

 private:
  void run_groups(int64_t clip, int64_t begin, int64_t end) const {
    const int64_t pitch = round_up(framing_.length, lanes_);
    const int64_t span = advance_ + pitch + lanes_;
    const Scratch rows(std::min(in_group_, frames_) * pitch * sizeof(T));
    const Scratch buffer(2 * span * sizeof(T));
    T* sums = buffer.as<T>();
    T* envelope = sums + span;
    std::fill_n(sums, 2 * span, T{});

    const int64_t first = std::max<int64_t>(begin - ceil_div(job_.halo(), in_group_), 0);
    for (int64_t group = first; group < end; ++group) {
      const auto count =
          static_cast<int>(std::clamp<int64_t>(frames_ - group * in_group_, 0, in_group_));
      const Rows<T> frames{rows.as<T>(), pitch, framing_.length, count};
      if (count > 0) transform_frames(clip, group * in_group_, frames);
      kernels_.overlap_add(frames, framing_.window->data<T>(), framing_.hop, sums, envelope);
      if (group >= begin) write_samples(clip, framing_.start + group * advance_, sums, envelope);
      for (T* values : {sums, envelope}) {
        std::fill(std::copy(values + advance_, values + span, values), values + span, T{});
      }
    }
  }

  void transform_frames(int64_t clip, int64_t frame, const Rows<T>& rows) const {
    const fourier::Operand spectrum{job_.spectrum};
    const Dims& strides = job_.spectrum->strides();
    const int parts = spectrum.parts_per_element();
    fft::Signal<T> bins = fft::signal_of<T>(spectrum, 1, job_.spectrum->shape()[1])
                              .moved(parts * (clip * strides[0] + frame * strides[2]));
    fft::Signal<T> samples = fft::Signal<T>::of(rows.first, rows.length);
    samples.scale = static_cast<T>(framing_.scale);
    fft::adapt_to_real(Kind::to_real, framing_.length, bins, samples);
    transform_->run({bins, parts * strides[2]}, {samples, rows.pitch}, rows.count);
  }

  // The part of the output that the buffer's first advance_ sums cover, from `position`.
  void write_samples(int64_t clip, int64_t position, const T* sums, const T* envelope) const {
    const Array& output = *job_.output;
    const int64_t first = std::max<int64_t>(position, 0);
    const int64_t count = std::min(position + advance_, output.shape()[1]) - first;
    if (count <= 0) return;
    T* target = output.data<T>() + clip * output.strides()[0] + first * output.strides()[1];
    kernels_.divide(sums + first - position, envelope + first - position,
                    static_cast<T>(job_.least_envelope), count, target, output.strides()[1]);
  }

  const Synthesis& job_;
  const fourier::Framing& framing_;
  const Kernels<T>& kernels_;
  int lanes_;
  int64_t frames_;
  int64_t in_group_;
  int64_t advance_;  // the samples from one group of frames to the next
  int64_t groups_;   // in each clip
  std::shared_ptr<const fft::Transform<T>> transform_;
};

}  // namespace

void synthesise(const Synthesis& synthesis) {
  if (synthesis.output->dtype() == DType::float64) return Synthesiser<double>(synthesis).run();
  Synthesiser<float>(synthesis).run();
}

}  // namespace planish::cpu::signal
