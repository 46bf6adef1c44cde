#include "ops/signal/short_time.h"

#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "core/views.h"
#include "cpu/fft/fft.h"
#include "cpu/signal/signal.h"
#include "gpu/signal/signal.h"
#include "ops/call.h"
#include "ops/convert.h"
#include "ops/signal/audio.h"
#include "ops/signal/mel.h"
#include "planish/math.h"

namespace planish::signal {
namespace {

using fourier::Reduction;
using Kind = Reduction::Kind;

// One axis of clips, and then the last `kept` axes.
Dims with_one_batch_axis(const Dims& shape, int kept) {
  Dims flat{1};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis < shape.size() - kept) flat[0] *= shape[axis];
    if (axis >= shape.size() - kept) flat.push_back(shape[axis]);
  }
  return flat;
}

Array as_clips(const Array& array, int kept) {
  return array.reshape(with_one_batch_axis(array.shape(), kept));
}

// Calls write(clips) to fill `result`: through a dense array, if its batch axes do not merge.
template <class Write>
void write_as_clips(const Array& result, int kept, const Write& write) {
  const Dims shape = with_one_batch_axis(result.shape(), kept);
  if (const auto layout = reshaped(result.layout(), shape))
    return write(result.with_layout(*layout));
  const Array dense = Array::empty(shape, result.dtype(), result.device());
  write(dense);
  convert_into(dense.reshape(result.shape()), result);
}

// The order of axes that moves one to the end.
Dims with_last(int axis, int rank) {
  Dims order;
  for (int other = 0; other < rank; ++other) {
    if (other != axis) order.push_back(other);
  }
  order.push_back(axis);
  return order;
}

// A GPU's group holds too few frames this long to write rows of bins at full speed. On an H100,
// keeping each frame's bins together, as torch does, is 1.2 to 1.6 times as fast.
constexpr int64_t kShortestFrameStoredWhole = 512;

Workload workload_of(const Setup& setup, int64_t all_frames, DType readable) {
  return fft_workload(static_cast<double>(all_frames) * static_cast<double>(setup.bins()),
                      {&setup.n_fft, 1}, readable);
}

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

Array analyse_whole(std::string_view function, const Array& x, const StftOptions& options,
                    const Features& features, const Placement& placement) {
  check_audio(function, "x", x);
  if (features.mel != nullptr) check_mel_options(function, *features.mel);
  const Levels& levels = features.levels;
  if (!(levels.power > 0) || !std::isfinite(levels.power)) {
    fail<ValueError>(function, "power must be a positive number, got ", levels.power);
  }
  if (!(levels.floor >= 0))
    fail<ValueError>(function, "floor must be at least 0, got ", levels.floor);
  const Setup setup(function, options);
  const int64_t samples = x.shape()[time_axis(function, "x", x, setup.axis, setup.n_fft / 2)];
  if (setup.frames_in(samples) == 0) {
    fail<ValueError>(function, "the signal has ", samples,
                     " samples, too few for a frame of n_fft ", setup.n_fft);
  }
  return analyse(setup, x, -setup.pad, setup.frames_in(samples), features, placement);
}

}  // namespace

void check_audio(std::string_view function, std::string_view name, const Array& x) {
  if (x.rank() == 0)
    fail<ValueError>(function, name, " must have an axis of samples, but has shape ()");
  check_real(function, name, x);
}

Array analyse(const Setup& setup, const Array& x, int64_t start, int64_t count,
              const Features& features, const Placement& placement) {
  const Array clips =
      x.transpose(with_last(normalize_axis(setup.function, setup.axis, x.rank()), x.rank()));
  const bool is_pcm = features.is_whisper && kind_of(x.dtype()) != DTypeKind::floating;
  const DType readable = is_pcm ? DType::float32 : readable_samples(x.dtype());
  const DType real = real_result_of(readable);
  Dims shape = clips.shape();
  shape.back() = features.mel != nullptr ? features.mel->n_mels : setup.bins();
  shape.push_back(count);

  const int64_t all_frames = with_one_batch_axis(clips.shape(), 1)[0] * count;
  Call call(setup.function, x, placement, workload_of(setup, all_frames, readable));
  const bool on_cpu = call.device() == Device::cpu;
  const Array audio = as_clips(call.input(clips, Strides::any, readable), 1);
  const bool by_frames = !on_cpu && x.device() == call.device() && placement.out == nullptr &&
                         features.mel == nullptr && setup.n_fft >= kShortestFrameStoredWhole;
  const Array& result =
      call.output(shape, features.kind == Kind::spectrum ? complex_result_of(readable) : real,
                  features.is_whisper ? Strides::dense : Strides::any, InPlace::unsafe,
                  by_frames ? with_last(shape.size() - 2, shape.size()) : Dims{});
  if (result.size() == 0) return call.finish();

  const auto window = setup.window_on(call.device(), real);
  double scale = setup.normalized ? 1 / std::sqrt(static_cast<double>(setup.n_fft)) : 1;
  if (is_pcm) scale *= centre_pcm(x.dtype(), audio);
  const Levels& levels = features.levels;
  Reduction reduction{.kind = features.kind,
                      .exponent = levels.power,
                      .log_scale = log_scale_of(levels.log),
                      .floor = levels.floor};
  std::shared_ptr<const MelTables> mel;
  if (features.mel != nullptr) {
    mel = mel_tables(setup.function, setup.n_fft, *features.mel, call.device(), real);
    reduction.bands = &mel->bands;
    reduction.weights = &mel->weights;
  }

  write_as_clips(result, 2, [&](const Array& output) {
    (on_cpu ? cpu::signal::analyse : gpu::signal::analyse)(
        {&audio,
         &output,
         {setup.n_fft, setup.hop, start, window.get(), scale, cpu::fft::transform_table},
         static_cast<uint32_t>(setup.pad_mode),
         reduction});
    if (features.is_whisper) {
      (on_cpu ? cpu::signal::set_whisper_levels : gpu::signal::set_whisper_levels)(output);
    }
  });
  return call.finish();
}

