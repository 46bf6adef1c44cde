// planish.signal.
#include "planish/signal.h"

#include "bindings/fields.h"
#include "bindings/indexing.h"
#include "bindings/module.h"
#include "bindings/stream.h"
#include "ops/signal/choices.h"
#include "ops/signal/mel.h"
#include "ops/signal/setup.h"

namespace planish::bindings {
namespace {

using namespace planish::signal;
using nb::handle;

Log to_log(const Name& name, handle value) {
  if (nb::isinstance<nb::str>(value)) return to_choice(name, value, kLogs);
  return !value.is_none() && to_bool(name, value) ? Log::ln : Log::none;
}

// The core doubts only an axis of -1, so one that the caller has named is counted from the start.
// The default is a subclass of int that says so.
int64_t time_axis_of(const Fields& given, const Input& data) {
  const int64_t axis = given.get<"axis">(to_integer);
  const handle value = given.get<"axis">();
  const bool is_named = PyLong_CheckExact(value.ptr()) || !nb::hasattr(value, "is_default");
  return axis == -1 && is_named ? std::max(data.array().rank() - 1, 0) : axis;
}

// A function of the length, or what scipy.signal.get_window takes and the core does not.
bool is_window_recipe(handle window) {
  if (nb::isinstance<nb::str>(window)) return !is_window_name(nb::str(window).c_str());
  if (nb::isinstance<nb::tuple>(window) || nb::isinstance<nb::list>(window)) {
    return nb::len(window) > 0 && nb::isinstance<nb::str>(window[0]);
  }
  return PyCallable_Check(window.ptr()) != 0 || nb::isinstance<nb::float_>(window) ||
         PyLong_CheckExact(window.ptr());
}

// Keeps the caller's object alive.
std::optional<Array> to_optional_array(const Name& name, handle value) {
  return value.is_none() ? std::nullopt : std::optional(Input(name, value).owned());
}

enum class Direction : uint8_t { forward, inverse };

// Keeps a window's values alive. `spectrum` gives a missing n_fft.
struct FrameOptions : StftOptions {
  FrameOptions(const Fields& given, Direction direction, int64_t time_axis,
               const Array* spectrum = nullptr) {
    n_fft = given.get<"n_fft">(to_optional_integer);
    hop_length = given.get<"hop_length">(to_optional_integer);
    win_length = given.get<"win_length">(to_optional_integer);
    center = given.get<"center">(to_bool);
    if (direction == Direction::forward) pad_mode = given.get<"pad_mode">(kPadModes);
    if (direction == Direction::inverse) return_complex = given.get<"return_complex">(to_bool);
    normalized = given.get<"normalized">(to_bool);
    axis = time_axis;

    const Name name{given.function(), "window"};
    nb::object values = nb::borrow(given.get<"window">());
    if (is_window_recipe(values)) {
      win_length = Setup(name.function, *this, spectrum).win_length;
      const nb::object make = nb::module_::import_("planish.signal").attr("_make_window");
      values = make(std::string(name.function).c_str(), values, *win_length);
    } else if (values.is_none() || nb::isinstance<nb::str>(values)) {
      window.name = values.is_none() ? "rectangular" : to_string(name, values);
      return;
    }
    window.values = window_values.emplace(name, values).array();
  }

  FrameOptions(const Fields& given, const Input& x)
      : FrameOptions(given, Direction::forward, time_axis_of(given, x)) {
    lengths = given.get<"lengths">(to_optional_array);
  }

