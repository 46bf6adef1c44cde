// The FFT of overlapping frames, one in each lane, with a load stage that shares its transposition
// among them. Spectra that are to be reduced stay in the work space.
#pragma once

#include <vector>

#include "cpu/fft/batch_transform.h"
#include "cpu/isa.h"
#include "cpu/signal/kernels.h"

namespace planish::cpu::signal {

template <class T>
class OverlappingFrames {
 public:
  static bool suits(const fourier::Framing& framing, int64_t frames, int lanes) {
    // Fewer would not repay the tables, which each call makes.
    constexpr int64_t kLeastVectors = 16;
    return framing.length % 2 == 0 && framing.hop >= lanes && framing.hop < framing.length &&
           frames >= kLeastVectors * lanes;
  }

  OverlappingFrames(const fourier::Framing& framing, const fft::BatchTransform<T>& transform)
      : transform_(transform),
        hop_(framing.hop),
        weights_(framing.length),
        sample_offsets_(framing.length),
        bin_offsets_(framing.length / 2 + 1) {
    const double scale =
        framing.scale * fourier::real_scale(fourier::Kind::from_real, framing.length);
    const T* window = framing.window->data<T>();
    const int lanes = transform.lanes();
    for (int sample = 0; sample < framing.length; ++sample) {
      weights_[sample] = static_cast<T>(window[sample] * scale);
      sample_offsets_[sample] = transform.input_vector(sample) * lanes;
    }
    for (int bin = 0; bin < std::ssize(bin_offsets_); ++bin) {
      bin_offsets_[bin] = transform.output_vector(2 * bin) * lanes;
    }
  }

  size_t work_bytes() const {
    return (transform_.block_parts() + bin_offsets_.size() * transform_.lanes()) * sizeof(T);
  }

  // The spectra go to lines that lie side by side, from `spectra`.
  void write_spectra(const T* samples, T* work, const fft::Signal<T>& spectra) const {
    load(samples, work);
    transform_.run_in_work(work, 1, &spectra);
  }

  Spectra<T> spectra_in(const T* samples, T* work) const {
    load(samples, work);
    transform_.run_in_work(work, 1);
    return {work, 0, bin_offsets_.data(), std::ssize(bin_offsets_),
            work + transform_.block_parts()};
  }

 private:
  void load(const T* samples, T* work) const {
    kernels<Kernels<T>>().load_frames(
        {std::ssize(weights_), hop_, weights_.data(), sample_offsets_.data()}, samples, work);
  }

  const fft::BatchTransform<T>& transform_;
  int64_t hop_;
  std::vector<T> weights_;  // the window, with the transform's scale
  std::vector<int32_t> sample_offsets_;
  std::vector<int32_t> bin_offsets_;
};

}  // namespace planish::cpu::signal
