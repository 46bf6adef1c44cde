// The block of sums that a convolution kernel keeps in registers.
#pragma once

#include <algorithm>

#include "cpu/conv/register_block.h"
#include "cpu/lanes.h"

namespace planish::cpu::PLANISH_ISA::conv {

using namespace cpu::conv;

inline constexpr int kRows = register_block(kVectorBytes, kVectorRegisters, 1).rows;
inline constexpr int kVectors = register_block(kVectorBytes, kVectorRegisters, 1).vectors;

inline constexpr int kLeastSums = least_sums(kVectorBytes, kVectorRegisters);

// `count` is at least 1, and may be more than a vector.
template <class V>
PLANISH_INLINE V load_up_to(const Element<V>* source, int64_t count) {
  return count >= kLanesOf<V> ? load<V>(source) : load_first<V>(source, count);
}

template <class V>
PLANISH_INLINE void store_up_to(Element<V>* destination, V vector, int64_t count) {
  count >= kLanesOf<V> ? store(destination, vector) : store_first(destination, vector, count);
}

template <class V>
PLANISH_INLINE bool has_nan(V vector) {
  return Lanes<V>::any_lane(vector != vector);  // NOLINT(misc-redundant-expression)
}

template <class T, int Rows, int Vectors>
struct Sums {
  using V = Vec<T>;

  // Writes `columns` values of each row, or adds them to what is there. Only the last vector of a
  // row may be ragged.
  PLANISH_INLINE void write(T* out, int64_t pitch, int64_t columns, bool adds) {
    const auto write_ending_in = [&](int64_t last) __attribute__((always_inline)) {
      const auto count = [last](int vector) { return vector == Vectors - 1 ? last : kLanes<T>; };
      const auto place = [&](int row, int vector) {
        return out + row * pitch + vector * kLanes<T>;
      };
      if (adds) {
        each([&](int row, int vector) {
          at[row][vector] += load_up_to<V>(place(row, vector), count(vector));
        });
      }
      each([&](int row, int vector) {
        store_up_to(place(row, vector), at[row][vector], count(vector));
      });
    };
    const int64_t last = columns - (Vectors - 1) * kLanes<T>;
    last >= kLanes<T> ? write_ending_in(kLanes<T>) : write_ending_in(last);
  }

  // Fetches where the sums will go, while they are being made.
  static PLANISH_INLINE void expect(const T* out, int64_t pitch) {
    each([&](int row, int vector) {
      if (vector * kVectorBytes % 64 != 0) return;
      __builtin_prefetch(out + row * pitch + (vector + 1) * kLanes<T> - 1, 1);
    });
  }

  template <class Body>
  static PLANISH_INLINE void each(const Body& body) {
    PLANISH_UNROLL
    for (int row = 0; row < Rows; ++row) {
      PLANISH_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) body(row, vector);
    }
  }

  V at[Rows][Vectors];
};

}  // namespace planish::cpu::PLANISH_ISA::conv
