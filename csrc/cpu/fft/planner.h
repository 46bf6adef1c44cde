// Chooses how to run a transform on the CPU, from a cost model and without measuring.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/fft/kernels.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {

struct Machine {
  int lanes;
  int registers;
  int slot_bytes;

  // This CPU, for transforms in precision T.
  template <class T>
  static Machine here() {
    const auto& passes = kernels<PassKernels<T>>();
    return {passes.lanes, passes.registers, passes.lanes * static_cast<int>(sizeof(Complex<T>))};
  }
};

inline constexpr double kNanosecondsPerCycle = 0.3;

// One transform in each lane, as passes of these radices.
struct LanePlan {
  std::vector<int> radices;
  double cost = 0;  // cycles, roughly, for all lanes

  int64_t length() const;
};

// One line seen as a matrix: transforms down its columns, then along its rows.
struct GridPlan {
  LanePlan down;
  LanePlan along;
  double cost = 0;

  int64_t length() const { return down.length() * along.length(); }
};

// A twiddle for every point saves a multiplication, and is kept while it stays in level 2 cache.
inline constexpr size_t kLargestFullTwiddleBytes = 64 << 10;

// Whether one kernel can do a grid's whole first step, on dense lines.
bool is_turned(const Machine& machine, const LanePlan& down, const LanePlan& along);

// One line of any length. Rader's and Bluestein's algorithms convolve, on `grid`.
struct LinePlan {
  enum class Algorithm : uint8_t { grid, rader, bluestein };

  Algorithm algorithm;
  GridPlan grid;
  double cost;
};

// A cost is infinite where a prime factor is too large for a pass.
LanePlan plan_lanes(const Machine& machine, int64_t length);

// The transform that a pass of this prime radix convolves with, unless the direct sum is cheaper.
std::optional<LanePlan> plan_rader_pass(const Machine& machine, int prime);

// `points_used` counts the inputs that may be other than zero plus the outputs that are wanted.
// `is_dense` says that both sides are expected to be whole points without gaps.
LinePlan plan_line(const Machine& machine, int64_t length, int64_t points_used, bool is_dense);

}  // namespace planish::cpu::fft
