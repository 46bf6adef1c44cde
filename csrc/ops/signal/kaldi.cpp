// kaldi_fbank: a mel spectrogram whose frames are prepared as Kaldi does.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/fft/fft.h"
#include "cpu/signal/kaldi_frames.h"
#include "gpu/signal/filters.h"
#include "ops/signal/audio.h"
#include "ops/signal/choices.h"
#include "ops/signal/lines.h"
#include "ops/signal/mel.h"
#include "ops/signal/ragged.h"

namespace planish::signal {
namespace {

constexpr double kLeastEnergy = std::numeric_limits<float>::epsilon();
constexpr int64_t kLongestFrame = 1 << 20;
constexpr int64_t kMostMels = 1 << 12;
constexpr double kSampleNanoseconds = 0.35;

double window_at(const KaldiOptions& options, double angle) {
  const double hann = 0.5 - 0.5 * std::cos(angle);
  const double blackman = options.blackman_coeff;
  switch (options.window_type) {
    case KaldiWindow::povey: return std::pow(hann, 0.85);
    case KaldiWindow::hanning: return hann;
    case KaldiWindow::hamming: return 0.08 + 0.92 * hann;
    case KaldiWindow::sine: return std::sin(angle / 2);
    case KaldiWindow::blackman:
      return blackman - 0.5 * std::cos(angle) + (0.5 - blackman) * std::cos(2 * angle);
    default: return 1;
  }
}

// Kaldi truncates, in float32.
int64_t samples_of(std::string_view name, double milliseconds, double sr, int64_t least) {
  const auto samples = static_cast<float>(sr * 0.001 * milliseconds);
  if (!(samples >= static_cast<float>(least) && samples <= kLongestFrame)) {
    fail<ValueError>("kaldi_fbank", name, " must be from ", least, " to ", kLongestFrame,
                     " samples, but is ", milliseconds, " ms at the rate ", sr);
  }
  return static_cast<int64_t>(samples);
}

struct Tables {
  Array window;
  Array ones;
  MelTables mels;

  size_t bytes() const { return mels.bytes() + 16 * ones.size(); }
};

// Its inputs are x and, if they are given, the lengths.
struct Fbank final : Copyable<Fbank> {
  explicit Fbank(const KaldiOptions& given);

  int64_t frames_in(int64_t samples) const {
    if (!options.snip_edges) return (samples + hop / 2) / hop;
    return samples < length ? 0 : (samples - length) / hop + 1;
  }

  // Of the first frame.
  int64_t start() const { return options.snip_edges ? 0 : hop / 2 - length / 2; }

  static DType dtype_for(const Array& x) { return real_result_of(float_holding(x.dtype())); }

  Signature infer(Operands inputs, const Stretch& stretch) const override {
    const Array& x = *inputs[0];
    check_real(name, "x", x);
    const int axis = time_axis(name, "x", x, options.axis, stretch.frames ? 0 : length / 2);
    Spec result{x.shape(), dtype_for(x)};
    result.shape.erase(axis);
    check_lengths(name, inputs[1], result.shape);
    result.shape.push_back(stretch.frames.value_or(frames_in(x.shape()[axis])));
    const double samples = result.size() * static_cast<double>(n_fft);
    result.shape.push_back(options.n_mels + options.use_energy);
    return {result,
            {kSampleNanoseconds * samples, result.dtype == DType::float64,
             4 * (result.size() + static_cast<double>(x.size()))}};
  }

  void run(Call& call, Operands inputs) const override;
  std::vector<Keyword> keywords() const override;

  std::optional<Sliding> sliding(Operands inputs) const override {
    if (inputs[1] != nullptr) return std::nullopt;
    const Array& x = *inputs[0];
    return Sliding{normalize_axis(name, options.axis, x.rank()), x.rank() - 1, dtype_for(x)};
  }

  int64_t frames_ready(int64_t seen) const override {
    const int64_t slack = seen - start() - length;
    return slack >= 0 ? std::min(slack / hop + 1, frames_in(seen)) : 0;
  }

