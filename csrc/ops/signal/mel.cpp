#include "ops/signal/mel.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "common/spectrogram.h"
#include "core/fail.h"
#include "core/fft/problem.h"
#include "core/warn.h"
#include "ops/convert.h"
#include "ops/dtypes.h"

namespace planish::signal {
namespace {

using Band = planish::spectrogram::Band;

constexpr int64_t kMostMels = 1 << 20;

// Slaney's scale is linear up to 1000 Hz, which is 15 mels, and then has 27 mels to a factor
// of 6.4.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;
double slaney_log_step() { return std::log(6.4) / 27; }

double to_mels(double hertz, bool htk) {
  if (htk) return 2595 * std::log10(1 + hertz / 700);
  if (hertz < kKneeHertz) return hertz * kKneeMels / kKneeHertz;
  return kKneeMels + std::log(hertz / kKneeHertz) / slaney_log_step();
}

double to_hertz(double mels, bool htk) {
  if (htk) return 700 * (std::pow(10, mels / 2595) - 1);
  if (mels < kKneeMels) return mels * kKneeHertz / kKneeMels;
  return kKneeHertz * std::exp((mels - kKneeMels) * slaney_log_step());
}

double top_of(const MelOptions& options) { return options.fmax.value_or(options.sr / 2); }

struct SparseFilters {
  std::vector<Band> bands;
  std::vector<double> weights;

  // Each row, without the zeros at its ends.
  explicit SparseFilters(const Array& dense) {
    const int64_t bins = dense.shape()[1];
    for (int64_t mel = 0; mel < dense.shape()[0]; ++mel) {
      const double* row = dense.data<double>() + mel * bins;
      const double* end = row + bins;
      while (end > row && end[-1] == 0) --end;
      const double* first = std::find_if(row, end, [](double weight) { return weight != 0; });
      bands.push_back({static_cast<int32_t>(first - row), static_cast<int32_t>(end - first),
                       static_cast<int32_t>(weights.size())});
      weights.insert(weights.end(), first, end);
    }
  }

  MelTables tables(Device device, DType dtype, std::string doubt) const {
    const Array all_bands = Array::wrap(bands.data(), DType::int32, {std::ssize(bands), 3});
    const Array all_weights = Array::wrap(weights.data(), DType::float64, {std::ssize(weights)});
    return {dense_copy(all_bands, DType::int32).to(device),
            dense_copy(all_weights, dtype).to(device), std::move(doubt)};
  }

