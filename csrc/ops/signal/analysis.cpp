// stft and the spectrograms, as one operation that whole signals and streams share.
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "core/signal/stages.h"
#include "cpu/fft/fft.h"
#include "cpu/signal/signal.h"
#include "gpu/signal/signal.h"
#include "ops/convert.h"
#include "ops/signal/audio.h"
#include "ops/signal/choices.h"
#include "ops/signal/lines.h"
#include "ops/signal/mel.h"
#include "ops/signal/ragged.h"
#include "ops/signal/setup.h"
#include "ops/signal/two_sided.h"
#include "planish/math.h"

namespace planish::signal {
namespace {

using fourier::Reduction;
using Kind = Reduction::Kind;

// A GPU's group holds too few frames this long to write rows of bins at full speed. On an H100,
// keeping each frame's bins together, as torch does, is 1.2 to 1.6 times as fast.
constexpr int64_t kShortestFrameStoredWhole = 512;

// What takes the integers of PCM to [-1, 1). Unsigned ones are centred on half of their range,
// which this subtracts from `samples`, their copy in float32.
double centre_pcm(DType pcm, const Array& samples) {
  const float half_range = std::ldexp(1.0F, bits_of(pcm) - 1);
  if (kind_of(pcm) == DTypeKind::unsigned_integer) {
    math::subtract(samples, Array::wrap(&half_range, DType::float32, {}),
                   {.out = &samples, .device = samples.device()});
  }
  return 1 / half_range;
}

double log_scale_of(Log log) {
  switch (log) {
    case Log::none: return 0;
    case Log::ln: return 1;
    case Log::log10: return std::numbers::log10e;
    default: return 10 * std::numbers::log10e;
  }
}

// What follows each frame's transform.
struct Features {
  Kind kind = Kind::spectrum;
  Levels levels = {};
  std::optional<MelOptions> mel = std::nullopt;
  bool is_whisper = false;  // integers are PCM, and the mels end as Whisper's levels
  std::optional<MfccOptions> cepstrum = std::nullopt;
};

const Array* lengths_in(Operands inputs) { return inputs.size() > 1 ? inputs[1] : nullptr; }

// stft, and the spectrograms that are made from it. Its inputs are x and any lengths.
struct Analysis final : Operation {
  Analysis(std::string_view function, const StftOptions& options, const Features& given)
      : Operation(function), setup(function, options), features(given) {
    if (options.return_complex) fail<ValueError>(name, "return_complex is only for an inverse");
    if (features.mel) features.mel = own_mel_options(name, setup.n_fft, *features.mel);
    if (features.cepstrum) basis = cepstral_basis(name, features.mel->n_mels, *features.cepstrum);
    const Levels& levels = features.levels;
    if (!(levels.power > 0) || !std::isfinite(levels.power)) {
      fail<ValueError>(name, "power must be a positive number, got ", levels.power);
    }
    if (!(levels.floor >= 0))
      fail<ValueError>(name, "floor must be at least 0, got ", levels.floor);
    if (levels.top_db && (!(*levels.top_db >= 0) || levels.log != Log::decibels)) {
      fail<ValueError>(name, "top_db must be at least 0, with log 'db', got ", *levels.top_db);
    }
  }

  // Whisper keeps eight decades under a clip's peak, and maps them to about [-1, 1].
  std::optional<planish::spectrogram::Range<double>> range() const {
    if (features.is_whisper) return {{.depth = 8, .offset = 4, .scale = 0.25}};
    if (features.levels.top_db)
      return {{.depth = *features.levels.top_db, .offset = 0, .scale = 1}};
    return std::nullopt;
  }

  // One fewer for Whisper than a centred transform has: it drops the last.
  int64_t frames_in(int64_t samples) const {
    return features.is_whisper ? samples / setup.hop : setup.frames_in(samples);
  }

  bool is_pcm(const Array& x) const {
    return features.is_whisper && kind_of(x.dtype()) != DTypeKind::floating;
  }
  DType readable(const Array& x) const {
    return is_pcm(x) ? DType::float32 : float_holding(x.dtype());
  }

  int64_t frames_of(std::string_view argument, const Array& x) const;

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::vector<Keyword> keywords() const override;

  std::shared_ptr<const Operation> keep() const override {
    const auto kept = std::make_shared<Analysis>(*this);
    kept->setup.own_window();
    return kept;
  }

  // A range depends on the whole clip, and circular padding on both of its ends.
  std::optional<Sliding> sliding(Operands inputs) const override {
    if (range() || lengths_in(inputs) != nullptr ||
        (setup.pad > 0 && setup.pad_mode == PaddingMode::circular))
      return std::nullopt;
    const Array& x = *inputs[0];
    return Sliding{normalize_axis(name, setup.axis, x.rank()), x.rank(), readable(x)};
  }

