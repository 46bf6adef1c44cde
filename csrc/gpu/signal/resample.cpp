// With a simple ratio the weights repeat, and whole periods are a strided convolution of one input:
//
//   y.reshape(-1, up) = conv1d(x, weights[up, 1, :], stride=down)
//
// A long stride is made channels instead, as x.reshape(-1, down), which stages each sample once.
// Each phase has its taps at its own place in those weights, among zeros.
// metal/signal/resample.metal sums the other outputs one by one, and those that a NaN has reached
// through the zeros.
#include <algorithm>

#include "core/arithmetic.h"
#include "core/fft/problem.h"
#include "gpu/context.h"
#include "gpu/conv/conv.h"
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

// Past these, a convolution's weights are too many, or too many of them are zeros.
constexpr double kMostWeights = 1 << 20;
constexpr int64_t kMostTapsForEach = 4;

// Whole chunks of the dense shader.
constexpr int64_t kLeastChannels = 16;

int64_t channels_of(const resampling::Filter& filter) {
  return filter.down >= kLeastChannels && filter.up >= kLeastChannels ? filter.down : 1;
}

int64_t taps_of_period(const resampling::Filter& filter) {
  return filter.taps + filter.position_of(filter.up - 1).whole;
}

struct Polyphase {
  planish::conv::Filter filter;

  size_t bytes() const { return 2 * filter.weight.size() * sizeof(float); }  // packed too
};

Polyphase upload_weights(Context& context, const resampling::Filter& filter) {
  const int64_t channels = channels_of(filter);
  const int64_t taps = ceil_div(taps_of_period(filter), channels);
  const planish::conv::Shape shape{false, 1, channels, filter.up, taps, filter.down / channels, 1};
  const PhaseTable table = phase_table(filter, DType::float32);
  const Array weights = Array::empty({filter.up, taps, channels}, DType::float32);
  std::fill_n(weights.data<float>(), weights.size(), 0.0F);
  for (int64_t output = 0; output < filter.up; ++output) {
    const auto [whole, phase] = filter.position_of(output);
    std::copy_n(table.values.data<float>() + phase * filter.taps, filter.taps,
                weights.data<float>() + output * taps * channels + whole);
  }
  return {{.shape = shape,
           .parts = parts_of(shape),
           .padding_mode = PaddingMode::zeros,
           .algorithm = channels > 1 ? ConvAlgorithm::direct : ConvAlgorithm::automatic,
           .is_reused = true,
           .weight = weights.transpose({0, 2, 1}).to(context.device())}};
}

// Of each line of the job's output.
struct Outputs {
  int64_t begin = 0;
  int64_t end = 0;
};

Outputs convolve_periods(Context& context, const resampling::Job& job) {
  const resampling::Filter& filter = job.filter;
  const int64_t taps = taps_of_period(filter);
  const int64_t channels = channels_of(filter);
  const int64_t samples = job.input.shape()[1];
  const int64_t lead = filter.lead + job.first_input;
  int64_t first = ceil_div(job.first_output, filter.up);
  int64_t end = (job.first_output + job.output.shape()[1]) / filter.up;
  if (channels > 1) {  // whose rows cannot be padded in part
    first = std::max(first, ceil_div(lead, channels));
    end = std::min(end, (samples + lead) / channels + 1 - ceil_div(taps, channels));
  }
  const int64_t periods = end - first;
  if (periods <= 0 || !has_exact_phases(filter) || taps > kMostTapsForEach * filter.taps ||
      static_cast<double>(taps) * static_cast<double>(filter.up) > kMostWeights) {
    return {};
  }
  const auto polyphase = fourier::host_plan_cache().get<Polyphase>(
      concatenate("polyphase ", context.device(), filter.key()),
      [&] { return upload_weights(context, filter); });
  const int64_t begin = first * filter.up - job.first_output;
  const int64_t padding = lead - first * filter.down;
  const int64_t skipped = channels > 1 ? -padding : 0;
  const Array x =
      job.input.with_layout({{job.input.shape()[0], (samples - skipped) / channels, channels},
                             {samples, channels, 1},
                             job.input.offset() + skipped});
  const Array y = job.output.with_layout({{job.output.shape()[0], periods, filter.up},
                                          {job.output.shape()[1], filter.up, 1},
                                          job.output.offset() + begin});
  conv::run({polyphase->filter,
             {x, ConvLayout::nlc},
             std::nullopt,
             {y, ConvLayout::nlc},
             padding + skipped});
  return {begin, begin + periods * filter.up};
}

// With its axes reversed, as the shader reads it.
PhaseTable upload_table(Context& context, const resampling::Filter& filter) {
  PhaseTable table = phase_table(filter, DType::float32);
  const Array reversed = Array::empty({filter.taps, table.terms, table.phases}, DType::float32);
  reversed.assign(table.values.transpose());
  table.values = context.upload(reversed);
  return table;
}

// All but the finite ones of those that are `made`.
void sum_outputs(Context& context, const resampling::Job& job, Outputs made) {
  const resampling::Filter& filter = job.filter;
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
          .made_begin = made.begin - done,
          .made_end = made.end - done,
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

}  // namespace

void resample(const resampling::Job& job) {
  Context& context = Context::of(job.output.device());
  const Outputs made = convolve_periods(context, job);
  const bool has_zeros = taps_of_period(job.filter) > job.filter.taps;
  if (has_zeros || made.end - made.begin < job.output.shape()[1]) sum_outputs(context, job, made);
}

}  // namespace planish::gpu::signal