  // Triangles whose corners are evenly spaced in mels.
  SparseFilters(int64_t n_fft, const MelOptions& options) {
    const double lowest = to_mels(options.fmin, options.htk);
    const double spacing =
        (to_mels(top_of(options), options.htk) - lowest) / static_cast<double>(options.n_mels + 1);
    const double bin_width = options.sr / static_cast<double>(n_fft);
    const int64_t last_bin = n_fft / 2;
    const auto corner = [&](int64_t index) {
      return to_hertz(lowest + spacing * static_cast<double>(index), options.htk);
    };
    const auto bin_under = [&](double hertz) {
      return static_cast<int32_t>(
          std::clamp(hertz / bin_width, 0.0, static_cast<double>(last_bin)));
    };

    for (int64_t mel = 0; mel < options.n_mels; ++mel) {
      const double low = corner(mel);
      const double peak = corner(mel + 1);
      const double high = corner(mel + 2);
      const double height = options.slaney_norm ? 2 / (high - low) : 1;
      Band band{0, 0, static_cast<int32_t>(weights.size())};
      for (int32_t bin = bin_under(low); bin <= bin_under(high); ++bin) {
        const double hertz = bin * bin_width;
        const double weight =
            std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
        if (weight <= 0) continue;
        if (band.count++ == 0) band.first_bin = bin;
        weights.push_back(weight * height);
      }
      bands.push_back(band);
    }
  }
};

std::string doubt_about(const SparseFilters& filters, int64_t n_fft, const MelOptions& options) {
  const auto empty = std::ranges::count(filters.bands, 0, &Band::count);
  const std::string count =
      concatenate(empty, " of the ", options.n_mels, " mel filters are empty");
  if (top_of(options) > options.sr / 2) {
    return concatenate("fmax is ", top_of(options), ", above the Nyquist frequency of ",
                       options.sr / 2, empty > 0 ? ", and " + count : "");
  }
  return empty == 0 ? "" : concatenate(count, " at n_fft ", n_fft, ": lower n_mels or raise n_fft");
}

void check_mel_options(std::string_view function, const MelOptions& options) {
  if (!(options.sr > 0) || !std::isfinite(options.sr)) {
    fail<ValueError>(function, "sr must be a positive number, got ", options.sr);
  }
  if (options.n_mels < 1 || options.n_mels > kMostMels) {
    fail<ValueError>(function, "n_mels must be from 1 to ", kMostMels, ", got ", options.n_mels);
  }
  if (!(options.fmin >= 0 && options.fmin < top_of(options)) || !std::isfinite(top_of(options))) {
    fail<ValueError>(function, "fmin must be from 0 to under fmax, got ", options.fmin, " and ",
                     top_of(options));
  }
}

struct Basis : Array {
  size_t bytes() const { return size() * sizeof(double); }
};

}  // namespace

MelTables tables_of_bank(const Array& filters, Device device, DType dtype) {
  return SparseFilters(filters).tables(device, dtype, "");
}

MelOptions own_mel_options(std::string_view function, int64_t n_fft, const MelOptions& options) {
  MelOptions owned = options;
  if (options.filters) {
    const Array& filters = *options.filters;
    check_real(function, "filters", filters);
    if (filters.rank() != 2 || filters.shape()[1] != n_fft / 2 + 1 || filters.size() > INT32_MAX) {
      fail<ValueError>(function, "filters must have the shape (mels, ", n_fft / 2 + 1, "), got ",
                       filters.shape());
    }
    owned.filters = dense_copy(filters.to(Device::cpu), DType::float64);
    owned.n_mels = filters.shape()[0];
  }
  check_mel_options(function, owned);
  return owned;
}

std::shared_ptr<const Array> cepstral_basis(std::string_view function, int64_t n_mels,
                                            const MfccOptions& options) {
  if (options.n_mfcc < 1 || options.n_mfcc > n_mels) {
    fail<ValueError>(function, "n_mfcc must be from 1 to the ", n_mels, " mels, got ",
                     options.n_mfcc);
  }
  const double lifter = options.lifter;
  if (!(lifter >= 0) || !std::isfinite(lifter)) {
    fail<ValueError>(function, "lifter must be at least 0, got ", lifter);
  }
  const int64_t fields[] = {n_mels, options.n_mfcc, std::bit_cast<int64_t>(lifter)};
  return fourier::host_plan_cache().get<Basis>(concatenate("cepstrum ", key_of(fields)), [&] {
    const Array basis = Array::empty({options.n_mfcc, n_mels}, DType::float64);
    const auto points = static_cast<double>(n_mels);
    for (int64_t row = 0; row < options.n_mfcc; ++row) {
      const double angle = std::numbers::pi * static_cast<double>(row);
      const double lift =
          lifter > 0 ? 1 + lifter / 2 * std::sin((angle + std::numbers::pi) / lifter) : 1;
      const double height = lift * std::sqrt((row == 0 ? 1 : 2) / points);
      for (int64_t mel = 0; mel < n_mels; ++mel) {
        basis.data<double>()[row * n_mels + mel] =
            height * std::cos(angle * (static_cast<double>(mel) + 0.5) / points);
      }
    }
    return Basis{basis};
  });
}

std::shared_ptr<const MelTables> mel_tables(std::string_view function, int64_t n_fft,
                                            const MelOptions& options, Device device, DType dtype) {
  if (options.filters) {
    const SparseFilters filters(*options.filters);
    const auto bytes_of = [](const auto& values) {
      return std::string_view(reinterpret_cast<const char*>(values.data()),
                              values.size() * sizeof values[0]);
    };
    return fourier::host_plan_cache().get<MelTables>(
        concatenate("bank ", device, dtype, options.n_mels, " ", bytes_of(filters.bands),
                    bytes_of(filters.weights)),
        [&] { return filters.tables(device, dtype, ""); });
  }
  const int64_t fields[] = {n_fft,
                            options.n_mels,
                            options.htk,
                            options.slaney_norm,
                            std::bit_cast<int64_t>(options.sr),
                            std::bit_cast<int64_t>(options.fmin),
                            std::bit_cast<int64_t>(top_of(options))};
  auto tables = fourier::host_plan_cache().get<MelTables>(
      concatenate("mel ", device, dtype, key_of(fields)), [&] {
        const SparseFilters filters(n_fft, options);
        return filters.tables(device, dtype, doubt_about(filters, n_fft, options));
      });
  if (!tables->doubt.empty()) warn(concatenate(function, ": ", tables->doubt));
  return tables;
}

Array mel_filters(int64_t n_fft, const MelOptions& given) {
  const MelOptions options = own_mel_options("mel_filters", n_fft, given);
  if (n_fft < 1 || n_fft > INT32_MAX) {
    fail<ValueError>("mel_filters", "n_fft must be from 1 to ", INT32_MAX, ", got ", n_fft);
  }
  const int64_t bins = n_fft / 2 + 1;
  Array dense = Array::empty({options.n_mels, bins}, DType::float64);
  std::fill_n(dense.data<double>(), dense.size(), 0.0);
  const auto tables = mel_tables("mel_filters", n_fft, options, Device::cpu, DType::float64);
  for (int64_t mel = 0; mel < options.n_mels; ++mel) {
    const Band& band = tables->bands.data<Band>()[mel];
    std::copy_n(tables->weights.data<double>() + band.first_weight, band.count,
                dense.data<double>() + mel * bins + band.first_bin);
  }
  return dense;
}

}  // namespace planish::signal
