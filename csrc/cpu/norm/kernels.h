// The inner loops of the norms, which norm_simd.cpp builds for each instruction set. T is float for
// float32 and the half types, and double for float64.
#pragma once

#include <cstdint>

#include "common/norm.h"

namespace planish::cpu::norms {

// Rows of contiguous values, at the same place in x and in y. Distances count values.
struct Tile {
  void* x;
  void* y;
  int64_t offset;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int64_t ahead = 0;  // to the values of x that are worth fetching while y is written

  Tile rows_between(int64_t begin, int64_t end) const {
    return {x, y, offset + begin * pitch, end - begin, columns, pitch, ahead};
  }
  Tile columns_between(int64_t begin, int64_t end) const {
    return {x, y, offset + begin, rows, end - begin, pitch, ahead};
  }
};

// For each line, the sums of d and of d^2, where d = x * unit - pivot. A few terms are added in T,
// and those sums in double.
template <class T>
struct Sums {
  const T* units;
  const T* pivots;
  double* deviations;
  double* squares;
};

// Arrays with a value for each line have room for this many more, and hold finite numbers there.
inline constexpr int64_t kSpareLines = 16;

// For lines that are the rows of a tile, or for those that are its columns.
template <class T>
struct LineKernels {
  void (*sum)(const Tile& tile, const Sums<T>& sums);
  // `weight` and `bias` have a value for each position along a line, or are null.
  void (*apply)(const Tile& tile, const NormFactors<T*>& factors, const T* weight, const T* bias);
};

template <class T>
struct StoredKernels {
  LineKernels<T> rows;
  LineKernels<T> columns;
};

// The half types' are null if T is double.
template <class T>
struct Kernels {
  StoredKernels<T> plain;
  StoredKernels<T> float16;
  StoredKernels<T> bfloat16;
};

}  // namespace planish::cpu::norms
