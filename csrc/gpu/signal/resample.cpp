#include <algorithm>

#include "core/arithmetic.h"
#include "core/fft/problem.h"
#include "gpu/context.h"
#include "gpu/signal/filters.h"
#include "signal/filter_arguments.h"

namespace planish::gpu::signal {
namespace {

using resampling::PhaseTable;

// Keeps an output's position within 63 bits.
constexpr int64_t kMostOutputsInDispatch = 1 << 22;
// Keeps a dispatch well under a second, where the profile asks for no less.
constexpr double kMostTapsInDispatch = int64_t{1} << 33;
// A tap's loads take about as long as this many of a thin convolution's products.
constexpr double kProductsInTap = 4;

// With its axes reversed, as the shader reads it.
PhaseTable upload_table(Context& context, const resampling::Filter& filter) {
  PhaseTable table = phase_table(filter, DType::float32);
  const Array reversed = Array::empty({filter.taps, table.terms, table.phases}, DType::float32);
  reversed.assign(table.values.transpose());
  table.values = context.upload(reversed);
  return table;
}

}  // namespace

void resample(const resampling::Job& job) {
  const resampling::Filter& filter = job.filter;
  Context& context = Context::of(job.output.device());
  const auto table = fourier::host_plan_cache().get<PhaseTable>(
      concatenate("resample ", context.device(), filter.key()),
      [&] { return upload_table(context, filter); });
  const auto kernel = context.kernel({.shader = "signal/resample", .entry = "resample"});
  const uint32_t threads = std::min(kernel->max_threads(), 256U);

  const int64_t lines = job.output.shape()[0];
  const int64_t samples = job.input.shape()[1];
  const int64_t count = job.output.shape()[1];
  const ConvProfile& rates = context.profile().conv;
  const double taps = rates.longest_dispatch * rates.thin_products / kProductsInTap / table->terms;
  const auto most = static_cast<int64_t>(
      std::clamp(std::min(taps, kMostTapsInDispatch) / filter.taps, 1.0, 0x1p30));
  const int64_t outputs = std::min({count, most, kMostOutputsInDispatch});
  for (int64_t line = 0; line < lines; line += most / outputs) {
    for (int64_t done = 0; done < count; done += outputs) {
      const resampling::Position start = filter.position_of(job.first_output + done);
      const int64_t each = std::min(outputs, count - done);
      const ResampleArguments arguments{
          .input_offset = job.input.offset() + line * samples,
          .output_offset = job.output.offset() + line * count + done,
          .input_length = samples,
          .output_length = count,
          .first_sample = start.whole - filter.lead - job.first_input,
          .remainder = start.remainder,
          .up = filter.up,
          .down = filter.down,
          .outputs = static_cast<uint32_t>(each),
          .threads = static_cast<uint32_t>(each * std::min(most / outputs, lines - line)),
          .taps = static_cast<uint32_t>(filter.taps),
          .phases = static_cast<uint32_t>(table->phases),
          .terms = static_cast<uint32_t>(table->terms)};
      const auto groups = static_cast<uint32_t>(ceil_div(arguments.threads, threads));
      context.dispatch(*kernel, {{groups}, {threads}},
                       {buffer_of(job.input), buffer_of(table->values), buffer_of(job.output),
                        bytes_of(arguments)});
    }
  }
}

}  // namespace planish::gpu::signal
