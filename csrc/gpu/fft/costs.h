// What a pass of the FFT shader takes of a GPU.
#pragma once

#include <compare>
#include <cstdint>

#include "fft/shape.h"
#include "gpu/profile.h"

namespace planish::gpu::fft {

// What a pass's time depends on, besides its shape.
struct Conditions {
  bool is_small;          // the job has fewer than FftProfile::large_job_points
  bool is_ragged_across;  // what it writes across its lines does not start on a sector

  auto operator<=>(const Conditions&) const = default;
};

// Costs are the time for each point, in copies of it through device memory.
double cost_of(const GpuProfile& profile, const fft_pass::Shape& shape, Conditions conditions);
double dispatch_cost(const FftProfile& profile, bool is_small);

// The most points that a thread holds.
uint32_t most_points(const fft_pass::Shape& shape);

// About how many 32-bit registers a thread needs.
uint32_t thread_registers(const fft_pass::Shape& shape);

uint32_t threadgroup_bytes(const fft_pass::Shape& shape);

// How many neighbouring elements a SIMD-group reads or writes together, from `held`.
uint32_t run_length(const fft_pass::Shape& shape, fft_pass::Distribution held);

// Sets the pitch, the swizzle and the order of threadgroup memory that make the fewest bank
// conflicts.
void avoid_bank_conflicts(fft_pass::Shape& shape);

}  // namespace planish::gpu::fft
