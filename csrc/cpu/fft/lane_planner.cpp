#include "cpu/fft/lane_planner.h"

#include <algorithm>

#include "core/fft/numbers.h"

namespace planish::cpu::fft {
namespace {

using namespace fourier;

constexpr double kTwiddleOperations = 4;

// Points and their tables are indexed by 32-bit integers.
constexpr int64_t kLongestLaneTransform = 1 << 24;

// For each point.
double pass_cost(const Machine& machine, int radix, bool first, int level) {
  double cost = (butterfly_operations(radix) + (first ? 0 : kTwiddleOperations)) / 2;
  if (has_kernel(radix)) {
    const double spilled = std::max(0.0, 1 - machine.registers / (2.0 * radix + 4));
    // A prime's sums all stay live, so its butterfly spills far more than one in stages.
    const bool has_sums = radix % 7 == 0 || radix == 11 || radix == 13;
    cost += has_sums ? 8 * spilled : 2.5 * spilled * spilled;
  } else {
    cost = 1.15 * cost + 8;
  }
  const double traffic = machine.cycles().traffic[level];
  return std::max(cost, traffic) + 0.25 * std::min(cost, traffic) + 4.0 / radix;
}

template <class Key, class Value, class Make>
const Value& remembered(std::unordered_map<Key, Value>& known, Key key, const Make& make) {
  const auto found = known.find(key);
  return found != known.end() ? found->second : known.emplace(key, make()).first->second;
}

}  // namespace

const LanePlan& LanePlanner::plan(int64_t length) {
  return remembered(plans_, length, [&] { return search(length); });
}

const PrimePlan& LanePlanner::plan_prime(int prime) {
  return remembered(primes_, prime, [&] { return search_prime(prime); });
}

bool LanePlanner::can_convolve(int64_t length) {
  return std::ranges::all_of(prime_factors(length), [&](int64_t prime) {
    if (prime > kLargestSummedPrime) return false;
    return has_kernel(prime) || !plan_prime(static_cast<int>(prime)).convolution;
  });
}

auto LanePlanner::later_passes(int product, int level) -> Split {
  if (product == 1) return {1, 0};
  return remembered(later_passes_[level], product, [&] { return split(product, level, false); });
}

auto LanePlanner::split(int product, int level, bool from_first) -> Split {
  Split best;
  for (const int radix : kRadices) {
    if (radix > (from_first ? product : kLargestTwiddledRadix)) break;
    if (radix == 1 || product % radix != 0) continue;
    const double cost =
        pass_cost(machine_, radix, from_first, level) + later_passes(product / radix, level).cost;
    if (cost <= best.cost) best = {radix, cost};
  }
  return best;
}

LanePlan LanePlanner::search(int64_t length) {
  if (length == 1) return {{1}, 1, machine_.cycles().call};
  if (length > kLongestLaneTransform) return {};
  std::vector<int64_t> primes = prime_factors(length);
  if (primes.back() > kLargestPrimeRadix) return {};
  std::erase_if(primes, has_kernel);

  const int level = machine_.level_of(length);
  auto smooth = static_cast<int>(length);
  double per_point = 0;
  for (const int64_t prime : primes) {
    smooth /= static_cast<int>(prime);
    per_point += plan_prime(static_cast<int>(prime)).cost + machine_.cycles().traffic[level] / 4;
  }
  std::vector<int> radices;
  if (smooth > 1) {
    const Split first = split(smooth, level, true);
    per_point += first.cost;
    radices.push_back(first.radix);
    for (int rest = smooth / first.radix; rest > 1; rest /= radices.back()) {
      radices.push_back(later_passes(rest, level).radix);
    }
    std::ranges::sort(radices, std::greater());
  }
  // The primes go second, since their kernels can only read and write split points.
  radices.insert(radices.begin() + (smooth > 1 ? 1 : 0), primes.begin(), primes.end());
  const double calls = machine_.cycles().call * static_cast<double>(radices.size());
  return {std::move(radices), length, per_point * static_cast<double>(length) + calls};
}

PrimePlan LanePlanner::search_prime(int prime) {
  PrimePlan best;
  if (prime <= kLargestSummedPrime) best.cost = pass_cost(machine_, prime, false, 0);
  std::vector<int64_t> lengths = convolution_lengths(2 * prime - 3);
  if (can_convolve(prime - 1)) lengths.push_back(prime - 1);
  for (const int64_t points : lengths) {
    // The points are gathered, multiplied and scattered, between two work spaces.
    const double move_cost = 0.8 * machine_.cycles().traffic[machine_.level_of(2 * points)];
    const double moves = move_cost * static_cast<double>(2 * points + prime);
    const double cost = (2 * plan(points).cost + moves + machine_.cycles().call) / prime;
    if (cost < best.cost) best = {plan(points), cost};
  }
  return best;
}

}  // namespace planish::cpu::fft