  // The last frames may mirror as many samples as they are long.
  int64_t first_needed(int64_t seen, int64_t made) const override {
    return std::min(start() + made * hop, seen - length);
  }

  Tables make_tables(Device device, DType dtype) const;

  template <class T>
  void analyse(const Tables& tables, int64_t first_start, const Array& audio,
               const Array& output) const;

  KaldiOptions options;
  int64_t length;
  int64_t hop;
  int64_t n_fft;
  double high;
};

Fbank::Fbank(const KaldiOptions& given)
    : Copyable("kaldi_fbank"),
      options(given),
      length(samples_of("frame_length", given.frame_length, given.sr, 2)),
      hop(samples_of("frame_shift", given.frame_shift, given.sr, 1)),
      n_fft(given.round_to_power_of_two
                ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length)))
                : length),
      high(given.high_freq > 0 ? given.high_freq : given.sr / 2 + given.high_freq) {
  options.lengths.reset();
  if (options.n_mels < 1 || options.n_mels > kMostMels) {
    fail<ValueError>(name, "n_mels must be from 1 to ", kMostMels, ", got ", options.n_mels);
  }
  if (!(options.low_freq >= 0 && options.low_freq < high && high <= options.sr / 2)) {
    fail<ValueError>(name, "low_freq and high_freq must rise from 0 to ", options.sr / 2,
                     ", but mean ", options.low_freq, " and ", high);
  }
  if (!(options.preemphasis_coefficient >= 0 && options.preemphasis_coefficient <= 1)) {
    fail<ValueError>(name, "preemphasis_coefficient must be from 0 to 1, got ",
                     options.preemphasis_coefficient);
  }
}

Tables Fbank::make_tables(Device device, DType dtype) const {
  const Array window = Array::empty({length}, DType::float64);
  for (int64_t index = 0; index < length; ++index) {
    window.data<double>()[index] =
        window_at(options, 2 * std::numbers::pi * static_cast<double>(index) /
                               static_cast<double>(length - 1));
  }

  // Unlike librosa's, the sides of these triangles are straight in mels.
  const auto to_mels = [](double hertz) { return std::log1p(hertz / 700); };
  const double lowest = to_mels(options.low_freq);
  const double spacing = (to_mels(high) - lowest) / static_cast<double>(options.n_mels + 1);
  const int64_t bins = n_fft / 2 + 1;
  const Array filters = Array::empty({options.n_mels, bins}, DType::float64);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const double hertz = options.sr * static_cast<double>(bin) / static_cast<double>(n_fft);
    const double place = (to_mels(hertz) - lowest) / spacing - 1;
    for (int64_t mel = 0; mel < options.n_mels; ++mel) {
      const double weight = std::max(1 - std::abs(place - static_cast<double>(mel)), 0.0);
      filters.data<double>()[mel * bins + bin] = bin < n_fft / 2 ? weight : 0;
    }
  }
  constexpr double kOne = 1;
  const Array ones = Array::wrap(&kOne, DType::float64, {}).broadcast_to({n_fft});
  return {dense_copy(window, dtype).to(device), dense_copy(ones, dtype).to(device),
          tables_of_bank(filters, device, dtype)};
}

