// What the choice of a device depends on, and the cost model of the automatic choice.
#pragma once

namespace planish {

struct Workload {
  // Estimated for one core. Left at 0, the call is never moved to a GPU unasked.
  double cpu_nanoseconds = 0;
  bool double_precision = false;
  // Of the operands and the result together.
  double bytes = 0;
};

// Whether `metal` should clearly beat `threads` of a Mac's `cores` on work in host memory.
// docs/metal.md states the model and where its constants come from: none is measured.
constexpr bool metal_clearly_wins(const Workload& work, int threads, int cores) {
  constexpr double kDispatchNanoseconds = 250'000;
  constexpr double kMappedBytesPerNanosecond = 50;
  constexpr double kGpuOverAllCores = 3;
  constexpr double kMargin = 1.5;

  if (work.cpu_nanoseconds < kDispatchNanoseconds) return false;  // spares small calls the rest
  const double on_cpu = work.cpu_nanoseconds / (threads < cores ? threads : cores);
  const double on_metal = kDispatchNanoseconds + work.bytes / kMappedBytesPerNanosecond +
                          work.cpu_nanoseconds / (kGpuOverAllCores * cores);
  return on_cpu >= kMargin * on_metal;
}

}  // namespace planish
