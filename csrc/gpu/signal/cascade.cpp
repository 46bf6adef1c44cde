// Hands a cascade to its shader, which has a float's range and takes each number as two floats.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "core/arithmetic.h"
#include "gpu/context.h"
#include "gpu/signal/filters.h"
#include "signal/filter_arguments.h"

namespace planish::gpu::signal {
namespace {

// Few, since a line has only one thread for each segment, and they should spread over the cores.
constexpr uint32_t kThreads = 64;
constexpr double kMostGroupsInDispatch = 1 << 14;
// For each sample, in pairs of floats.
constexpr double kOperationsInSection = 80;

void split(double value, float* parts) {
  parts[0] = static_cast<float>(value);
  parts[1] = static_cast<float>(value - parts[0]);
}

// scipy puts a filter's whole gain in its first section, where it may be 1e-40. These are powers of
// two for each section's output, which bring the largest gain so far near 1. That is sought at both
// ends of the spectrum and by each pole, just outside the unit circle, on which a pole may lie.
std::vector<double> scales_of(std::span<const Biquad<double>> sections) {
  constexpr double kInverseRadius = 1 - 1e-5;
  std::vector<double> angles{0, std::numbers::pi};
  for (const auto& section : sections) {
    angles.push_back(std::arg(
        -section.a1 + std::sqrt(std::complex<double>(section.a1 * section.a1 - 4 * section.a2))));
  }
  std::vector<double> gains(angles.size(), 1);
  std::vector<double> scales;
  for (const auto& [b0, b1, b2, a1, a2] : sections) {
    for (size_t probe = 0; probe < angles.size(); ++probe) {
      const std::complex w = std::polar(kInverseRadius, -angles[probe]);
      gains[probe] *= std::abs(b0 + w * (b1 + w * b2)) / std::abs(1.0 + w * (a1 + w * a2));
    }
    const double largest = std::ranges::max(gains);
    scales.push_back(std::isnormal(largest) ? std::ldexp(1.0, -std::ilogb(largest)) : 1);
  }
  scales.back() = 1;
  return scales;
}

Array coefficients_of(std::span<const Biquad<double>> sections, std::span<const double> scales) {
  Array table = Array::empty({std::ssize(sections), 5, 2}, DType::float32);
  auto* parts = table.data<float>();
  for (size_t index = 0; index < sections.size(); ++index) {
    const auto& [b0, b1, b2, a1, a2] = sections[index];
    const double gain = scales[index] / (index > 0 ? scales[index - 1] : 1);
    for (const double value : {b0 * gain, b1 * gain, b2 * gain, a1, a2}) {
      split(value, parts);
      parts += 2;
    }
  }
  return table;
}

}  // namespace

void run_cascade(const cascade::Pass& pass) {
  Context& context = Context::of(pass.input.device());
  const int64_t all = pass.input.shape()[0] * pass.segments;
  const int64_t order = 2 * std::ssize(pass.sections);
  const std::vector<double> scales = scales_of(pass.sections);
  const auto for_each_state = [&](const Array& pairs, const auto& visit) {
    auto* parts = pairs.data<float>();
    for (int64_t segment = 0; segment < all; ++segment) {
      for (int64_t i = 0; i < order; ++i) {
        visit(pass.states[segment * order + i], scales[i / 2], parts + 2 * (i * all + segment));
      }
    }
  };
  const Array first_states = Array::empty({order, all, 2}, DType::float32);
  for_each_state(first_states,
                 [](double state, double scale, float* parts) { split(state * scale, parts); });
  const Array states = context.upload(first_states);
  const Array coefficients = context.upload(coefficients_of(pass.sections, scales));
  const Array output = pass.output != nullptr ? *pass.output : context.empty({1}, DType::float32);

  const auto kernel =
      context.kernel({.shader = "signal/cascade", .entry = "filter_segments", .threads = kThreads});
  const ConvProfile& rates = context.profile().conv;
  const double in_group =
      kOperationsInSection * std::ssize(pass.sections) * pass.segment_length * kThreads;
  const int64_t most = kThreads * static_cast<int64_t>(std::clamp<double>(
                                      rates.longest_dispatch * rates.thin_products / in_group,
                                      context.profile().cores, kMostGroupsInDispatch));
  for (int64_t first = 0; first < all; first += most) {
    const CascadeArguments arguments{.input_offset = pass.input.offset(),
                                     .output_offset = output.offset(),
                                     .length = pass.input.shape()[1],
                                     .segment_length = pass.segment_length,
                                     .segments = pass.segments,
                                     .first_segment = first,
                                     .all_segments = all,
                                     .sections = static_cast<uint32_t>(pass.sections.size()),
                                     .writes = pass.output != nullptr};
    const auto groups = static_cast<uint32_t>(ceil_div(std::min(all - first, most), kThreads));
    context.dispatch(*kernel, {{groups}, {kThreads}},
                     {buffer_of(pass.input), buffer_of(coefficients), buffer_of(states),
                      buffer_of(output), bytes_of(arguments)});
  }
  if (!pass.wants_states) return;
  for_each_state(states.to(Device::cpu), [](double& state, double scale, const float* parts) {
    state = (double{parts[0]} + parts[1]) / scale;
  });
}

}  // namespace planish::gpu::signal