// From dense (clips, samples) to (clips, features, frames).
template <class T>
void Fbank::analyse(const Tables& tables, int64_t first_start, const Array& audio,
                    const Array& output) const {
  const Device device = audio.device();
  const int64_t frames = output.shape()[2];
  const kaldi::Energy energy =
      options.raw_energy ? kaldi::kEnergyOfCentred : kaldi::kEnergyOfPrepared;
  const kaldi::Frames<T> framing{
      .samples = audio.shape()[1],
      .frames = frames,
      .start = first_start,
      .hop = hop,
      .length = static_cast<int32_t>(length),
      .row_length = static_cast<int32_t>(n_fft),
      .removes_mean = options.remove_dc_offset,
      .energy = options.use_energy ? energy : kaldi::kNoEnergy,
      .emphasis = static_cast<T>(options.preemphasis_coefficient),
      .least_energy = static_cast<T>(std::max(options.energy_floor, kLeastEnergy))};
  const fourier::Reduction reduction{.kind = fourier::Reduction::Kind::mel,
                                     .exponent = options.use_power ? 2.0 : 1.0,
                                     .bands = &tables.mels.bands,
                                     .weights = &tables.mels.weights,
                                     .log_scale = options.use_log_fbank ? 1.0 : 0.0,
                                     .floor = kLeastEnergy};
  const int64_t first_mel = options.use_energy && !options.htk_compat ? 1 : 0;
  const Array mels = output.slice(1, first_mel, first_mel + options.n_mels);
  const Array energies = Array::empty({output.shape()[0], frames}, audio.dtype(), device);
  const fourier::Analysis analysis{
      &audio,
      &mels,
      {n_fft, hop, first_start, &tables.window, 1, cpu::fft::transform_table},
      static_cast<uint32_t>(PaddingMode::zeros),
      reduction};
  if (device == Device::cpu) {
    cpu::signal::analyse_as_kaldi<T>(analysis, {framing, energies.data<T>()});
  } else if constexpr (std::is_same_v<T, float>) {
    gpu::signal::analyse_as_kaldi(analysis, framing, tables.ones, energies);
  }
  if (options.use_energy) convert_into(energies, output.select(1, options.htk_compat ? -1 : 0));
}

void Fbank::run(Call& call, Operands inputs) const {
  const Array& x = *inputs[0];
  const DType dtype = call.result().dtype;
  const Array clips = time_last(x, normalize_axis(name, options.axis, x.rank()));
  const Array audio = as_clips(call.input(clips, Strides::dense, dtype), 1);
  const Array& result = call.output(Strides::dense);
  if (result.size() == 0) return;

  const double settings[] = {options.sr, options.low_freq, high, options.blackman_coeff};
  const auto tables = fourier::host_plan_cache().get<Tables>(
      concatenate("kaldi ", call.device(), dtype, Dims{length, n_fft, options.n_mels},
                  name_in(kKaldiWindows, options.window_type),
                  key_of(std::bit_cast<std::array<int64_t, 4>>(settings))),
      [&] { return make_tables(call.device(), dtype); });
  const int64_t first_start =
      start() + call.stretch().first_output * hop - call.stretch().first_input;
  const Ragged ragged{name, inputs[1], [&](int64_t samples) { return frames_in(samples); },
                      kSampleNanoseconds * static_cast<double>(audio.size()) / hop * n_fft};
  analyse_ragged(ragged, audio, as_clips(result, 2).transpose({0, 2, 1}),
                 [&](const Array& part, const Array& output) {
                   const Array dense = part.layout().is_dense() ? part : dense_copy(part, dtype);
                   if (dtype == DType::float64) {
                     return analyse<double>(*tables, first_start, dense, output);
                   }
                   analyse<float>(*tables, first_start, dense, output);
                 });
}

std::vector<Keyword> Fbank::keywords() const {
  return {{"x", Keyword::Operand{0}},
          {"lengths", Keyword::Operand{1}},
          {"window_type", name_in(kKaldiWindows, options.window_type)},
          {"sr", options.sr},
          {"n_mels", options.n_mels},
          {"frame_length", options.frame_length},
          {"frame_shift", options.frame_shift},
          {"preemphasis_coefficient", options.preemphasis_coefficient},
          {"remove_dc_offset", options.remove_dc_offset},
          {"blackman_coeff", options.blackman_coeff},
          {"round_to_power_of_two", options.round_to_power_of_two},
          {"snip_edges", options.snip_edges},
          {"low_freq", options.low_freq},
          {"high_freq", options.high_freq},
          {"use_energy", options.use_energy},
          {"raw_energy", options.raw_energy},
          {"energy_floor", options.energy_floor},
          {"htk_compat", options.htk_compat},
          {"use_log_fbank", options.use_log_fbank},
          {"use_power", options.use_power},
          {"axis", options.axis}};
}

}  // namespace

Array kaldi_fbank(const Array& x, const KaldiOptions& options, const Placement& placement) {
  return execute(Fbank(options), std::array{&x, pointer_to(options.lengths)}, placement);
}

}  // namespace planish::signal
