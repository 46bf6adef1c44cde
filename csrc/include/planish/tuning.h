// The figures that the CPU's planners work from, and the means to measure and to override them.
// A change applies to the whole process, and may change the last bits of later results.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "planish/device.h"

namespace planish {

using NamedValues = std::map<std::string, double>;

// The profile in use: the sizes of vectors and caches, and the nanoseconds of each kind of step.
// At first it is the stored one, or else that of a known machine with this CPU's caches.
PLANISH_API NamedValues cpu_profile();

// These throw ValueError for a name or a value that a profile cannot have. The machine "this" is
// the present one, untuned.
PLANISH_API NamedValues known_cpu_profile(std::string_view machine);
PLANISH_API void set_cpu_profile(const NamedValues& values);

// Keeps the profile in use for later processes on this kind of CPU. Returns the file's path.
PLANISH_API std::string store_cpu_profile();

// The `cblas_sgemm`, with 32-bit integers, that a profile's matrix unit stands for, or null for
// none. On macOS it is at first Accelerate's.
PLANISH_API void set_sgemm(void* function);

// Convolutions take the plan of this name wherever it applies. "" leaves the choice to the planner.
PLANISH_API void force_conv_plan(std::string_view name);

// A float32 convolution with no padding and dense operands. Channels are those of one group.
struct ConvSizes {
  int64_t inputs = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t input_frames = 1;
  int64_t output_frames = 1;
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  bool transposed = false;
  bool channels_last = false;
  bool prepared = false;  // a layer, which packs its weights once
};

// For each plan that applies, how many steps of each kind it would take.
PLANISH_API std::map<std::string, NamedValues> conv_plan_steps(const ConvSizes& sizes);

}  // namespace planish
