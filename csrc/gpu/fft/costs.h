// What a pass of the FFT shader takes of a GPU.
#pragma once

#include <compare>
#include <cstdint>

#include "fft/shape.h"

namespace planish::gpu::fft {

// Device memory moves in sectors of 32 bytes.
inline constexpr uint32_t kPointsInSector = 4;

// A job of fewer points than this does not fill a GPU for long, and gets a plan of its own.
inline constexpr int64_t kFewestPointsInLargeJob = 1 << 21;

// What a pass's time depends on, besides its shape.
struct Conditions {
  bool is_small;
  bool is_ragged_across;  // what it writes across its lines does not start on a sector

  auto operator<=>(const Conditions&) const = default;
};

// Costs are the time for each point, in copies of it through device memory.
double cost_of(const fft_pass::Shape& shape, Conditions conditions);
double dispatch_cost(bool is_small);

// The most points that a thread holds.
uint32_t most_points(const fft_pass::Shape& shape);

// About how many 32-bit registers a thread needs.
uint32_t thread_registers(const fft_pass::Shape& shape);

uint32_t threadgroup_bytes(const fft_pass::Shape& shape);

// How many neighbouring elements a SIMD-group reads or writes together, from `held`.
uint32_t run_length(const fft_pass::Shape& shape, fft_pass::Arrangement held);

}  // namespace planish::gpu::fft