  std::optional<Input> window_values;
};

MelOptions to_mel_options(const Fields& given) {
  MelOptions options{.sr = given.get<"sr">(to_real),
                     .n_mels = given.get<"n_mels">(to_integer),
                     .fmin = given.get<"fmin">(to_real),
                     .htk = given.get<"htk">(to_bool)};
  if (!given.get<"fmax">().is_none()) options.fmax = given.get<"fmax">(to_real);
  const handle norm = given.get<"norm">();
  options.slaney_norm = !norm.is_none();
  if (options.slaney_norm && !norm.equal(nb::str("slaney"))) {
    fail<ValueError>(given.function(), "norm must be 'slaney' or None, got ", repr_of(norm));
  }
  return options;
}

MelOptions to_filter_bank(const Fields& given) {
  MelOptions options = to_mel_options(given);
  options.filters = given.get<"filters">(to_optional_array);
  if (!options.filters || options.filters->rank() != 2) return options;
  const bool has_other_count =
      options.n_mels != MelOptions{}.n_mels && options.n_mels != options.filters->shape()[0];
  if (has_other_count || options.fmin != 0 || options.fmax || options.htk || !options.slaney_norm) {
    fail<ValueError>(
        given.function(),
        "filters takes the place of n_mels, fmin, fmax, htk and norm: leave those out");
  }
  return options;
}

Levels to_levels(const Fields& given) {
  return {.power = given.get<"power">(to_real),
          .log = given.get<"log">(to_log),
          .floor = given.get<"floor">(to_real)};
}

Levels to_levels_in_range(const Fields& given) {
  Levels levels = to_levels(given);
  if (!given.get<"top_db">().is_none()) levels.top_db = given.get<"top_db">(to_real);
  return levels;
}

MfccOptions to_mfcc_options(const Fields& given, const Levels& levels) {
  return {given.get<"n_mfcc">(to_integer), given.get<"lifter">(to_real), levels};
}

nb::object call_stft(handle arguments) {
  const Fields given("stft", arguments);
  const Input x = given.input<"x">();
  const FrameOptions options(given, x);
  return given.run(x,
                   [&](const Placement& placement) { return stft(x.array(), options, placement); });
}

nb::object call_istft(handle arguments) {
  const Fields given("istft", arguments);
  const Input spectrum = given.input<"spectrum">();
  const FrameOptions options(given, Direction::inverse, given.get<"axis">(to_integer),
                             &spectrum.array());
  std::optional<Array> length;
  if (!given.get<"length">().is_none()) length = given.get<"length">(to_length);
  return given.run(spectrum, [&](const Placement& placement) {
    return istft_to_length(spectrum.array(), options, length ? &*length : nullptr, placement);
  });
}

nb::object call_spectrogram(handle arguments) {
  const Fields given("spectrogram", arguments);
  const Input x = given.input<"x">();
  const FrameOptions options(given, x);
  const double power = given.get<"power">(to_real);
  return given.run(x, [&](const Placement& placement) {
    return signal::spectrogram(x.array(), options, power, placement);
  });
}

nb::object call_mel_spectrogram(handle arguments) {
  const Fields given("mel_spectrogram", arguments);
  const Input x = given.input<"x">();
  const FrameOptions options(given, x);
  const MelOptions mel = to_filter_bank(given);
  const Levels levels = to_levels_in_range(given);
  return given.run(x, [&](const Placement& placement) {
    return mel_spectrogram(x.array(), options, mel, levels, placement);
  });
}

nb::object call_mfcc(handle arguments) {
  const Fields given("mfcc", arguments);
  const Input x = given.input<"x">();
  const FrameOptions options(given, x);
  const MelOptions mel = to_filter_bank(given);
  const MfccOptions cepstrum = to_mfcc_options(given, to_levels_in_range(given));
  return given.run(x, [&](const Placement& placement) {
    return mfcc(x.array(), options, mel, cepstrum, placement);
  });
}

nb::object call_cepstral_basis(handle arguments) {
  const Fields given("mfcc", arguments);
  const auto basis =
      cepstral_basis("mfcc", given.get<"n_mels">(to_integer), to_mfcc_options(given, {}));
  return to_numpy(*basis).attr("copy")();
}

nb::object call_kaldi_fbank(handle arguments) {
  const Fields given("kaldi_fbank", arguments);
  const Input x = given.input<"x">();
  if (const double dither = given.get<"dither">(to_real); dither != 0) {
    fail<ValueError>(given.function(), "dither must be 0, got ", dither,
                     ": add noise to x instead");
  }
  const KaldiOptions options{
      .sr = given.get<"sr">(to_real),
      .n_mels = given.get<"n_mels">(to_integer),
      .frame_length = given.get<"frame_length">(to_real),
      .frame_shift = given.get<"frame_shift">(to_real),
      .preemphasis_coefficient = given.get<"preemphasis_coefficient">(to_real),
      .remove_dc_offset = given.get<"remove_dc_offset">(to_bool),
      .window_type = given.get<"window_type">(kKaldiWindows),
      .blackman_coeff = given.get<"blackman_coeff">(to_real),
      .round_to_power_of_two = given.get<"round_to_power_of_two">(to_bool),
      .snip_edges = given.get<"snip_edges">(to_bool),
      .low_freq = given.get<"low_freq">(to_real),
      .high_freq = given.get<"high_freq">(to_real),
      .use_energy = given.get<"use_energy">(to_bool),
      .raw_energy = given.get<"raw_energy">(to_bool),
      .energy_floor = given.get<"energy_floor">(to_real),
      .htk_compat = given.get<"htk_compat">(to_bool),
      .use_log_fbank = given.get<"use_log_fbank">(to_bool),
      .use_power = given.get<"use_power">(to_bool),
      .axis = time_axis_of(given, x),
      .lengths = given.get<"lengths">(to_optional_array)};
  return given.run(
      x, [&](const Placement& placement) { return kaldi_fbank(x.array(), options, placement); });
}

nb::object call_mel_filters(handle arguments) {
  const Fields given("mel_filters", arguments);
  return to_numpy(mel_filters(given.get<"n_fft">(to_integer), to_mel_options(given)));
}

nb::object call_whisper_log_mel(handle arguments) {
  const Fields given("whisper_log_mel", arguments);
  const Input audio = given.input<"audio">();
  WhisperOptions options(given.get<"n_mels">(to_integer), time_axis_of(given, audio));
  options.lengths = given.get<"lengths">(to_optional_array);
  return given.run(audio, [&](const Placement& placement) {
    return whisper_log_mel(audio.array(), options, placement);
  });
}

template <bool Reverses>
nb::object call_filter(handle arguments) {
  const Fields given(Reverses ? "convolve" : "correlate", arguments);
  const Input x = given.input<"x">();
  const Input taps = given.input<"taps">();
  const Mode mode = given.get<"mode">(kModes);
  const int64_t axis = time_axis_of(given, x);
  return given.run(x, [&](const Placement& placement) {
    return (Reverses ? convolve : correlate)(x.array(), taps.array(), mode, axis, placement);
  });
}

ResampleOptions to_resample_options(const Fields& given, int64_t axis) {
  return {given.get<"orig_sr">(to_real), given.get<"target_sr">(to_real),
          given.get<"quality">(kQualities), axis};
}

nb::object call_resample(handle arguments) {
  const Fields given("resample", arguments);
  const Input x = given.input<"x">();
  const ResampleOptions options = to_resample_options(given, time_axis_of(given, x));
  return given.run(
      x, [&](const Placement& placement) { return resample(x.array(), options, placement); });
}

nb::object call_sosfilt(handle arguments) {
  const Fields given("sosfilt", arguments);
  const Input sos = given.input<"sos">();
  const Input x = given.input<"x">();
  const int64_t axis = time_axis_of(given, x);
  if (given.get<"zi">().is_none()) {
    return given.run(x, [&](const Placement& placement) {
      return sosfilt(sos.array(), x.array(), axis, placement);
    });
  }
  const Input zi = given.input<"zi">();
  std::optional<Array> zf;
  const nb::object y = given.run(x, [&](const Placement& placement) {
    const auto results = sosfilt(sos.array(), x.array(), zi.array(), axis, placement);
    zf = results.second;
    return results.first;
  });
  return nb::make_tuple(y, to_numpy(zf.value()));
}

template <class Stream>
using MakeStream = Stream (*)(const Fields& given, int64_t axis);

template <class Stream>
auto bind_without_flush(nb::module_& module, const char* name, MakeStream<Stream> make) {
  using State = StreamState<Stream>;
  return State::bind(module, name).def("__init__", [=](State* self, handle arguments) {
    const Fields given(name, arguments);
    new (self) State(name, make(given, given.get<"axis">(to_integer)), given.get<"device">());
  });
}

template <class Stream>
void bind_stream(nb::module_& module, const char* name, MakeStream<Stream> make) {
  bind_without_flush(module, name, make).def("flush", &StreamState<Stream>::template flush<>);
}

template <class Stream, Direction Way>
Stream make_transform_stream(const Fields& given, int64_t axis) {
  const FrameOptions options(given, Way, axis);
  return without_gil([&] { return Stream(options); });
}

MelStream make_mel_stream(const Fields& given, int64_t axis) {
  const FrameOptions options(given, Direction::forward, axis);
  const MelOptions mel = to_filter_bank(given);
  const Levels levels = to_levels(given);
  return without_gil([&] { return MelStream(options, mel, levels); });
}

ResampleStream make_resample_stream(const Fields& given, int64_t axis) {
  return ResampleStream(to_resample_options(given, axis));
}

template <class Stream, FieldName Key>
Stream make_filter_stream(const Fields& given, int64_t axis) {
  const Input filter = given.input<Key>();
  return without_gil([&] { return Stream(filter.array(), axis); });
}

}  // namespace

void bind_signal(nb::module_& module) {
  define(module, "stft", call_stft);
  define(module, "istft", call_istft);
  define(module, "spectrogram", call_spectrogram);
  define(module, "mel_spectrogram", call_mel_spectrogram);
  define(module, "mfcc", call_mfcc);
  define(module, "cepstral_basis", call_cepstral_basis);
  define(module, "kaldi_fbank", call_kaldi_fbank);
  define(module, "mel_filters", call_mel_filters);
  define(module, "whisper_log_mel", call_whisper_log_mel);
  define(module, "convolve", call_filter<true>);
  define(module, "correlate", call_filter<false>);
  define(module, "resample", call_resample);
  define(module, "sosfilt", call_sosfilt);

  bind_stream(module, "MelStream", make_mel_stream);
  bind_stream(module, "ResampleStream", make_resample_stream);
  bind_stream(module, "SosfiltStream", make_filter_stream<SosfiltStream, "sos">);
  bind_stream(module, "ConvolveStream", make_filter_stream<ConvolveStream, "taps">);
  bind_stream(module, "StftStream", make_transform_stream<StftStream, Direction::forward>);
  const auto flush_samples = [](const StreamState<IstftStream>& self, handle length) {
    return self.flush(to_optional_integer({"IstftStream", "length"}, length));
  };
  bind_without_flush(module, "IstftStream", make_transform_stream<IstftStream, Direction::inverse>)
      .def("flush", flush_samples, nb::arg().none());
}

}  // namespace planish::bindings
