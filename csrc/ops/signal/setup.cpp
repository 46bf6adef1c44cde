#include "ops/signal/setup.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/fft/numbers.h"
#include "core/fft/problem.h"
#include "gpu/signal/signal.h"
#include "ops/convert.h"
#include "ops/fft_input.h"

namespace planish::signal {
namespace {

// Positions in and around a frame are 32-bit in the shaders.
constexpr int64_t kLongestFrame = 1 << 28;

// A window under 1e-7 of its peak keeps less of a sample than float32's rounding adds to it.
constexpr double kLeastRelativeEnvelope = 1e-14;

// w(t) = a0 - a1 cos(2 pi t) + a2 cos(4 pi t) - slope |2 t - 1|, for t from 0 to under 1.
struct NamedWindow {
  std::string_view name;
  double a0, a1, a2, slope;

  double at(int64_t index, int64_t length) const {
    if (length == 1) return 1;
    const double t = static_cast<double>(index) / static_cast<double>(length);
    return a0 - a1 * fourier::unit_root(index, length, false).re +
           a2 * fourier::unit_root(2 * index, length, false).re - slope * std::abs(2 * t - 1);
  }
};

constexpr NamedWindow kWindows[] = {{"hann", 0.5, 0.5, 0, 0},         {"hamming", 0.54, 0.46, 0, 0},
                                    {"blackman", 0.42, 0.5, 0.08, 0}, {"bartlett", 1, 0, 0, 1},
                                    {"rectangular", 1, 0, 0, 0},      {"boxcar", 1, 0, 0, 0}};

const NamedWindow* find_window(std::string_view name) {
  return std::ranges::find(kWindows, name, &NamedWindow::name);
}

// A small constant array, cached on each device. make() gives it on the host, in any dtype.
template <class Make>
std::shared_ptr<const Array> cached_table(std::string_view key, Device device, DType dtype,
                                          const Make& make) {
  struct Entry {
    Array array;
    size_t key_bytes;

    size_t bytes() const {
      return sizeof array + key_bytes + array.size() * bits_of(array.dtype()) / 8;
    }
  };
  const auto entry = fourier::host_plan_cache().get<Entry>(
      concatenate("table ", device, dtype, key),
      [&] { return Entry{dense_copy(make(), dtype).to(device), key.size()}; });
  return {entry, &entry->array};
}

void check_range(std::string_view function, std::string_view name, int64_t value, int64_t most) {
  if (value < 1 || value > most) {
    fail<ValueError>(function, name, " must be from 1 to ", most, ", got ", value);
  }
}

// As torch.view_as_real gives. A real spectrum is otherwise one of zero phase.
void refuse_pairs(std::string_view function, std::string_view name, const Array& spectrum,
                  std::optional<int64_t> bins) {
  const Dims& shape = spectrum.shape();
  if (kind_of(spectrum.dtype()) == DTypeKind::complex || shape.size() < 3 || shape.back() != 2)
    return;
  if (bins && shape[shape.size() - 3] != *bins) return;
  fail<ValueError>(function, name, " is ", spectrum.dtype(), " with the shape ", shape,
                   ", which looks like real and imaginary pairs; make it complex, as with ", name,
                   "[..., 0] + 1j * ", name, "[..., 1]");
}

int64_t n_fft_of(std::string_view function, const Array* spectrum, bool has_all_bins) {
  if (spectrum == nullptr) fail<ValueError>(function, "n_fft must be given");
  refuse_pairs(function, "spectrum", *spectrum, std::nullopt);
  if (spectrum->rank() < 2) {
    fail<ValueError>(function, "spectrum must have the shape (..., bins, frames), got ",
                     spectrum->shape());
  }
  const int64_t bins = spectrum->shape()[spectrum->rank() - 2];
  return has_all_bins ? bins : 2 * (bins - 1);
}

}  // namespace

bool is_window_name(std::string_view name) { return find_window(name) != std::end(kWindows); }

void refuse_lengths(std::string_view function, const StftOptions& options) {
  if (options.lengths)
    fail<ValueError>(function, "lengths are only for the features of whole clips");
}

Setup::Setup(std::string_view function, const StftOptions& options, const Array* spectrum)
    : function(function),
      n_fft(options.n_fft ? *options.n_fft : n_fft_of(function, spectrum, options.return_complex)),
      hop(options.hop_length.value_or(std::max<int64_t>(n_fft / 4, 1))),
      pad(options.center ? n_fft / 2 : 0),
      pad_mode(options.pad_mode),
      normalized(options.normalized),
      returns_complex(options.return_complex),
      axis(options.axis),
      window_(options.window) {
  check_range(function, "n_fft", n_fft, kLongestFrame);
  check_range(function, "hop_length", hop, kLongestFrame);
  if (spectrum != nullptr) check_spectrum("spectrum", *spectrum);

  const std::optional<Array>& values = window_.values;
  if (!values && !is_window_name(window_.name)) {
    fail<ValueError>(function, "window must be an array, 'hann', 'hamming', 'blackman', ",
                     "'bartlett' or 'rectangular', got '", window_.name, "'");
  }
  if (values && (values->rank() != 1 || kind_of(values->dtype()) == DTypeKind::complex)) {
    fail<ValueError>(function, "window must be real with one axis, but is ", values->dtype(),
                     " with shape ", values->shape());
  }
  win_length = options.win_length.value_or(values ? values->size() : n_fft);
  check_range(function, values && !options.win_length ? "the window's length" : "win_length",
              win_length, n_fft);
  if (values && values->size() != win_length) {
    fail<ValueError>(function, "window has ", values->size(), " values, but win_length is ",
                     win_length);
  }
}

Workload Setup::workload(int64_t all_frames, DType readable) const {
  Workload workload = fft_workload(static_cast<double>(all_frames) * static_cast<double>(bins()),
                                   {&n_fft, 1}, readable);
  workload.families |= kShortTimeFamily;
  return workload;
}

int64_t Setup::frames_in(int64_t samples) const {
  return samples == 0 || samples + 2 * pad < n_fft ? 0 : (samples + 2 * pad - n_fft) / hop + 1;
}

int64_t Setup::samples_in(int64_t frames) const {
  return frames == 0 ? 0 : checked_multiply(function, frames - 1, hop) + n_fft - 2 * pad;
}

void Setup::check_spectrum(std::string_view name, const Array& spectrum) const {
  refuse_pairs(function, name, spectrum, rows());
  const int64_t given = spectrum.rank() < 2 ? -1 : spectrum.shape()[spectrum.rank() - 2];
  if (given == rows()) return;
  fail<ValueError>(function, name, " must have the shape (..., ", rows(), ", frames) for n_fft ",
                   n_fft, ", got ", spectrum.shape(),
                   given == n_fft ? "; for that of complex samples, pass return_complex=True" : "");
}

std::shared_ptr<const WindowTable> Setup::window_table() const {
  if (table_) return table_;
  std::string key = concatenate("window ", key_of(n_fft), key_of(hop), key_of(win_length));
  std::optional<Array> values;
  if (window_.values) {
    values = dense_copy(window_.values->to(Device::cpu), DType::float64);
    key.append("=").append(values->data<char>(), win_length * sizeof(double));
  } else {
    key.append("'").append(window_.name);
  }
  return fourier::host_plan_cache().get<WindowTable>(key, [&] {
    WindowTable table{key, std::vector<double>(n_fft)};
    std::vector<double> envelope(std::min(hop, n_fft + 1));
    const NamedWindow* named = find_window(window_.name);
    for (int64_t index = 0, place = (n_fft - win_length) / 2; index < win_length;
         ++index, ++place) {
      const double value = values ? values->data<double>()[index] : named->at(index, win_length);
      table.values[place] = value;
      envelope[place % hop] += value * value;
      table.least_envelope = std::max(table.least_envelope, kLeastRelativeEnvelope * value * value);
    }
    table.covers_every_sample = std::ranges::min(envelope) > table.least_envelope;
    return table;
  });
}

const WindowTable& Setup::own_window() {
  table_ = window_table();
  window_.values.reset();
  return *table_;
}

void Setup::prepare_inverse() { check_coverage(own_window()); }

bool Setup::has_window_on_gpu(Device device) const {
  return device != Device::cpu && window_.values && window_.values->device() == device;
}

// No usual window leaves a sample out at such a hop.
bool Setup::defers_inverse() const {
  return window_.values && has_window_on_gpu(window_.values->device()) && 2 * hop <= win_length;
}

void Setup::check_coverage(const WindowTable& table) const {
  if (table.covers_every_sample) return;
  fail<ValueError>(function, "with hop_length ", hop, ", this window is zero at some samples in ",
                   "every frame that holds them, so they cannot be rebuilt");
}

std::vector<Keyword> Setup::keywords() const {
  const Array window = Array::wrap(table_->values.data(), DType::float64, {n_fft});
  return {{"n_fft", n_fft},    {"hop_length", hop},        {"window", read_only_host_copy(window)},
          {"center", pad > 0}, {"normalized", normalized}, {"axis", axis}};
}

std::shared_ptr<const Array> Setup::window_on(Device device, DType dtype) const {
  // Reading a window on a GPU would wait for all the work that is queued there.
  if (has_window_on_gpu(device)) {
    const auto padded = std::make_shared<const Array>(Array::empty({n_fft}, dtype, device));
    const int64_t left = (n_fft - win_length) / 2;
    if (win_length < n_fft) {
      static constexpr float kZero = 0;
      const auto zero = cached_table("zero", device, dtype,
                                     [] { return Array::wrap(&kZero, DType::float32, {1}); });
      convert_into(zero->broadcast_to({n_fft}), *padded);
    }
    convert_into(*window_.values, padded->slice(0, left, left + win_length));
    return padded;
  }
  const auto table = window_table();
  return cached_table(table->key, device, dtype,
                      [&] { return Array::wrap(table->values.data(), DType::float64, {n_fft}); });
}

std::pair<std::shared_ptr<const Array>, double> Setup::inverse_window_on(Device device,
                                                                         DType dtype) const {
  const auto window = window_on(device, dtype);
  if (has_window_on_gpu(device)) {
    gpu::signal::check_window(*window, hop, std::sqrt(kLeastRelativeEnvelope));
    return {window, 0};
  }
  const auto table = window_table();
  check_coverage(*table);
  return {window, table->least_envelope};
}

}  // namespace planish::signal
