// Costs are in cycles of a core that does two vector operations a cycle and stores a slot in four.
// They only rank plans. The constants were fitted to timings of rival plans on a Zen 4.
#include "cpu/fft/planner.h"

#include <algorithm>
#include <limits>
#include <map>

#include "core/arithmetic.h"
#include "core/fft/numbers.h"
#include "cpu/fft/kernels.h"

namespace planish::cpu::fft {
namespace {

using namespace fourier;

constexpr double kNever = std::numeric_limits<double>::infinity();

constexpr int64_t kLevel1Bytes = 32 << 10;
constexpr int64_t kLevel2Bytes = 768 << 10;

constexpr double kCallCost = 30;
constexpr double kTwiddleOperations = 4;
constexpr double kTurnCost = 8;
constexpr double kFilterCost = 5;
constexpr double kStagedSlotCost = 8;  // a slot that a pass cannot read or write for itself

// What is left of a grid's cost where one kernel does its first step: if its blocks are whole, and
// if the last one overlaps another.
constexpr double kTurnedShare = 0.65;
constexpr double kRaggedTurnedShare = 0.8;

// Slots and their tables are indexed by 32-bit integers.
constexpr int64_t kLongestLaneTransform = 1 << 24;

// The work space of Rader's algorithm in lanes is then as large as Bluestein's for a whole line.
constexpr int kLargestPrimeRadix = 1 << 17;

bool has_kernel(int radix) { return std::ranges::binary_search(kRadices, radix); }

// Of loading and storing one of `length` slots.
double traffic_cost(const Machine& machine, int64_t length) {
  const int64_t bytes = length * machine.slot_bytes;
  return bytes <= kLevel1Bytes ? 4 : bytes <= kLevel2Bytes ? 8 : 16;
}

// For each slot.
double pass_cost(const Machine& machine, int radix, bool first, int64_t length) {
  const double operations = butterfly_operations(radix) + (first ? 0 : kTwiddleOperations);
  double cost = operations / 2;
  if (has_kernel(radix)) {
    const double spilled = std::max(0.0, 1 - machine.registers / (2.0 * radix + 4));
    cost += 7 * spilled * spilled;
  } else {
    cost = 1.15 * cost + 8;
  }
  const double traffic = traffic_cost(machine, length);
  return std::max(cost, traffic) + 0.25 * std::min(cost, traffic) + 4.0 / radix;
}

// A pass of a prime radix with no kernel of its own.
struct PrimePlan {
  std::optional<LanePlan> convolution;  // for Rader's algorithm
  double cost;                          // for each slot
};

class LanePlanner {
 public:
  explicit LanePlanner(const Machine& machine) : machine_(machine) {}

  const LanePlan& plan(int64_t length) {
    const auto [slot, is_new] = plans_.try_emplace(length, LanePlan{{}, kNever});
    if (is_new && length <= kLongestLaneTransform) slot->second = search(length);
    return slot->second;
  }

  const PrimePlan& plan_prime(int prime) {
    const auto [slot, is_new] = primes_.try_emplace(prime);
    if (is_new) slot->second = search_prime(prime);
    return slot->second;
  }

 private:
  PrimePlan search_prime(int prime) {
    PrimePlan best{std::nullopt, kNever};
    if (prime <= kLargestSummedPrime) best.cost = pass_cost(machine_, prime, false, prime);
    std::vector<int64_t> lengths = convolution_lengths(2 * prime - 3);
    if (largest_prime_factor(prime - 1) <= kLargestSummedPrime) lengths.push_back(prime - 1);
    for (const int64_t points : lengths) {
      // The points are gathered, multiplied, and scattered, between two work spaces.
      const double moves =
          traffic_cost(machine_, 2 * points) * static_cast<double>(2 * points + prime);
      const double cost = (2 * plan(points).cost + 0.8 * moves + kCallCost) / prime;
      if (cost < best.cost) best = {plan(points), cost};
    }
    return best;
  }

  LanePlan search(int64_t length) {
    if (length == 1) return {{1}, kCallCost};
    std::vector<int> primes;
    int64_t rest = length;
    for (const int64_t prime : prime_factors(length)) {
      if (prime > kLargestPrimeRadix) return {{}, kNever};
      if (has_kernel(static_cast<int>(prime))) continue;
      primes.push_back(static_cast<int>(prime));
      rest /= prime;
    }

    LanePlan best{{}, kNever};
    std::vector<int> radices;
    const auto consider = [&] {
      // Such primes go second, since their kernels can only read and write slots.
      std::vector<int> order = radices;
      order.insert(order.begin() + (order.empty() ? 0 : 1), primes.begin(), primes.end());
      const double cost = cost_of(order, length);
      if (cost < best.cost) best = {std::move(order), cost};
    };
    split(rest, kRadices.back(), radices, consider);
    return best;
  }

  // Calls found() for each way to extend `radices` by falling radices whose product is `rest`.
  template <class Found>
  static void split(int64_t rest, int largest, std::vector<int>& radices, const Found& found) {
    if (rest == 1) return found();
    // Two radices this small would be better as one.
    if (radices.size() >= 2 && radices.back() <= 3) return;
    for (const int radix : kRadices) {
      if (radix == 1 || radix > largest || rest % radix != 0) continue;
      radices.push_back(radix);
      split(rest / radix, std::min(radix, kLargestTwiddledRadix), radices, found);
      radices.pop_back();
    }
  }

