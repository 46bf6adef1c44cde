// Shapes one pass of the FFT shader: its radices, its threads, and its use of threadgroup memory.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "gpu/fft/costs.h"

namespace planish::gpu::fft {

// A group exchanges at most this many rounds of real parts, and as many of imaginary ones.
inline constexpr uint32_t kMostRounds = 3;
inline constexpr uint32_t kMaxPointsInGroup = kMostRounds * fft_pass::kSharedWords;

// As in fft_pass::Shape, less kFlat and kPointMajor.
struct PassRequest {
  uint32_t points;
  uint32_t options = 0;
  uint32_t load_options = 0;
  uint32_t store_options = 0;
  uint32_t row_points = 0;  // unless 0
  uint32_t lines = 0;       // in a group, unless 0
  bool may_flatten = true;
  Conditions conditions{};

  auto operator<=>(const PassRequest&) const = default;
};

struct PassPlan {
  fft_pass::Shape shape;
  double cost;  // from cost_of()
};

// None if `points` has too large a prime factor, or needs more than `max_threads`.
std::optional<PassPlan> plan_pass(const GpuProfile& profile, const PassRequest& request,
                                  uint32_t max_threads);

}  // namespace planish::gpu::fft
