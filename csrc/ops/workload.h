// What the choice of a device depends on, and the cost model of the automatic choice.
#pragma once

#include <cstdint>

namespace planish {

// A set of families of shaders. Each has a known-answer test of its own.
using Families = uint8_t;
inline constexpr Families kElementFamily = 1;  // which also stages the operands of the others
inline constexpr Families kFftFamily = 2;
inline constexpr Families kShortTimeFamily = 4;
inline constexpr Families kConvFamily = 8;
inline constexpr Families kNormFamily = 16;
inline constexpr Families kEveryFamily = 31;

struct Workload {
  // Estimated for one core. Left at 0, the call is never moved to a GPU unasked.
  double cpu_nanoseconds = 0;
  bool double_precision = false;
  // Of the operands and the result together.
  double bytes = 0;
  Families families = kEveryFamily;
};

inline constexpr double kMetalDispatchNanoseconds = 250'000;

// Whether `metal` should clearly beat all of a Mac's `cores` on work in host memory. The thread
// count has no say, since it must not change a result's bits. docs/metal.md states the model and
// where its constants come from: none is measured.
constexpr bool metal_clearly_wins(const Workload& work, int cores) {
  constexpr double kMappedBytesPerNanosecond = 50;
  constexpr double kGpuOverAllCores = 3;
  constexpr double kMargin = 1.5;

  if (work.cpu_nanoseconds < kMetalDispatchNanoseconds) return false;  // spares small calls
  const double on_cpu = work.cpu_nanoseconds / cores;
  const double on_metal = kMetalDispatchNanoseconds + work.bytes / kMappedBytesPerNanosecond +
                          on_cpu / kGpuOverAllCores;
  return on_cpu >= kMargin * on_metal;
}

}  // namespace planish