  double cost_of(const std::vector<int>& radices, int64_t length) {
    double per_slot = 0;
    for (size_t pass = 0; pass < radices.size(); ++pass) {
      const int radix = radices[pass];
      per_slot += has_kernel(radix) ? pass_cost(machine_, radix, pass == 0, length)
                                    : plan_prime(radix).cost + traffic_cost(machine_, length) / 4;
    }
    return per_slot * static_cast<double>(length) + kCallCost * static_cast<double>(radices.size());
  }

  Machine machine_;
  std::map<int64_t, LanePlan> plans_;
  std::map<int, PrimePlan> primes_;
};

GridPlan best_grid(const Machine& machine, LanePlanner& lanes, int64_t length, bool is_dense) {
  GridPlan best{{}, {}, kNever};
  const int64_t largest_prime = largest_prime_factor(length);
  if (largest_prime > kLargestPrimeRadix) return best;
  for (const int64_t rows : divisors(length)) {
    const int64_t columns = length / rows;
    // Very uneven grids never win, and are slow to search.
    if (std::max(rows, columns) > std::max(1024 * std::min(rows, columns), largest_prime)) continue;
    const LanePlan& down = lanes.plan(rows);
    const LanePlan& along = lanes.plan(columns);
    if (down.cost + along.cost == kNever) continue;

    const auto column_blocks = static_cast<double>(ceil_div(columns, machine.lanes));
    const auto row_blocks = static_cast<double>(ceil_div(rows, machine.lanes));
    double cost = kCallCost + column_blocks * down.cost + row_blocks * along.cost +
                  column_blocks * row_blocks * machine.lanes * kTurnCost;
    if (columns < machine.lanes || !has_kernel(down.radices.front())) {
      cost += column_blocks * static_cast<double>(rows) * kStagedSlotCost;
    }
    if (rows < machine.lanes || !has_kernel(along.radices.back())) {
      cost += row_blocks * static_cast<double>(columns) * kStagedSlotCost;
    }
    if (is_dense && is_turned(machine, down, along)) {
      cost *= columns % machine.lanes == 0 ? kTurnedShare : kRaggedTurnedShare;
    }
    if (cost < best.cost) best = {down, along, cost};
  }
  return best;
}

double convolution_cost(const Machine& machine, const GridPlan& grid) {
  if (grid.cost == kNever) return kNever;
  return 2 * grid.cost + kFilterCost * static_cast<double>(grid.length()) / machine.lanes;
}

// Rader's algorithm moves each point twice, one at a time and in no order.
double permutation_cost(const Machine& machine, int64_t length) {
  const int64_t bytes = length * machine.slot_bytes / machine.lanes;
  const double per_point = bytes <= kLevel1Bytes ? 3 : bytes <= kLevel2Bytes ? 5 : 16;
  return per_point * static_cast<double>(length);
}

}  // namespace

int64_t LanePlan::length() const {
  int64_t product = 1;
  for (const int radix : radices) product *= radix;
  return product;
}

bool is_turned(const Machine& machine, const LanePlan& down, const LanePlan& along) {
  const int rows = down.radices.front();
  const size_t bytes = rows * along.length() * machine.slot_bytes / machine.lanes;
  return down.radices.size() == 1 && has_kernel(rows) && can_turn(rows, machine.lanes) &&
         along.length() >= machine.lanes && has_kernel(along.radices.back()) &&
         bytes <= kLargestFullTwiddleBytes;
}

LanePlan plan_lanes(const Machine& machine, int64_t length) {
  return LanePlanner(machine).plan(length);
}

std::optional<LanePlan> plan_rader_pass(const Machine& machine, int prime) {
  return LanePlanner(machine).plan_prime(prime).convolution;
}

LinePlan plan_line(const Machine& machine, int64_t length, int64_t points_used, bool is_dense) {
  using enum LinePlan::Algorithm;
  LanePlanner lanes(machine);
  const GridPlan direct = best_grid(machine, lanes, length, is_dense);
  LinePlan best{grid, direct, direct.cost};
  const int64_t largest_prime = largest_prime_factor(length);
  if (largest_prime <= kLargestTwiddledRadix) return best;

  const auto consider = [&](LinePlan::Algorithm algorithm, int64_t points, double extra_cost) {
    const GridPlan convolution = best_grid(machine, lanes, points, false);
    const double cost = convolution_cost(machine, convolution) + extra_cost;
    if (cost < best.cost) best = {algorithm, convolution, cost};
  };
  if (largest_prime == length && length <= std::numeric_limits<int32_t>::max()) {
    consider(rader, length - 1, permutation_cost(machine, length));
  }

  const double chirp_cost = kStagedSlotCost * static_cast<double>(2 * points_used) / machine.lanes;
  for (const int64_t padded : convolution_lengths(points_used - 1)) {
    consider(bluestein, padded, chirp_cost);
  }
  return best;
}

}  // namespace planish::cpu::fft
