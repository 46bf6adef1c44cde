// Keeps NaN, infinity and huge values out of a transform, which would spread them, or their
// rounding error, over a whole block:
//
//   outliers = where(exponent(block) > limit, block, 0)
//   y = correlate_by_fft(block - outliers, w) + correlate_directly(outliers, w)
//
// Equal neighbours, as in a gap that a file has filled, are one run. Runs are counted once, and
// are added as one value times a sum of taps. All threads of a group make each call together.
#pragma once

#include "conv/blocks.h"

namespace planish {

constant constexpr uint kKeepsAll = kExponents - 1;  // a limit, for a block with no outliers
constant constexpr uint kHighestLimit = 127 + 100;   // more could overflow in a transform

// An outlier is more than 2^6 times the median run, or times the 512th largest if that is more.
// So a loud passage is ordinary, and the direct sums stay a small part of the work.
constant constexpr uint kHeadroom = 6;
constant constexpr uint kMostRuns = 512;
// More runs are outliers if they are a minority, and stand clear of the rest: few values lie in
// some octaves under them. Past kManyRuns that gap must be so wide that their rounding error would
// be all that was left of the others.
constant constexpr uint kManyRuns = 4096;
constant constexpr uint kGap = 8;
constant constexpr uint kWideGap = 24;

// Threadgroup memory: a tile, and after it kOutlierWords for whichever function runs.
struct OutlierMemory {
  threadgroup float* tile;

  threadgroup uint* words() const thread { return (threadgroup uint*)(tile + kBlockTile); }

  // Lanes count in different copies of the histogram, so that they seldom wait for each other.
  threadgroup metal::atomic_uint* counter(uint exponent, uint copy) const thread {
    return (threadgroup metal::atomic_uint*)words() + exponent * kHistogramCopies +
           copy % kHistogramCopies;
  }
};

inline uint magnitude_bits(float value) { return as_type<uint>(value) & 0x7fffffffu; }
inline uint exponent_of(float value) { return magnitude_bits(value) >> 23; }

inline void wait_for_group() { metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup); }

// The largest of all threads' values, for each component.
PLANISH_INLINE uint3 group_max(uint3 value, threadgroup uint* words, uint t) {
  value = metal::simd_max(value);
  wait_for_group();
  if (t % 32 < 3)
    words[t / 32 * 3 + t % 32] = t % 32 == 0 ? value.x : t % 32 == 1 ? value.y : value.z;
  wait_for_group();
  PLANISH_UNROLL
  for (uint i = 0; i < kBlockThreads / 32 * 3; i += 3) {
    value = metal::max(value, uint3(words[i], words[i + 1], words[i + 2]));
  }
  return value;
}

PLANISH_INLINE uint group_max(uint value, threadgroup uint* words, uint t) {
  return group_max(uint3(value, 0, 0), words, t).x;
}

PLANISH_INLINE void stage_tile(thread const float* values, OutlierMemory memory, uint t) {
  wait_for_group();
  PLANISH_UNROLL
  for (uint i = 0; i < kBlockSlots; ++i) memory.tile[t + i * kBlockThreads] = values[i];
  wait_for_group();
}

inline bool starts_run(OutlierMemory memory, uint place, float before_tile) {
  const float before = place == 0 ? before_tile : memory.tile[place - 1];
  return as_type<uint>(memory.tile[place]) != as_type<uint>(before);
}

// How many runs with the exponent t start in the tile from `first`. Zeros count one by one, so that
// silence is an ordinary level, but not those of the padding.
template <class T>
PLANISH_INLINE uint count_runs(InputBlock<T> block, uint first, thread const float* values,
                               OutlierMemory memory, uint t) {
  const float before = first == 0 ? 0.0f : block.operands.read(block.run_from(first - 1), 0);
  const uint inside = block.slots_inside(first + t);
  wait_for_group();
  for (uint copy = t; copy < t + kHistogramCopies; ++copy) {
    metal::atomic_store_explicit(memory.counter(t, copy), 0, metal::memory_order_relaxed);
  }
  stage_tile(values, memory, t);
  PLANISH_UNROLL
  for (uint i = 0; i < kBlockSlots; ++i) {
    const uint exponent = exponent_of(values[i]);
    if (exponent == 0 ? (inside >> i) % 2 != 0
                      : starts_run(memory, t + i * kBlockThreads, before)) {
      metal::atomic_fetch_add_explicit(memory.counter(exponent, t), 1, metal::memory_order_relaxed);
    }
  }
  wait_for_group();
  uint count = 0;
  for (uint copy = t; copy < t + kHistogramCopies; ++copy) {
    count += metal::atomic_load_explicit(memory.counter(t, copy), metal::memory_order_relaxed);
  }
  return count;
}

