// The dtype rules of every operation.
#pragma once

#include "core/fail.h"
#include "planish/array.h"

namespace planish {

inline void check_real(std::string_view function, std::string_view name, const Array& array) {
  if (kind_of(array.dtype()) == DTypeKind::complex) {
    fail<TypeError>(function, name, " must be real, but has dtype ", array.dtype());
  }
}

// The rule of arithmetic, for math, layers and signals: floats of 16 bits or more stay as they are,
// and the rest follow numpy's promotion with float32.
inline DType float_holding(DType dtype) {
  const DTypeKind kind = kind_of(dtype);
  if (kind == DTypeKind::complex || (kind == DTypeKind::floating && bits_of(dtype) >= 16)) {
    return dtype;
  }
  return bits_of(dtype) <= 16 ? DType::float32 : DType::float64;
}

// The narrowest that holds two real results of that rule.
inline DType common_float(DType a, DType b) {
  if (a == b) return a;
  return a == DType::float64 || b == DType::float64 ? DType::float64 : DType::float32;
}

// The rule of numpy.fft: the same, but all integers are float64.
inline DType readable_by_fft(DType dtype) {
  const bool is_inexact =
      kind_of(dtype) == DTypeKind::floating || kind_of(dtype) == DTypeKind::complex;
  return is_inexact ? float_holding(dtype) : DType::float64;
}

// Half types are for storage: sums and transforms have the precision of these.
inline DType real_result_of(DType dtype) {
  return is_double_precision(dtype) ? DType::float64 : DType::float32;
}

inline DType complex_result_of(DType dtype) {
  return is_double_precision(dtype) ? DType::complex128 : DType::complex64;
}

}  // namespace planish
