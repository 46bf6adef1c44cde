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

// Where a mean square is past this or its reciprocal, terms may have left T's range.
template <class T>
inline constexpr double kLargestSquare = sizeof(T) == sizeof(double) ? 0x1p900 : 0x1p90;

// Of a group, in its unit. D is double, or a vector with a group in each lane.
template <class D>
struct Moments {
  PLANISH_INLINE D variance() const { return square - offset * offset; }
  PLANISH_INLINE auto cancels() const { return offset * offset > 2 * variance(); }

  D offset;  // from the pivot to the mean
  D square;  // the mean of d^2
};

// What turns a group's sums into its moments.
struct Averaging {
  template <class D>
  PLANISH_INLINE Moments<D> of(D deviations, D squares) const {
    return {subtracts_mean ? deviations * share : D{}, squares * share};
  }

  double share;  // of one value in its group
  bool subtracts_mean;
};

// Arrays with a value for each line have room for a multiple of this many.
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
  // From one pair of sums for each group. False if some group's moments may be inaccurate.
  bool (*find_factors)(const Sums<T>& sums, int64_t groups, Averaging averaging, double eps,
                       const NormFactors<T*>& factors);
  StoredKernels<T> plain;
  StoredKernels<T> float16;
  StoredKernels<T> bfloat16;
};

}  // namespace planish::cpu::norms
