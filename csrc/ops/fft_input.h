// The precision rules and cost of everything that is built on the FFT.
#pragma once

#include <bit>
#include <span>

#include "core/fail.h"
#include "ops/call.h"

namespace planish {

inline void check_real(std::string_view function, std::string_view name, const Array& array) {
  if (kind_of(array.dtype()) == DTypeKind::complex) {
    fail<TypeError>(function, name, " must be real, but has dtype ", array.dtype());
  }
}

// The dtype that the FFT's kernels read `dtype` in.
inline DType readable_by_fft(DType dtype) {
  if (kind_of(dtype) == DTypeKind::complex) return dtype;
  if (kind_of(dtype) != DTypeKind::floating) return DType::float64;
  return bits_of(dtype) >= 16 ? dtype : DType::float32;
}

inline DType real_result_of(DType readable) {
  return is_double_precision(readable) ? DType::float64 : DType::float32;
}

inline DType complex_result_of(DType readable) {
  return is_double_precision(readable) ? DType::complex128 : DType::complex64;
}

// For transforming `points` in all, along axes of these lengths.
inline Workload fft_workload(double points, std::span<const int64_t> lengths, DType readable) {
  constexpr double kNanosecondsPerDoubling = 0.08;  // of one point's length, from the benchmarks
  double doublings = 0;
  for (const int64_t length : lengths) doublings += std::bit_width(static_cast<uint64_t>(length));
  const double bytes_each = (bits_of(readable) + bits_of(complex_result_of(readable))) / 8.0;
  return {kNanosecondsPerDoubling * points * doublings, is_double_precision(readable),
          points * bytes_each};
}

}  // namespace planish
