// Some neighbouring columns of a matrix, copied so that their rows lie close together.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/memory.h"
#include "cpu/profile.h"

namespace planish::cpu::fft {

// Rows that are a multiple of this apart compete for a few sets of each cache. A pass down some of
// their columns would evict the cache lines that the next columns need.
inline constexpr int64_t kConflictingPitchBytes = 1024;

// Copying such rows pays on a Zen 5. On a Zen 3, with its smaller first cache, passes straight down
// blocks that are one cache line wide are a tenth to a fifth quicker.
template <class T>
bool copies_conflicting_rows(int lanes) {
  return 2 * lanes * sizeof(T) != kHostAlignment || profile().l1_bytes > 32 << 10;
}

// Of each row. Wider strips gained no more on a Zen 5.
inline constexpr int64_t kWidestStripBytes = 512;

// Sizes count real and imaginary parts.
template <class T>
struct Strip {
  T* base;
  int64_t rows;
  int64_t width;
  int64_t pitch;

  void read(const T* matrix, int64_t matrix_pitch) const {
    for (int64_t row = 0; row < rows; ++row, matrix += matrix_pitch) {
      prefetch(matrix + kRowsAhead * matrix_pitch);
      std::copy_n(matrix, width, base + row * pitch);
    }
  }

  void write(T* matrix, int64_t matrix_pitch) const {
    for (int64_t row = 0; row < rows; ++row, matrix += matrix_pitch) {
      prefetch(matrix + kRowsAhead * matrix_pitch);
      std::copy_n(base + row * pitch, width, matrix);
    }
  }

 private:
  static constexpr int64_t kRowsAhead = 6;

  // A row that is not aligned ends in one more cache line.
  void prefetch(const T* row) const {
    for (int64_t part = 0; part <= width; part += kHostAlignment / sizeof(T))
      __builtin_prefetch(row + part);
  }
};

}  // namespace planish::cpu::fft