Array synthesise(const Setup& setup, const Array& spectrum, int64_t start, int64_t length,
                 const Placement& placement) {
  const DType readable = readable_samples(spectrum.dtype());
  const DType real = real_result_of(readable);
  const int rank = spectrum.rank() - 1;
  const int axis = normalize_axis(setup.function, setup.axis, rank);
  Dims shape(std::span(spectrum.shape().begin(), rank - 1));
  shape.insert(axis, length);

  Call call(setup.function, spectrum, placement,
            workload_of(setup, spectrum.size() / setup.bins(), readable));
  const Array input = as_clips(call.input(spectrum, Strides::any, readable), 2);
  const Array result = call.output(shape, real).transpose(with_last(axis, rank));
  if (result.size() == 0) return call.finish();

  const auto window = setup.window_on(call.device(), real);
  const auto points = static_cast<double>(setup.n_fft);
  const double scale = 1 / (setup.normalized ? std::sqrt(points) : points);
  write_as_clips(result, 1, [&](const Array& output) {
    (call.device() == Device::cpu ? cpu::signal::synthesise : gpu::signal::synthesise)(
        {&input,
         &output,
         {setup.n_fft, setup.hop, start, window.get(), scale, cpu::fft::transform_table},
         setup.least_envelope()});
  });
  return call.finish();
}

Array stft(const Array& x, const StftOptions& options, const Placement& placement) {
  return analyse_whole("stft", x, options, {}, placement);
}

Array spectrogram(const Array& x, const StftOptions& options, double power,
                  const Placement& placement) {
  return analyse_whole("spectrogram", x, options, {Kind::power, {power}}, placement);
}

Array mel_spectrogram(const Array& x, const StftOptions& options, const MelOptions& mel,
                      const Levels& levels, const Placement& placement) {
  return analyse_whole("mel_spectrogram", x, options, {Kind::mel, levels, &mel}, placement);
}

Array whisper_log_mel(const Array& audio, const WhisperOptions& options,
                      const Placement& placement) {
  const Setup setup("whisper_log_mel", {.n_fft = 400, .hop_length = 160, .axis = options.axis});
  const MelOptions mel{.sr = 16'000, .n_mels = options.n_mels};
  check_audio(setup.function, "audio", audio);
  check_mel_options(setup.function, mel);
  // These come from arithmetic or from a list, and their range says nothing of their level.
  const DTypeKind kind = kind_of(audio.dtype());
  if (kind == DTypeKind::boolean || (kind != DTypeKind::floating && bits_of(audio.dtype()) > 32)) {
    fail<TypeError>(setup.function, "audio must be floats from -1 to 1, or PCM of up to 32 bits, ",
                    "but has dtype ", audio.dtype());
  }
  const int axis = time_axis(setup.function, "audio", audio, setup.axis, setup.pad);
  // One fewer than a centred transform has: Whisper drops the last.
  const int64_t count = audio.shape()[axis] / setup.hop;
  return analyse(setup, audio, -setup.pad, count, {Kind::mel, {.log = Log::log10}, &mel, true},
                 placement);
}

Array istft(const Array& spectrum, const StftOptions& options, std::optional<int64_t> length,
            const Placement& placement) {
  if (length && *length < 0) fail<ValueError>("istft", "length must be at least 0, got ", *length);
  Setup setup("istft", options, &spectrum);
  setup.prepare_inverse();
  return synthesise(setup, spectrum, -setup.pad,
                    length.value_or(setup.samples_in(spectrum.shape().back())), placement);
}

}  // namespace planish::signal
