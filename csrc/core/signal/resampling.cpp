#include "core/signal/resampling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "core/arithmetic.h"
#include "core/cache.h"
#include "core/parallel.h"

namespace planish::resampling {
namespace {

__extension__ using Wide = __int128;

// At this ratio, a filter has nine million taps.
constexpr double kLargestRatio = 1 << 16;
// Leaves 23 bits for a count of outputs in a product with `up` or `down`.
constexpr double kLargestTerm = 0x1p40;

constexpr int64_t kMostExactWeights = 1 << 18;
// For each sample at the lower rate. The cubics are then within 1e-7 of the filter.
constexpr double kCubicPhases = 24;
constexpr double kWeightNanoseconds = 40;

// (up, down): the first convergent of the continued fraction that a double cannot tell from
// target / orig. For whole rates, that is their ratio in lowest terms.
std::pair<int64_t, int64_t> ratio_of(double orig, double target) {
  const double ratio = target / orig;
  std::array<double, 2> before{0, 1};
  std::array<double, 2> best{1, 0};
  while (orig > 0) {
    const double rest = std::fmod(target, orig);
    const double term = std::round((target - rest) / orig);
    const std::array next{term * best[0] + before[0], term * best[1] + before[1]};
    if (std::max(next[0], next[1]) > kLargestTerm) break;
    before = std::exchange(best, next);
    target = std::exchange(orig, rest);
    if (std::abs(best[0] / best[1] - ratio) <= 2 * std::numeric_limits<double>::epsilon() * ratio) {
      break;
    }
  }
  return {static_cast<int64_t>(best[0]), static_cast<int64_t>(best[1])};
}

int64_t cubic_phases(const Filter& filter) {
  return static_cast<int64_t>(std::ceil(kCubicPhases * filter.bandwidth()));
}

// The cubic through Chebyshev's nodes of [0, 1], by Newton's divided differences.
template <class Function>
std::array<double, PhaseTable::kCubicTerms> fit_cubic(const Function& function) {
  constexpr std::array kNodes{0.0380602337, 0.3086582838, 0.6913417162, 0.9619397663};
  constexpr int kDegree = PhaseTable::kCubicTerms - 1;
  std::array<double, PhaseTable::kCubicTerms> terms{};
  std::ranges::transform(kNodes, terms.begin(), function);
  for (int order = 1; order <= kDegree; ++order) {
    for (int i = kDegree; i >= order; --i) {
      terms[i] = (terms[i] - terms[i - 1]) / (kNodes[i] - kNodes[i - order]);
    }
  }
  for (int node = kDegree - 1; node >= 0; --node) {
    for (int i = node; i < kDegree; ++i) terms[i] -= kNodes[node] * terms[i + 1];
  }
  return terms;
}

template <class T>
void fill(const Filter& filter, const PhaseTable& table) {
  const auto fill_some = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t phase = index / filter.taps;
      const int64_t tap = index % filter.taps;
      const auto weight_at = [&](double place) {
        return filter.weight(
            (static_cast<double>(phase) + place) / static_cast<double>(table.phases), tap);
      };
      const auto terms = table.terms == 1
                             ? std::array<double, PhaseTable::kCubicTerms>{weight_at(0)}
                             : fit_cubic(weight_at);
      for (int term = 0; term < table.terms; ++term) {
        table.values.data<T>()[(phase * table.terms + term) * filter.taps + tap] =
            static_cast<T>(terms[term]);
      }
    }
  };
  parallel_for(table.phases * filter.taps, kWeightNanoseconds * table.terms, fill_some);
}

}  // namespace

// By its series. libc++ has no std::cyl_bessel_i.
double bessel_i0(double square) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-17 * sum; ++k) {
    term *= square / (4.0 * k * k);
    sum += term;
  }
  return sum;
}

