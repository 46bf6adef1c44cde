// What short-time transforms add to an FFT's loads and stores, as `ops` hands it to a back end.
// Tables are dense, on the operands' device, and in the precision of the transform.
#pragma once

#include "common/spectrogram.h"
#include "core/fft/problem.h"

namespace planish::fourier {

// Frame f covers the samples from start + f * hop, which may lie beyond either end of the clip.
struct Framing {
  int64_t length;
  int64_t hop;
  int64_t start;
  const Array* window;
  double scale;  // of each frame's transform
  TableFft table_fft;
};

// What is kept of each spectrum.
struct Reduction {
  enum class Kind : uint8_t { spectrum, power, mel };

  Kind kind = Kind::spectrum;
  double exponent = 2;
  const Array* bands = nullptr;  // a spectrogram::Band for each mel
  const Array* weights = nullptr;
  double log_scale = 0;  // unless 0, a mel becomes log_scale * ln(max(mel, floor))
  double floor = 0;

  spectrogram::Exponent exponent_kind() const {
    if (exponent == 2) return spectrogram::kSquared;
    return exponent == 1 ? spectrogram::kMagnitude : spectrogram::kAnyExponent;
  }
};

// From (clips, samples) to (clips, bins or mels, frames), which is not empty.
struct Analysis {
  const Array* audio;
  const Array* output;
  Framing framing;
  uint32_t padding;  // a PaddingCode
  Reduction reduction;
};

// From (clips, bins, frames) to (clips, samples), which is not empty. The framing's start is not
// above 0.
struct Synthesis {
  const Array* spectrum;
  const Array* output;
  Framing framing;
  double least_envelope;

  // How many frames before its own may reach a sample.
  int64_t halo() const { return (framing.length - 1) / framing.hop; }
};

}  // namespace planish::fourier