  // A reflection reads one sample more than it pads, at either end.
  int64_t frames_ready(int64_t seen) const override {
    const int64_t slack = seen + setup.pad - setup.n_fft;
    const bool can_pad = setup.pad_mode != PaddingMode::reflect || seen > setup.pad;
    return slack >= 0 && can_pad ? slack / setup.hop + 1 : 0;
  }

  int64_t first_needed(int64_t seen, int64_t made) const override {
    return std::min(made * setup.hop - setup.pad, seen - setup.pad - 1);
  }

  Setup setup;
  Features features;
  std::shared_ptr<const Array> basis;  // of the cepstrum
};

int64_t Analysis::frames_of(std::string_view argument, const Array& x) const {
  const int64_t samples = x.shape()[time_axis(name, argument, x, setup.axis, setup.n_fft / 2)];
  if (frames_in(samples) == 0 && !features.is_whisper) {
    fail<ValueError>(name, "the signal has ", samples, " samples, too few for a frame of n_fft ",
                     setup.n_fft);
  }
  return frames_in(samples);
}

Signature Analysis::infer(Operands inputs, const Stretch& stretch) const {
  const Array& x = *inputs[0];
  const std::string_view argument = features.is_whisper ? "audio" : stretch.frames ? "chunk" : "x";
  if (x.rank() == 0)
    fail<ValueError>(name, argument, " must have an axis of samples, but has shape ()");
  if (features.kind != Kind::spectrum) check_real(name, argument, x);
  // These come from arithmetic or from a list, and their range says nothing of their level.
  if (is_pcm(x) && (kind_of(x.dtype()) == DTypeKind::boolean || bits_of(x.dtype()) > 32)) {
    fail<TypeError>(name,
                    "audio must be floats from -1 to 1, or PCM of up to 32 bits, but has dtype ",
                    x.dtype());
  }
  const int64_t count = stretch.frames ? *stretch.frames : frames_of(argument, x);
  Dims shape = x.shape();
  shape.erase(normalize_axis(name, setup.axis, x.rank()));
  check_lengths(name, lengths_in(inputs), shape);
  const int64_t all_frames = with_one_batch_axis(shape, 0)[0] * count;
  const int64_t rows = features.mel    ? features.mel->n_mels
                       : is_complex(x) ? setup.n_fft
                                       : setup.bins();
  shape.push_back(basis ? basis->shape()[0] : rows);
  shape.push_back(count);
  const DType dtype =
      (features.kind == Kind::spectrum ? complex_result_of : real_result_of)(readable(x));
  return {{shape, dtype}, setup.workload(all_frames, readable(x))};
}

void Analysis::run(Call& call, Operands inputs) const {
  const Array& x = *inputs[0];
  const Array clips = x.transpose(with_last(normalize_axis(name, setup.axis, x.rank()), x.rank()));
  const DType real = real_result_of(readable(x));
  const bool on_cpu = call.device() == Device::cpu;
  const Array audio = as_clips(call.input(clips, Strides::any, readable(x)), 1);
  const bool by_frames = !on_cpu && x.device() == call.device() && call.out() == nullptr &&
                         !features.mel && setup.n_fft >= kShortestFrameStoredWhole;
  const Array& result = call.output(Strides::any, InPlace::unsafe,
                                    by_frames ? with_last(x.rank() - 1, x.rank() + 1) : Dims{});
  if (result.size() == 0) return;

  const int64_t start =
      call.stretch().first_output * setup.hop - setup.pad - call.stretch().first_input;
  const auto window = setup.window_on(call.device(), real);
  double scale = setup.normalized ? 1 / std::sqrt(static_cast<double>(setup.n_fft)) : 1;
  if (is_pcm(x)) scale *= centre_pcm(x.dtype(), audio);
  const Levels& levels = features.levels;
  Reduction reduction{.kind = features.kind,
                      .exponent = levels.power,
                      .log_scale = log_scale_of(levels.log),
                      .floor = levels.floor};
  std::shared_ptr<const MelTables> mel;
  if (features.mel) {
    mel = mel_tables(setup.function, setup.n_fft, *features.mel, call.device(), real);
    reduction.bands = &mel->bands;
    reduction.weights = &mel->weights;
  }

  const auto transform_real = [&](const Array& samples, const Array& output) {
    (on_cpu ? cpu::signal::analyse : gpu::signal::analyse)(
        {&samples,
         &output,
         {setup.n_fft, setup.hop, start, window.get(), scale, cpu::fft::transform_table},
         static_cast<uint32_t>(setup.pad_mode),
         reduction});
  };
  const Ragged ragged{
      name, lengths_in(inputs), [&](int64_t samples) { return frames_in(samples); },
      setup.workload(audio.shape()[0] * result.shape().back(), real).cpu_nanoseconds};
  write_as_clips(result, 2, [&](const Array& all) {
    analyse_ragged(ragged, audio, all, [&](const Array& samples, const Array& output) {
      const bool is_apart = basis || (range() && !output.layout().is_dense());
      const Array mels =
          is_apart ? Array::empty({output.shape()[0], features.mel->n_mels, output.shape()[2]},
                                  real, output.device())
                   : output;
      is_complex(x) ? analyse_complex(samples, mels, transform_real)
                    : transform_real(samples, mels);
      if (const auto kept = range()) {
        (on_cpu ? cpu::signal::limit_range : gpu::signal::limit_range)(mels, *kept);
      }
      if (basis) {
        conv1d(mels, dense_copy(basis->expand(2), real), nullptr, {}, nullptr,
               {.out = &output, .device = output.device()});
      } else if (is_apart) {
        convert_into(mels, output);
      }
    });
  });
}

std::vector<Keyword> Analysis::keywords() const {
  const Keyword::Operand x{0};
  const Keyword lengths{"lengths", Keyword::Operand{1}};
  if (features.is_whisper)
    return {{"audio", x}, {"n_mels", features.mel->n_mels}, {"axis", setup.axis}, lengths};
  std::vector<Keyword> all = setup.keywords();
  all.insert(all.end(), {{"x", x}, lengths, {"pad_mode", name_in(kPadModes, setup.pad_mode)}});
  const Levels& levels = features.levels;
  if (features.kind != Kind::spectrum) all.push_back({"power", levels.power});
  if (!features.mel) return all;
  const MelOptions& mel = *features.mel;
  all.insert(all.end(),
             {{"sr", mel.sr},
              {"n_mels", mel.n_mels},
              {"fmin", mel.fmin},
              {"fmax", mel.fmax},
              {"htk", mel.htk},
              {"norm", mel.slaney_norm ? "slaney" : Keyword::Value()},
              {"log", levels.log == Log::none ? Keyword::Value() : name_in(kLogs, levels.log)},
              {"floor", levels.floor},
              {"top_db", levels.top_db},
              {"filters", mel.filters}});
  if (const auto& cepstrum = features.cepstrum) {
    all.insert(all.end(), {{"n_mfcc", cepstrum->n_mfcc}, {"lifter", cepstrum->lifter}});
  }
  return all;
}

std::shared_ptr<const Operation> streamed_analysis(std::string_view function,
                                                   const StftOptions& options,
                                                   const Features& features) {
  const Analysis analysis(function, options, features);
  refuse_lengths(function, options);
  if (analysis.range()) fail<ValueError>(function, "top_db cannot stream");
  if (options.center && options.pad_mode == PaddingMode::circular) {
    fail<ValueError>(analysis.name, "pad_mode 'circular' cannot stream");
  }
  return analysis.keep();
}

Array analyse(const Array& x, std::string_view function, const StftOptions& options,
              const Features& features, const Placement& placement) {
  return execute(Analysis(function, options, features), std::array{&x, pointer_to(options.lengths)},
                 placement);
}

}  // namespace

Array stft(const Array& x, const StftOptions& options, const Placement& placement) {
  return analyse(x, "stft", options, {}, placement);
}

Array spectrogram(const Array& x, const StftOptions& options, double power,
                  const Placement& placement) {
  return analyse(x, "spectrogram", options, {Kind::power, {power}}, placement);
}

Array mel_spectrogram(const Array& x, const StftOptions& options, const MelOptions& mel,
                      const Levels& levels, const Placement& placement) {
  return analyse(x, "mel_spectrogram", options, {Kind::mel, levels, mel}, placement);
}

Array mfcc(const Array& x, const StftOptions& options, const MelOptions& mel,
           const MfccOptions& cepstrum, const Placement& placement) {
  return analyse(x, "mfcc", options, {Kind::mel, cepstrum.levels, mel, false, cepstrum}, placement);
}

Array whisper_log_mel(const Array& audio, const WhisperOptions& options,
                      const Placement& placement) {
  const MelOptions mel{.sr = 16'000, .n_mels = options.n_mels};
  return analyse(
      audio, "whisper_log_mel",
      {.n_fft = 400, .hop_length = 160, .axis = options.axis, .lengths = options.lengths},
      {Kind::mel, {.log = Log::log10}, mel, true}, placement);
}

StftStream::StftStream(const StftOptions& options)
    : Stream(streamed_analysis("StftStream", options, {})) {}

MelStream::MelStream(const StftOptions& options, const MelOptions& mel, const Levels& levels)
    : Stream(streamed_analysis("MelStream", options, {Kind::mel, levels, mel})) {}

}  // namespace planish::signal