// The largest exponent that a block keeps, from its `count` of runs with the exponent t.
PLANISH_INLINE uint choose_limit(uint count, threadgroup uint* words, uint t) {
  threadgroup uint* up_to = words + 32;  // the runs with at most each exponent
  uint own = metal::simd_prefix_inclusive_sum(count);
  wait_for_group();
  if (t % 32 == 31) words[t / 32] = own;
  wait_for_group();
  for (uint before = 0; before < t / 32; ++before) own += words[before];
  up_to[t] = own;
  wait_for_group();

  const uint all = up_to[kKeepsAll];
  const uint above = all - own;
  uint limit = kHighestLimit;
  if (above < metal::min(kMostRuns, all / 2 + 1)) limit = t == 0 ? 0 : t + kHeadroom;
  const uint in_gap = up_to[metal::min(t + (above > kManyRuns ? kWideGap : kGap), kKeepsAll)] - own;
  if (in_gap < above / 8 && 5 * above < 2 * (all - up_to[0])) limit = t;
  limit = ~group_max(~metal::min(limit, kHighestLimit), words, t);
  return up_to[limit] == all ? kKeepsAll : limit;
}

inline float unless_outlier(float value, uint limit) {
  return exponent_of(value) > limit ? 0.0f : value;
}

// The taps from one input to one column.
template <class T>
struct Taps {
  device const T* first;
  long step;
  int count;

  bool exists(int tap) const thread { return uint(tap) < uint(count); }
  PLANISH_INLINE float at(int tap) const thread {
    return exists(tap) ? float(first[tap * step]) : 0.0f;
  }

  // What is summed over a run of `value`. For an infinity only the signs matter.
  PLANISH_INLINE float term(int tap, float value) const thread {
    return metal::isfinite(value) ? at(tap) : float(int(at(tap) > 0) - int(at(tap) < 0));
  }
};

template <class T>
Taps<T> taps_of(device const T* weights, constant ConvArguments& args, uint group, uint column,
                uint input) {
  return {weights + first_weight(args, group, column, input), args.weights.tap, int(args.taps)};
}

// The sum of `count` terms from `first`, by the whole group.
template <class T>
PLANISH_INLINE float sum_of_terms(Taps<T> taps, int first, int count, float value,
                                  threadgroup float* shared, uint t) {
  const int end = metal::min(first + count, taps.count);
  RunningSum own = {0, 0};
  for (int tap = metal::max(first, 0) + int(t); tap < end; tap += kBlockTile) {
    float sum = 0;
    PLANISH_UNROLL
    for (int i = 0; i < kBlockTile; i += kBlockThreads) {
      sum += taps.term(tap + i < end ? tap + i : -1, value);
    }
    own.add(sum);
  }
  const float sum = metal::simd_sum(own.total);
  wait_for_group();
  if (t % 32 == 0) shared[t / 32] = sum;
  wait_for_group();
  return metal::simd_sum(t % 32 < kBlockThreads / 32 ? shared[t % 32] : 0.0f);
}

