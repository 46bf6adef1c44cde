// Short-time transforms, spectrograms and filters. One axis of `x` is time, and any others are a
// batch. Precision follows the data, as in planish/conv.h.
//
// With the default axis of -1, an `x` that looks like (samples, channels) is refused. An axis that
// is counted from the start is taken at its word.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "planish/array.h"
#include "planish/conv.h"

namespace planish::signal {

// Its values, or else a periodic window by name: "hann", "hamming", "blackman", "bartlett" or
// "rectangular".
struct Window {
  std::string name = "hann";
  std::optional<Array> values = std::nullopt;
};

// As torch.stft and torch.istft take them.
struct StftOptions {
  std::optional<int64_t> n_fft = std::nullopt;       // only an inverse can do without it
  std::optional<int64_t> hop_length = std::nullopt;  // n_fft / 4
  std::optional<int64_t> win_length = std::nullopt;  // that of the window's values, or n_fft
  Window window = {};
  bool center = true;
  PaddingMode pad_mode = PaddingMode::reflect;
  bool normalized = false;
  int64_t axis = -1;  // of the samples: in the input, or in the result of an inverse
};

// As librosa.filters.mel takes them.
struct MelOptions {
  double sr;
  int64_t n_mels = 128;
  double fmin = 0;
  std::optional<double> fmax = std::nullopt;  // sr / 2
  bool htk = false;
  bool slaney_norm = true;  // each filter has the same area
};

enum class Log : uint8_t { none, ln, log10, decibels };

struct Levels {
  double power = 2;
  Log log = Log::none;
  double floor = 1e-10;  // under the logarithm
};

struct WhisperOptions {
  WhisperOptions(int64_t n_mels = 80, int64_t axis = -1) : n_mels(n_mels), axis(axis) {}

  int64_t n_mels;
  int64_t axis;
};

// These three give the batch's axes, followed by (bins or mels, frames).
PLANISH_API Array stft(const Array& x, const StftOptions&, const Placement& = {});
PLANISH_API Array spectrogram(const Array& x, const StftOptions&, double power = 2,
                              const Placement& = {});
PLANISH_API Array mel_spectrogram(const Array& x, const StftOptions&, const MelOptions&,
                                  const Levels& = {}, const Placement& = {});

// (n_mels, n_fft / 2 + 1), in float64.
PLANISH_API Array mel_filters(int64_t n_fft, const MelOptions&);

// Whisper's features of 16 kHz audio: (..., n_mels, samples / 160). Integers are PCM, whose
// full range is from -1 to 1.
PLANISH_API Array whisper_log_mel(const Array& audio, const WhisperOptions& = {},
                                  const Placement& = {});

// A sample at which every window is zero comes back as zero.
PLANISH_API Array istft(const Array& spectrum, const StftOptions& = {},
                        std::optional<int64_t> length = std::nullopt, const Placement& = {});

enum class Mode : uint8_t { full, same, valid };

// As scipy.signal's functions of these names, along one axis, with 1-D taps.
PLANISH_API Array convolve(const Array& x, const Array& taps, Mode = Mode::full, int64_t axis = -1,
                           const Placement& = {});
PLANISH_API Array correlate(const Array& x, const Array& taps, Mode = Mode::full, int64_t axis = -1,
                            const Placement& = {});

// Its results are those of stft(). Throws ValueError for circular padding, which needs the end of
// the signal at its start.
struct PLANISH_API StftStream : Stream {
  explicit StftStream(const StftOptions& options);
};

// Takes chunks of (..., bins, frames).
struct PLANISH_API IstftStream : Stream {
  explicit IstftStream(const StftOptions& options);

  // Ends the signal, and returns the remaining samples, of `length` in all if that is given.
  Array flush(std::optional<int64_t> length = std::nullopt, const Placement& placement = {}) {
    return finish(length, placement);
  }
};

}  // namespace planish::signal
