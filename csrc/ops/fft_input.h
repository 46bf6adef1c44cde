// The cost of everything that is built on the FFT.
#pragma once

#include <bit>
#include <span>

#include "ops/dtypes.h"
#include "ops/operation.h"

namespace planish {

// For transforming `points` in all, along axes of these lengths.
inline Workload fft_workload(double points, std::span<const int64_t> lengths, DType readable) {
  constexpr double kNanosecondsPerDoubling = 0.08;  // of one point's length, from the benchmarks
  double doublings = 0;
  for (const int64_t length : lengths) doublings += std::bit_width(static_cast<uint64_t>(length));
  const double bytes_each = (bits_of(readable) + bits_of(complex_result_of(readable))) / 8.0;
  return {kNanosecondsPerDoubling * points * doublings, is_double_precision(readable),
          points * bytes_each, kFftFamily};
}

}  // namespace planish