Filter::Filter(std::string_view function, double orig_sr, double target_sr, const Design& design)
    : design(design) {
  for (const auto& [name, rate] : {std::pair{"orig_sr", orig_sr}, {"target_sr", target_sr}}) {
    if (!(rate > 0) || !std::isfinite(rate)) {
      fail<ValueError>(function, name, " must be a positive number, got ", rate);
    }
  }
  if (std::max(orig_sr / target_sr, target_sr / orig_sr) > kLargestRatio) {
    fail<ValueError>(function, "the rates ", orig_sr, " and ", target_sr, " are more than ",
                     kLargestRatio, " times apart: resample in two steps");
  }
  std::tie(up, down) = ratio_of(orig_sr, target_sr);
  const auto half = static_cast<int64_t>(std::ceil(design.half_width / bandwidth()));
  lead = up == down ? 0 : half - 1;
  taps = up == down ? 1 : 2 * half;
}

double Filter::bandwidth() const {
  return std::min(static_cast<double>(up) / static_cast<double>(down), 1.0);
}

Position Filter::position_of(int64_t output) const {
  const Wide scaled = Wide{output} * down;
  return {static_cast<int64_t>(scaled / up), static_cast<int64_t>(scaled % up)};
}

int64_t Filter::outputs_before(int64_t input) const {
  const Wide count = (Wide{std::max<int64_t>(input, 0)} * up + down - 1) / down;
  return static_cast<int64_t>(std::min<Wide>(count, INT64_MAX));
}

double Filter::weight(double fraction, int64_t tap) const {
  if (up == down) return 1;
  const double time = static_cast<double>(tap - lead) - fraction;
  const double place = time / static_cast<double>(lead + 1);
  const double square = design.beta * design.beta;
  const double window = bessel_i0(square * (1 - place * place)) / bessel_i0(square);
  const double cutoff = design.cutoff * bandwidth();
  const double angle = std::numbers::pi * cutoff * time;
  return cutoff * window * (angle == 0 ? 1 : std::sin(angle) / angle);
}

// The filter is even, and is sampled at three times the lower rate, where aliases are under 1e-8.
std::vector<double> Filter::gains(int64_t count, double spacing) const {
  const double step = 1 / (3 * bandwidth());
  std::vector<double> halves;
  for (int index = 0; index * step < static_cast<double>(lead + 1); ++index) {
    halves.push_back(weight(index * step, lead) * step * (index == 0 ? 1 : 2));
  }
  // Clenshaw's recurrence for a sum of cosines, at all frequencies together.
  std::vector<double> cosines(count);
  for (int64_t index = 0; index < count; ++index) {
    cosines[index] = std::cos(2 * std::numbers::pi * spacing * step * static_cast<double>(index));
  }
  std::vector<double> sums(count);
  std::vector<double> earlier(count);
  for (auto half = halves.rbegin(); half != halves.rend(); ++half) {
    for (int64_t index = 0; index < count; ++index) {
      earlier[index] = *half + 2 * cosines[index] * sums[index] - earlier[index];
    }
    std::swap(sums, earlier);
  }
  for (int64_t index = 0; index < count; ++index) sums[index] -= cosines[index] * earlier[index];
  return sums;
}

std::string Filter::key() const {
  const int64_t fields[] = {up, down, taps, std::bit_cast<int64_t>(design.cutoff),
                            std::bit_cast<int64_t>(design.beta)};
  return std::string(key_of(fields));
}

bool has_exact_phases(const Filter& filter) {
  return filter.up <=
         std::max(kMostExactWeights / filter.taps, cubic_phases(filter) * PhaseTable::kCubicTerms);
}

PhaseTable phase_table(const Filter& filter, DType dtype) {
  const bool is_exact = has_exact_phases(filter);
  const int64_t phases = is_exact ? filter.up : cubic_phases(filter);
  const int terms = is_exact ? 1 : PhaseTable::kCubicTerms;
  PhaseTable table{Array::empty({phases, terms, filter.taps}, dtype), phases, terms};
  (dtype == DType::float64 ? fill<double> : fill<float>)(filter, table);
  return table;
}

}  // namespace planish::resampling
