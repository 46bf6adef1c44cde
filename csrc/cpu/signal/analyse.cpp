// A short-time transform:
//   y[:, f] = reduce(rfft(window * padded[start + f * hop :][:n_fft]))
// a vector's width of frames at a time. The window is the weights of the FFT's load stage, and the
// spectra are reduced in the lanes, so nothing leaves the cache unfinished. The frames of all clips
// are counted through, so that short clips fill the lanes too.
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/fft/transform.h"
#include "cpu/signal/clips.h"
#include "cpu/signal/kaldi_frames.h"
#include "cpu/signal/kernels.h"
#include "cpu/signal/overlapping_frames.h"
#include "cpu/signal/signal.h"

namespace planish::cpu::signal {
namespace {

using fourier::Analysis;
using fourier::Kind;
using fourier::Reduction;

constexpr double kLevelNanoseconds = 0.1;

template <class T>
class Analyser {
 public:
  Analyser(const Analysis& job, const KaldiFraming<T>* kaldi)
      : job_(job),
        kaldi_(kaldi),
        framing_(job.framing),
        clips_(job),
        kernels_(kernels<Kernels<T>>()),
        lanes_(kernels_.lanes),
        frames_(job.output->shape()[2]),
        all_frames_(job.output->shape()[0] * frames_),
        bins_(framing_.length / 2 + 1),
        is_reduced_(job.reduction.kind != Reduction::Kind::spectrum),
        most_frames_(frames_in_call(framing_.length, lanes_)),
        transform_(fft::Transform<T>::get(
            fft::key_for<T>(Kind::from_real, false, framing_.length, all_frames_,
                            is_reduced_ || job.output->strides()[1] != 1))) {
    if (kaldi == nullptr && transform_->across() &&
        (is_reduced_ || job.output->strides()[2] == 1) &&
        OverlappingFrames<T>::suits(framing_, all_frames_, lanes_)) {
      overlapping_.emplace(framing_, *transform_->across());
    }
  }

  void run() const {
    trace_algorithm(transform_->name());
    const double nanoseconds = transform_->nanoseconds() * lanes_ / transform_->lines_at_once();
    parallel_for(ceil_div(all_frames_, lanes_), nanoseconds, [&](int64_t begin, int64_t end) {
      const int64_t last = std::min(end * lanes_, all_frames_);
      if (kaldi_ != nullptr) return run_kaldi_frames(begin * lanes_, last);
      run_frames(begin * lanes_, last);
    });
  }

 private:
  void run_frames(int64_t first, int64_t end) const {
    const Scratch staged(clips_.room_for(std::min(most_frames_, frames_)) * sizeof(T));
    while (first < end) {
      const int64_t in_clip = std::min({frames_ - first % frames_, end - first, most_frames_});
      const auto count = static_cast<int>(
          in_clip >= lanes_ ? in_clip / lanes_ * lanes_ : std::min<int64_t>(lanes_, end - first));

      if (overlapping_ && in_clip >= lanes_) {
        transform_overlapping(
            clips_.find_frames(first / frames_, first % frames_, count, staged.as<T>()), first);
      } else if (count <= in_clip && transform_->lines_at_once() > 1) {
        transform(clips_.find_frames(first / frames_, first % frames_, count, staged.as<T>()),
                  framing_.window->data<T>(), first);
      } else {
        // A transform that takes a frame at a time has no stage that could apply the window.
        const int64_t pitch = round_up(framing_.length, lanes_);
        const Scratch windowed(count * pitch * sizeof(T));
        const Rows<T> rows{windowed.as<T>(), pitch, framing_.length, count};
        gather_windowed(first, staged.as<T>(), rows);
        transform(rows, nullptr, first);
      }
      first += count;
    }
  }

  // The transform pads these to its own length.
  void run_kaldi_frames(int64_t first, int64_t end) const {
    kaldi::Frames<T> frames = kaldi_->frames;
    frames.row_length = static_cast<int32_t>(round_up(frames.length, lanes_));
    const Scratch rows((lanes_ + 1) * frames.row_length * sizeof(T));
    for (; first < end; first += lanes_) {
      const auto count = static_cast<int>(std::min<int64_t>(lanes_, end - first));
      kernels<KaldiKernels<T>>().prepare(frames, job_.audio->data<T>(), framing_.window->data<T>(),
                                         first, count, rows.as<T>(), kaldi_->energies + first);
      transform({rows.as<T>(), frames.row_length, frames.length, count}, nullptr, first);
    }
  }

  void gather_windowed(int64_t first, T* staged, Rows<T> rows) const {
    for (const int64_t end = first + rows.count; first < end; first += rows.count) {
      rows.count = static_cast<int>(std::min(frames_ - first % frames_, end - first));
      const Rows<T> plain =
          clips_.find_frames(first / frames_, first % frames_, rows.count, staged);
      kernels_.window_frames(plain.first, plain.pitch, framing_.window->data<T>(), rows);
      rows.first += rows.count * rows.pitch;
    }
  }

