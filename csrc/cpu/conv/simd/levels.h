// The level of each run of values (see Level in kernels.h), in one pass.
#pragma once

#include "cpu/conv/simd/sums.h"
#include "cpu/lane_sum.h"

namespace planish::cpu::PLANISH_ISA::conv {

// Magnitudes are compared as integers, by the 32 bits that hold the exponent. NaN is then the
// largest, and float and double share the code.
using Words = Vec<int32_t>;
inline constexpr int kWords = kLanes<int32_t>;

template <class T>
PLANISH_INLINE Words high_words(Vec<T> values) {
  if constexpr (sizeof(T) == 4) return (Words)values & INT32_MAX;
  return (Words)((Vec<int64_t>)values & (int64_t{INT32_MAX} << 32));
}

PLANISH_INLINE Words larger(Words a, Words b) { return a > b ? a : b; }
PLANISH_INLINE Words smaller(Words a, Words b) { return a < b ? a : b; }

// Lane i of the result is the largest lane of rows[i]. Each step halves the number of vectors, and
// is one of a transpose's.
template <int Count = kWords>
PLANISH_INLINE Words largest_of_each(Words* rows) {
  if constexpr (Count == 1) {
    return rows[0];
  } else {
    constexpr bool kIsInside16Bytes = kWords / Count < 4;
    unrolled<Count / 2>([&](auto pair) __attribute__((always_inline)) {
      Words even = rows[2 * pair];
      Words odd = rows[2 * pair + 1];
      unzip<kIsInside16Bytes ? 1 : 4, kIsInside16Bytes ? 4 : kWords>(even, odd);
      rows[pair] = larger(even, odd);
    });
    return largest_of_each<Count / 2>(rows);
  }
}

// For kWords runs, of which those past `last` repeat that one.
template <class T>
PLANISH_INLINE Words levels_of_runs(const T* values, int64_t length, int64_t last) {
  Words rows[kWords] = {};
  const auto add = [&](const auto& read) __attribute__((always_inline)) {
    PLANISH_UNROLL
    for (int run = 0; run < kWords; ++run) {
      rows[run] = larger(rows[run], high_words<T>(read(std::min<int64_t>(run, last) * length)));
    }
  };
  int64_t done = 0;
  for (; done + kLanes<T> <= length; done += kLanes<T>) {
    add([&](int64_t start) { return load<Vec<T>>(values + start + done); });
  }
  if (done < length) {
    add([&](int64_t start) { return load_first<Vec<T>>(values + start + done, length - done); });
  }
  return largest_of_each(rows) >> kLevelShift<T>;
}

template <class T>
LevelRange find_levels(const T* values, int64_t runs, int64_t length, Level* levels) {
  Words least = splat<Words>(INT32_MAX);
  Words greatest{};
  for (int64_t run = 0; run < runs; run += kWords) {
    const T* first = values + run * length;
    const Words found = runs - run >= kWords ? levels_of_runs(first, length, kWords - 1)
                                             : levels_of_runs(first, length, runs - run - 1);
    store(levels + run, found);
    least = smaller(least, found);
    greatest = larger(greatest, found);
  }
  return {fold_lanes(least, [](Words a, Words b) { return smaller(a, b); }),
          fold_lanes(greatest, [](Words a, Words b) { return larger(a, b); })};
}

}  // namespace planish::cpu::PLANISH_ISA::conv
