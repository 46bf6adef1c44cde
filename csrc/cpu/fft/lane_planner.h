// Chooses the radices of a transform in each lane: the factors of its length n that minimise
//   n * sum over passes of (max(arithmetic, traffic) + min(arithmetic, traffic) / 4).
// Costs are in cycles, as in FftCycles.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <unordered_map>
#include <vector>

#include "cpu/fft/pass_kernels.h"
#include "cpu/isa.h"
#include "cpu/profile.h"

namespace planish::cpu::fft {

// A profile, and the kernels' vectors in one precision.
struct Machine {
  const CpuProfile& profile;
  int lanes;
  int registers;
  int vec_bytes;

  template <class T>
  static Machine here(const CpuProfile& profile = cpu::profile()) {
    const auto& passes = kernels<PassKernels<T>>();
    return {profile, passes.lanes, passes.registers,
            passes.lanes * static_cast<int>(sizeof(Complex<T>))};
  }

  const FftCycles& cycles() const { return profile.fft; }

  // The level of cache that holds this many complex vectors, from 0; or 2 for any further one.
  int level_of(int64_t points) const {
    const int64_t bytes = points * vec_bytes;
    return bytes <= profile.l1_bytes ? 0 : bytes <= profile.l2_bytes / 4 * 3 ? 1 : 2;
  }
};

inline constexpr double kNever = std::numeric_limits<double>::infinity();

// With a larger prime factor, work space in the lanes would outgrow Bluestein's for a whole line.
inline constexpr int kLargestPrimeRadix = 1 << 17;

// One transform in each lane, as passes of these radices.
struct LanePlan {
  std::vector<int> radices;
  int64_t length = 0;
  double cost = kNever;  // for all lanes
};

// A pass of a prime radix with no kernel of its own.
struct PrimePlan {
  std::optional<LanePlan> convolution;  // for Rader's algorithm, unless the direct sum is cheaper
  double cost = kNever;                 // for each point
};

// Remembers its answers, since the lengths that one search asks about share most of their factors.
class LanePlanner {
 public:
  explicit LanePlanner(const Machine& machine) : machine_(machine) {}

  const Machine& machine() const { return machine_; }
  const LanePlan& plan(int64_t length);
  const PrimePlan& plan_prime(int prime);

  // Whether a convolution may have this length. One within another would double the error again.
  bool can_convolve(int64_t length);

 private:
  // The cheapest passes of a product: the radix of one, and the cost of all for each point.
  struct Split {
    int radix = 1;
    double cost = kNever;
  };

  LanePlan search(int64_t length);
  PrimePlan search_prime(int prime);
  Split split(int product, int level, bool from_first);
  Split later_passes(int product, int level);

  Machine machine_;
  std::unordered_map<int64_t, LanePlan> plans_;
  std::unordered_map<int, PrimePlan> primes_;
  std::unordered_map<int, Split> later_passes_[3];  // by the level of cache that they work in
};

}  // namespace planish::cpu::fft