// Adds a run whose length is a multiple of 32, and whose first value meets `tap` in result 0.
// Result j needs sum(w[tap - j :][:length]). That is made of the taps that all results share, of
// sums of 32 taps that a SIMD-group shares, and of under 32 more at each end. Nothing is
// subtracted, since what was left would dwarf an ordinary result.
template <class T>
PLANISH_INLINE void add_long_run(thread float* sums, float value, int length, int tap, Taps<T> taps,
                                 threadgroup float* pieces, uint t) {
  const int common = metal::max(length - kBlockTile, 0);
  const bool needs_common = common > 0 && !metal::isnan(value);
  const float shared = needs_common ? sum_of_terms(taps, tap, common, value, pieces, t) : 0.0f;

  // From here on, taps are counted as if the common ones were cut out.
  const int lane = int(t % 32);
  const int lowest = tap - (kBlockTile - 32);
  float own = 0;
  for (int piece = 0; piece < 32; ++piece) {
    const int next = lowest + 32 * (int(t) - lane + piece) + lane;
    const float sum = metal::simd_sum(taps.term(next < tap ? next : next + common, value));
    if (piece == lane) own = sum;
  }
  wait_for_group();
  pieces[t] = own;
  wait_for_group();

  for (int slot = 0; slot < kBlockSlots; ++slot) {
    const int begin = tap - int(t) - slot * kBlockThreads;
    float middle = 0;
    for (int piece = lane; piece < (length - common) / 32 - 1; piece += 32) {
      middle += pieces[(begin + lane - lowest) / 32 + piece];
    }
    const float head = metal::simd_prefix_inclusive_sum(lane == 0 ? 0.0f : taps.term(begin, value));
    const float tails =
        metal::simd_prefix_inclusive_sum(taps.term(begin + length - 32 + 2 * lane, value));
    const float sum =
        shared + metal::simd_sum(middle) + head + metal::simd_shuffle(tails, ushort(31 - lane));
    const int met =
        metal::clamp(begin + length, 0, taps.count) - metal::clamp(begin, 0, taps.count);
    const bool is_defined = metal::isfinite(value) || metal::abs(sum) == float(met);
    const float added = met == 0 ? 0.0f : is_defined ? value * sum : NAN;
    // An index that is not a constant would take the sums out of registers.
    PLANISH_UNROLL
    for (int i = 0; i < kBlockSlots; ++i) sums[i] += i == slot ? added : 0.0f;
  }
}

// Where the run that has `place` ends. `starts` has a bit for each value of the tile.
inline uint end_of_run(threadgroup const uint* starts, uint place) {
  uint word = place / 32;
  uint later = starts[word] & (~1u << place % 32);
  while (later == 0 && ++word < kBlockTile / 32) later = starts[word];
  return later == 0 ? uint(kBlockTile) : 32 * word + metal::ctz(later);
}

// Adds what the outliers in the block's tile from `first` give to its results from `first_result`.
// The tile's last run goes on for `beyond` values after it.
template <class T>
PLANISH_INLINE void add_outliers(thread float* totals, uint first_result, InputBlock<T> block,
                                 uint first, uint beyond, uint limit, Taps<T> taps,
                                 OutlierMemory memory, uint t) {
  float values[kBlockSlots];
  block.read(values, first + t);
  PLANISH_UNROLL
  for (uint i = 0; i < kBlockSlots; ++i) values[i] = exponent_of(values[i]) > limit ? values[i] : 0;
  stage_tile(values, memory, t);

  threadgroup uint* starts = memory.words();
  for (uint place = t; place < kBlockTile; place += kBlockThreads) {
    const metal::simd_vote lanes = metal::simd_ballot(starts_run(memory, place, 0));
    if (t % 32 == 0) starts[place / 32] = uint(metal::simd_vote::vote_t(lanes));
  }
  wait_for_group();

  float sums[kBlockSlots] = {};
  for (uint begin = 0, end = 0; begin < kBlockTile; begin = end) {
    end = end_of_run(starts, begin);
    const float value = memory.tile[begin];
    if (value == 0) continue;
    const int tap = int(first + begin - first_result);
    const int length = int(end - begin + (end == kBlockTile ? beyond : 0));
    const int whole = length < 64 ? 0 : length / 32 * 32;
    if (whole > 0) {
      add_long_run(sums, value, whole, tap, taps, (threadgroup float*)starts + kBlockTile / 32, t);
    }
    for (int met = tap + whole - int(t); met < tap + length - int(t); ++met) {
      PLANISH_UNROLL
      for (int i = 0; i < kBlockSlots; ++i) {
        const float product = value * taps.at(met - i * kBlockThreads);
        sums[i] += taps.exists(met - i * kBlockThreads) ? product : 0.0f;
      }
    }
  }
  PLANISH_UNROLL
  for (uint i = 0; i < kBlockSlots; ++i) totals[i] += sums[i];
}

}  // namespace planish
