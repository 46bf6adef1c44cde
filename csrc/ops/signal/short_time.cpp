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
#include "ops/fft_input.h"
#include "ops/signal/mel.h"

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

// A GPU's group holds too few frames this long to write rows of bins at full speed. On an H100,
// keeping each frame's bins together, as torch does, is 1.2 to 1.6 times as fast.
constexpr int64_t kShortestFrameStoredWhole = 512;

// The order that stores (..., bins, frames) as (..., frames, bins).
Dims order_by_frames(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

// An `out` whose batch axes do not merge is written through a dense array.
Strides strides_for(const Placement& placement, int kept) {
  const Array* out = placement.out;
  const bool merges =
      out == nullptr || reshaped(out->layout(), with_one_batch_axis(out->shape(), kept));
  return merges ? Strides::any : Strides::dense;
}

Workload workload_of(const Frames& frames, int64_t all_frames, DType readable) {
  return fft_workload(static_cast<double>(all_frames) * static_cast<double>(frames.bins()),
                      {&frames.n_fft, 1}, readable);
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
  const Frames frames(function, options);
  return analyse(frames, x, -frames.pad, frames.frames_in(x.shape().back()), features, placement);
}

}  // namespace

void check_audio(std::string_view function, std::string_view name, const Array& x) {
  if (x.rank() == 0)
    fail<ValueError>(function, name, " must have an axis of samples, but has shape ()");
  check_real(function, name, x);
}

void check_spectrum(const Frames& frames, std::string_view name, const Array& spectrum) {
  if (spectrum.rank() < 2 || spectrum.shape()[spectrum.rank() - 2] != frames.bins()) {
    fail<ValueError>(frames.function, name, " must have the shape (..., ", frames.bins(),
                     ", frames) for n_fft ", frames.n_fft, ", got ", spectrum.shape());
  }
}

Array analyse(const Frames& frames, const Array& x, int64_t start, int64_t count,
              const Features& features, const Placement& placement) {
  const DType readable = readable_by_fft(x.dtype());
  const DType real = real_result_of(readable);
  Dims shape = x.shape();
  shape.back() = features.mel != nullptr ? features.mel->n_mels : frames.bins();
  shape.push_back(count);

  const int64_t clips = with_one_batch_axis(x.shape(), 1)[0];
  Call call(frames.function, x, placement, workload_of(frames, clips * count, readable));
  const Array audio = as_clips(call.input(x, Strides::any, readable), 1);
  const DType dtype = features.kind == Kind::spectrum ? complex_result_of(readable) : real;
  const bool by_frames = call.device() != Device::cpu && x.device() == call.device() &&
                         placement.out == nullptr && features.mel == nullptr &&
                         frames.n_fft >= kShortestFrameStoredWhole;
  const Strides strides = features.has_whisper_levels ? Strides::dense : strides_for(placement, 2);
  const Array& result = call.output(shape, dtype, strides, InPlace::unsafe,
                                    by_frames ? order_by_frames(shape.size()) : Dims{});
  if (result.size() == 0) return call.finish();

  const Array output = as_clips(result, 2);
  const auto window = frames.window_on(call.device(), real);
  const double scale = frames.normalized ? 1 / std::sqrt(static_cast<double>(frames.n_fft)) : 1;
  MelTables mel;
  if (features.mel != nullptr) mel = mel_tables(frames.n_fft, *features.mel, call.device(), real);
  const Levels& levels = features.levels;
  const fourier::Analysis job{
      &audio,
      &output,
      {frames.n_fft, frames.hop, start, window.get(), scale, cpu::fft::transform_table},
      static_cast<uint32_t>(frames.pad_mode),
      {features.kind, levels.power, mel.bands.get(), mel.weights.get(), log_scale_of(levels.log),
       levels.floor}};

  const bool on_cpu = call.device() == Device::cpu;
  (on_cpu ? cpu::signal::analyse : gpu::signal::analyse)(job);
  if (features.has_whisper_levels) {
    (on_cpu ? cpu::signal::set_whisper_levels : gpu::signal::set_whisper_levels)(output);
  }
  return call.finish();
}

Array synthesise(const Frames& frames, const Array& spectrum, int64_t start, int64_t length,
                 const Placement& placement) {
  const DType readable = readable_by_fft(spectrum.dtype());
  const DType real = real_result_of(readable);
  Dims shape = spectrum.shape();
  shape.erase(shape.size() - 1);
  shape.back() = length;

  Call call(frames.function, spectrum, placement,
            workload_of(frames, spectrum.size() / frames.bins(), readable));
  const Array input = as_clips(call.input(spectrum, Strides::any, readable), 2);
  const Array& result = call.output(shape, real, strides_for(placement, 1));
  if (result.size() == 0) return call.finish();

  const Array output = as_clips(result, 1);
  const auto window = frames.window_on(call.device(), real);
  const auto points = static_cast<double>(frames.n_fft);
  const double scale = 1 / (frames.normalized ? std::sqrt(points) : points);
  const fourier::Synthesis job{
      &input,
      &output,
      {frames.n_fft, frames.hop, start, window.get(), scale, cpu::fft::transform_table},
      frames.window->least_envelope};
  (call.device() == Device::cpu ? cpu::signal::synthesise : gpu::signal::synthesise)(job);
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

Array whisper_log_mel(const Array& audio, int64_t n_mels, const Placement& placement) {
  const Frames frames("whisper_log_mel", {.n_fft = 400, .hop_length = 160});
  const MelOptions mel{.sr = 16'000, .n_mels = n_mels};
  check_audio(frames.function, "audio", audio);
  check_mel_options(frames.function, mel);
  // One fewer than a centred transform has: Whisper drops the last.
  const int64_t count = audio.shape().back() / frames.hop;
  return analyse(frames, audio, -frames.pad, count, {Kind::mel, {.log = Log::log10}, &mel, true},
                 placement);
}

Array istft(const Array& spectrum, const StftOptions& options, std::optional<int64_t> length,
            const Placement& placement) {
  if (spectrum.rank() < 2) {
    fail<ValueError>("istft", "spectrum must have the shape (..., bins, frames), got ",
                     spectrum.shape());
  }
  if (length && *length < 0) fail<ValueError>("istft", "length must be at least 0, got ", *length);
  const Frames frames("istft", options, spectrum.shape()[spectrum.rank() - 2]);
  check_spectrum(frames, "spectrum", spectrum);
  frames.check_invertible();
  return synthesise(frames, spectrum, -frames.pad,
                    length.value_or(frames.samples_in(spectrum.shape().back())), placement);
}

}  // namespace planish::signal
