// Short-time transforms, spectrograms and filters. One axis of `x` is time, and any others are a
// batch. Precision follows the data, as in planish/conv.h.
//
// With the default axis of -1, an `x` that looks like (samples, channels) is refused. An axis that
// is counted from the start is taken at its word.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "planish/array.h"
#include "planish/conv.h"

namespace planish::conv {
class Ahead;
}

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
  // The samples in each clip, with the shape of the batch or of its first axes. A clip then gives
  // the frames that it gives alone, followed by zeros. Not for an inverse or a stream.
  std::optional<Array> lengths = std::nullopt;
  // Only for an inverse: the spectrum has all n_fft bins, and the samples are complex.
  bool return_complex = false;
};

// As librosa.filters.mel takes them.
struct MelOptions {
  double sr;
  int64_t n_mels = 128;
  double fmin = 0;
  std::optional<double> fmax = std::nullopt;  // sr / 2
  bool htk = false;
  bool slaney_norm = true;  // each filter has the same area
  // (mels, n_fft / 2 + 1), in place of those that the other members describe.
  std::optional<Array> filters = std::nullopt;
};

enum class Log : uint8_t { none, ln, log10, decibels };

struct Levels {
  double power = 2;
  Log log = Log::none;
  double floor = 1e-10;  // under the logarithm
  // With decibels: levels further than this under their clip's peak are raised to that depth.
  std::optional<double> top_db = std::nullopt;
};

struct MfccOptions {
  int64_t n_mfcc = 20;
  double lifter = 0;
  Levels levels = {.log = Log::decibels, .top_db = 80};
};

enum class KaldiWindow : uint8_t { povey, hanning, hamming, blackman, sine, rectangular };

// Those of Kaldi's compute-fbank-feats, with no dither.
struct KaldiOptions {
  double sr = 16000;
  int64_t n_mels = 80;
  double frame_length = 25;  // in milliseconds
  double frame_shift = 10;   // likewise
  double preemphasis_coefficient = 0.97;
  bool remove_dc_offset = true;
  KaldiWindow window_type = KaldiWindow::povey;
  double blackman_coeff = 0.42;
  bool round_to_power_of_two = true;
  bool snip_edges = true;
  double low_freq = 20;
  double high_freq = 0;  // unless positive, counts from sr / 2
  bool use_energy = false;
  bool raw_energy = true;
  double energy_floor = 0;
  bool htk_compat = false;  // the energy comes last, not first
  bool use_log_fbank = true;
  bool use_power = true;
  int64_t axis = -1;
  std::optional<Array> lengths = std::nullopt;  // as in StftOptions
};

struct WhisperOptions {
  WhisperOptions(int64_t n_mels = 80, int64_t axis = -1) : n_mels(n_mels), axis(axis) {}

  int64_t n_mels;
  int64_t axis;
  std::optional<Array> lengths;  // as in StftOptions
};

// These four give the batch's axes, followed by (bins, mels or coefficients, frames). Only
// stft takes complex samples, and gives all n_fft bins of those.
PLANISH_API Array stft(const Array& x, const StftOptions&, const Placement& = {});
PLANISH_API Array spectrogram(const Array& x, const StftOptions&, double power = 2,
                              const Placement& = {});
PLANISH_API Array mel_spectrogram(const Array& x, const StftOptions&, const MelOptions&,
                                  const Levels& = {}, const Placement& = {});
// The orthonormal DCT-II of each frame's levels.
PLANISH_API Array mfcc(const Array& x, const StftOptions&, const MelOptions&,
                       const MfccOptions& = {}, const Placement& = {});

// (..., frames, mels), with one more column for the energy. Integers keep their values.
PLANISH_API Array kaldi_fbank(const Array& x, const KaldiOptions& = {}, const Placement& = {});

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

// As scipy.signal's functions of these names, along one axis. Taps with more than one axis are a
// filter for each channel: their axes are the last of x, and all but time broadcast.
PLANISH_API Array convolve(const Array& x, const Array& taps, Mode = Mode::full, int64_t axis = -1,
                           const Placement& = {});
PLANISH_API Array correlate(const Array& x, const Array& taps, Mode = Mode::full, int64_t axis = -1,
                            const Placement& = {});

// Of the lower Nyquist frequency, `high` is flat within 0.02 dB to 0.9, and 120 dB down from 1.
// `fast` is as far down, but flat only within 0.5 dB to 0.8.
enum class Quality : uint8_t { high, fast };

struct ResampleOptions {
  double orig_sr;
  double target_sr;
  Quality quality = Quality::high;
  int64_t axis = -1;
};

// Gives ceil(samples * target_sr / orig_sr) samples, with no delay. Beyond its ends, x is zero.
PLANISH_API Array resample(const Array& x, const ResampleOptions&, const Placement& = {});

// As scipy.signal.sosfilt. `sos` is (sections, 6).
PLANISH_API Array sosfilt(const Array& sos, const Array& x, int64_t axis = -1,
                          const Placement& = {});

// The same from the states `zi`. Also gives the final ones, in float64 or complex128 on `cpu`.
PLANISH_API std::pair<Array, Array> sosfilt(const Array& sos, const Array& x, const Array& zi,
                                            int64_t axis = -1, const Placement& = {});

// Its results are those of stft(). Throws ValueError for circular padding, which needs the end of
// the signal at its start.
struct PLANISH_API StftStream : Stream {
  explicit StftStream(const StftOptions& options);
};

// Its results are those of mel_spectrogram(). Also throws for top_db, which needs the whole clip.
struct PLANISH_API MelStream : Stream {
  MelStream(const StftOptions& options, const MelOptions& mel, const Levels& levels = {});
};

// Takes chunks of (..., bins, frames).
struct PLANISH_API IstftStream : Stream {
  explicit IstftStream(const StftOptions& options);

  // Ends the signal, and returns the remaining samples, of `length` in all if that is given.
  Array flush(std::optional<int64_t> length = std::nullopt, const Placement& placement = {}) {
    return finish(length, placement);
  }
};

struct PLANISH_API ResampleStream : Stream {
  explicit ResampleStream(const ResampleOptions& options);
};

// Gives as many samples as each chunk has.
struct PLANISH_API SosfiltStream : Stream {
  explicit SosfiltStream(const Array& sos, int64_t axis = -1);
};

// The full convolution, of real samples and taps. It is used as a Stream is, and gives as many
// samples as each chunk has.
class PLANISH_API ConvolveStream {
 public:
  // Prepares for float32 chunks. A first chunk of another kind takes milliseconds.
  explicit ConvolveStream(const Array& taps, int64_t axis = -1);

  Array operator()(const Array& chunk, const Placement& placement = {});
  // Returns one sample fewer than there are taps.
  Array flush(const Placement& placement = {});
  void reset() {
    empty_chunk_.reset();
    input_ = {};
    pages_ = nullptr;
    ahead_ = nullptr;
  }

 private:
  struct Plan;

  bool has_begun() const { return ahead_ != nullptr; }
  void accept(const Array& chunk, int axis, Device device);
  Array advance(const Array& lines, Device device);
  Array samples(int64_t first, int64_t end, int64_t line) const;
  void forget(int64_t begin, int64_t end);

  Array taps_;
  int64_t axis_;
  std::optional<Array> empty_chunk_;  // with the batch and dtype of the chunks
  std::shared_ptr<const Plan> plan_;
  History input_;                                          // the latest samples
  std::shared_ptr<const std::map<int64_t, Array>> pages_;  // older ones, by their first
  std::shared_ptr<const conv::Ahead> ahead_;
};

}  // namespace planish::signal
