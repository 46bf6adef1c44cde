#include "gpu/fft/tables.h"

#include <algorithm>

#include "core/fft/filters.h"
#include "core/fft/numbers.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;
using fourier::rounded;

// In a GPU's own memory, this holds the tables of any line of up to 256 MiB.
Cache& plan_cache(const Context& context) {
  if (context.memory() == Memory::host) return fourier::host_plan_cache();
  return made_once([&] {
    return new Cache(concatenate(context.device(), " FFT plans"), size_t{2} << 30,
                     context.memory());
  });
}

// The table of a stage starts at span - 1. A filtered pass's second transform starts at `points`,
// and the roots that process a real transform at twice that.
std::vector<Complex<float>> twiddles_of(const Shape& shape, int64_t half_length) {
  const bool is_real = has(shape.load_options | shape.store_options, kRealProcessing);
  std::vector<Complex<float>> table(2 * shape.points);
  for (uint32_t bin = 0; is_real && bin < shape.points; ++bin) {
    table.push_back(rounded<float>(fourier::unit_root(bin, 2 * half_length, false)));
  }
  for (uint32_t step = 0; step < shape.steps(); ++step) {
    const uint32_t span = shape.span(step);
    const uint32_t row = span < shape.row_points ? 1 : shape.row_points;
    Complex<float>* twiddle = &table[step / shape.stages * shape.points + span - 1];
    for (uint32_t point = 1; point < shape.radix(step); ++point) {
      for (uint32_t bin = 0; bin < span; ++bin) {
        *twiddle++ = rounded<float>(
            fourier::unit_root(point * (bin / row), span / row * shape.radix(step), false));
      }
    }
  }
  return table;
}

// It is made in double, so that it adds nothing to the error of the convolution.
Table<Complex<float>> spectrum_of(const Table<Complex<double>>& taps, fourier::TableFft table_fft) {
  const std::span precise(taps.data(), taps.size());
  table_fft(precise);
  const Table<Complex<float>> spectrum(taps.size());
  std::ranges::transform(precise, spectrum.data(), rounded<float>);
  return spectrum;
}

PreparedPlan prepare(Context& context, const Request& request, uint32_t max_threads,
                     fourier::TableFft table_fft) {
  PreparedPlan prepared{plan_transform(context.profile(), request, max_threads)};
  const auto upload = [&](const auto& values, DType dtype = DType::complex64) {
    prepared.table_bytes += values.size() * bits_of(dtype) / 8;
    return context.upload(Array::wrap(values.data(), dtype, {static_cast<int64_t>(values.size())}));
  };

  for (const Pass& pass : prepared.plan.passes) {
    const Shape& shape = pass.shape;
    PassTables tables{upload(twiddles_of(shape, request.points()))};
    const bool is_alone = has(shape.options, kFilter) && has(shape.options, kConvolved);
    const int64_t length = is_alone ? pass.length : request.points();
    if (has(shape.options, kRader)) {
      std::vector<int32_t> powers = fourier::generator_powers(static_cast<int32_t>(length));
      tables.filter =
          upload(spectrum_of(fourier::rader_taps<double>(powers, shape.points, false), table_fft));
      powers.push_back(powers.front());
      tables.powers = upload(powers, DType::int32);
    } else if (has(shape.options, kFilter)) {
      const Table<Complex<double>> chirp = fourier::chirp_table<double>(length, false);
      const Table<Complex<double>> taps = fourier::bluestein_taps<double>(
          std::span(chirp.data(), length), length == request.points() ? request.outputs() : length,
          is_alone ? shape.points : prepared.plan.points());
      tables.filter = upload(spectrum_of(taps, table_fft));
    }
    if (has(shape.load_options, kChirp)) {
      tables.chirp = upload(fourier::chirp_table<float>(length, false));
    } else if (has(shape.store_options, kChirp)) {
      tables.chirp = prepared.tables.front().chirp;
    }
    prepared.tables.push_back(std::move(tables));
  }
  return prepared;
}

}  // namespace

std::shared_ptr<const PreparedPlan> PreparedPlan::get(Context& context, const Request& request,
                                                      uint32_t max_threads,
                                                      fourier::TableFft table_fft) {
  const std::string key = concatenate(context.device(), key_of(request), key_of(max_threads));
  return plan_cache(context).get<PreparedPlan>(
      key, [&] { return prepare(context, request, max_threads, table_fft); });
}

Array twiddles_on(Context& context, const Shape& shape) {
  struct Twiddles {
    Array table;

    size_t bytes() const { return table.size() * sizeof(Complex<float>); }
  };
  const auto make = [&] {
    std::vector<Complex<float>> table = twiddles_of(shape, 0);
    return Twiddles{
        context.upload(Array::wrap(table.data(), DType::complex64, {std::ssize(table)}))};
  };
  const std::string key = concatenate(context.device(), key_of(shape));
  return plan_cache(context).get<Twiddles>(key, make)->table;
}

}  // namespace planish::gpu::fft