  // Whole vectors of the frames of one clip.
  void transform_overlapping(const Rows<T>& rows, int64_t first) const {
    const Scratch work(overlapping_->work_bytes());
    for (int done = 0; done < rows.count; done += lanes_) {
      const T* samples = rows.first + done * rows.pitch;
      if (is_reduced_) {
        kernels_.reduce(overlapping_->spectra_in(samples, work.as<T>()), job_.reduction,
                        columns_of(first + done, lanes_));
      } else {
        overlapping_->write_spectra(samples, work.as<T>(), spectrum_of(first + done));
      }
    }
  }

  fft::Signal<T> spectrum_of(int64_t frame) const {
    const Dims& strides = job_.output->strides();
    const int64_t offset = frame / frames_ * strides[0] + frame % frames_ * strides[2];
    return fft::signal_of<T>({job_.output}, 1, bins_).moved(2 * offset);
  }

  // The spectra of one clip go straight to the output, and all else through rows of bins.
  void transform(const Rows<T>& rows, const T* window, int64_t first) const {
    const bool is_direct = !is_reduced_ && first % frames_ + rows.count <= frames_;
    const int64_t pitch = round_up(rows.count, lanes_);
    const Scratch room(is_direct ? 0 : bins_ * (2 * pitch + lanes_) * sizeof(T));
    auto* bins = room.as<Complex<T>>();
    fft::Lines<T> spectra{fft::Signal<T>::of(bins, bins_), 2};
    spectra.signal.step = 2 * pitch;
    if (is_direct) spectra = {spectrum_of(first), 2 * job_.output->strides()[2]};
    if (is_reduced_ && rows.count < lanes_) std::fill_n(bins, bins_ * pitch, Complex<T>{1, 1});

    fft::Signal<T> frames = fft::Signal<T>::of(rows.first, rows.length);
    frames.weights = window;
    spectra.signal.scale = static_cast<T>(framing_.scale);
    fft::adapt_to_real(Kind::from_real, framing_.length, frames, spectra.signal);
    transform_->run({frames, rows.pitch}, spectra, rows.count);

    for (int done = 0; !is_direct && done < rows.count; done += lanes_) {
      kernels_.reduce({&bins[done].re, pitch, nullptr, bins_, room.as<T>() + 2 * bins_ * pitch},
                      job_.reduction,
                      columns_of(first + done, std::min(lanes_, rows.count - done)));
    }
  }

  Columns<T> columns_of(int64_t first, int count) const {
    const Dims& strides = job_.output->strides();
    int64_t clip = first / frames_;
    int64_t frame = first % frames_;
    Columns<T> columns{job_.output->data<T>(), strides[1], job_.output->shape()[1], count,
                       is_reduced_ && strides[2] == 1 && frame + count <= frames_};
    for (int lane = 0; lane < (columns.are_consecutive ? 1 : count); ++lane) {
      columns.offsets[lane] = clip * strides[0] + frame * strides[2];
      frame = frame + 1 < frames_ ? frame + 1 : 0;
      if (frame == 0) ++clip;
    }
    return columns;
  }

  const Analysis& job_;
  const KaldiFraming<T>* kaldi_;  // or null
  const fourier::Framing& framing_;
  Clips<T> clips_;
  const Kernels<T>& kernels_;
  int lanes_;
  int64_t frames_;  // in each clip
  int64_t all_frames_;
  int64_t bins_;
  bool is_reduced_;
  int64_t most_frames_;  // in one call of the transform
  std::shared_ptr<const fft::Transform<T>> transform_;
  std::optional<OverlappingFrames<T>> overlapping_;
};

template <class T>
void limit_range_in(const Array& mels, const spectrogram::Range<double>& range) {
  const Kernels<T>& simd = kernels<Kernels<T>>();
  const int64_t count = mels.size() / mels.shape()[0];
  parallel_for(mels.shape()[0], kLevelNanoseconds * static_cast<double>(count),
               [&](int64_t begin, int64_t end) {
                 for (int64_t clip = begin; clip < end; ++clip) {
                   simd.limit_range(mels.data<T>() + clip * count, count, range);
                 }
               });
}

}  // namespace

void analyse(const Analysis& analysis) {
  if (analysis.framing.window->dtype() == DType::float64) {
    return Analyser<double>(analysis, nullptr).run();
  }
  Analyser<float>(analysis, nullptr).run();
}

template <class T>
void analyse_as_kaldi(const Analysis& analysis, const KaldiFraming<T>& kaldi) {
  Analyser<T>(analysis, &kaldi).run();
}

template void analyse_as_kaldi(const Analysis&, const KaldiFraming<float>&);
template void analyse_as_kaldi(const Analysis&, const KaldiFraming<double>&);

void limit_range(const Array& mels, const spectrogram::Range<double>& range) {
  if (mels.dtype() == DType::float64) return limit_range_in<double>(mels, range);
  limit_range_in<float>(mels, range);
}

}  // namespace planish::cpu::signal
