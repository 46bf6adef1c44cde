// Short-time transforms, spectrograms and filters. The last axis of `x` is time; any before it are
// a batch. Precision follows the data, as in planish/fft.h.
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

// These three give (..., bins or mels, frames).
PLANISH_API Array stft(const Array& x, const StftOptions&, const Placement& = {});
PLANISH_API Array spectrogram(const Array& x, const StftOptions&, double power = 2,
                              const Placement& = {});
PLANISH_API Array mel_spectrogram(const Array& x, const StftOptions&, const MelOptions&,
                                  const Levels& = {}, const Placement& = {});

// (n_mels, n_fft / 2 + 1), in float64.
PLANISH_API Array mel_filters(int64_t n_fft, const MelOptions&);

// Whisper's features of 16 kHz audio: (..., n_mels, samples / 160).
PLANISH_API Array whisper_log_mel(const Array& audio, int64_t n_mels = 80, const Placement& = {});

// A sample at which every window is zero comes back as zero.
PLANISH_API Array istft(const Array& spectrum, const StftOptions& = {},
                        std::optional<int64_t> length = std::nullopt, const Placement& = {});

enum class Mode : uint8_t { full, same, valid };

// As scipy.signal's functions of these names, along one axis, with 1-D taps.
PLANISH_API Array convolve(const Array& x, const Array& taps, Mode = Mode::full, int64_t axis = -1,
                           const Placement& = {});
PLANISH_API Array correlate(const Array& x, const Array& taps, Mode = Mode::full, int64_t axis = -1,
                            const Placement& = {});

struct Frames;

// The streams take chunks of any length, and their results, joined, are those of one call. A call
// that throws leaves a stream as it was. Each is for one thread at a time.
class PLANISH_API StftStream {
 public:
  // Throws ValueError for circular padding, which needs the end of the signal at its start.
  explicit StftStream(const StftOptions& options);

  // Returns every frame that the samples so far complete.
  Array operator()(const Array& chunk, const Placement& = {});

  // Returns the remaining frames, and makes the stream ready for another signal.
  Array flush(const Placement& = {});

 private:
  Array emit(const Array& held, int64_t until, const Placement&) const;

  std::shared_ptr<const Frames> frames_;
  std::optional<Array> held_;  // the samples from `dropped_` on
  int64_t dropped_ = 0;
  int64_t emitted_ = 0;
};

class PLANISH_API IstftStream {
 public:
  explicit IstftStream(const StftOptions& options);

  // Takes (..., bins, frames), and returns every sample that later frames cannot change.
  Array operator()(const Array& chunk, const Placement& = {});

  // Returns the remaining samples, of `length` in all if that is given, and makes the stream ready
  // for another signal.
  Array flush(std::optional<int64_t> length = std::nullopt, const Placement& = {});

 private:
  Array emit(const Array& held, int64_t until, const Placement&) const;

  std::shared_ptr<const Frames> frames_;
  std::optional<Array> held_;  // the frames from `dropped_` on
  int64_t dropped_ = 0;
  int64_t emitted_ = 0;
};

}  // namespace planish::signal
