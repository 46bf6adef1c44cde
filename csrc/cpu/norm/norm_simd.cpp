#include "cpu/conv/simd/moves.h"
#include "cpu/lane_sum.h"
#include "cpu/norm/kernels.h"

namespace planish::cpu {
namespace PLANISH_ISA::norms {
namespace {

using cpu::norms::kSpareLines;
using cpu::norms::StoredKernels;
using cpu::norms::Tile;
using Doubles = Vec<double>;

static_assert(kLanes<float> <= kSpareLines);

template <class T, class Format>
PLANISH_INLINE conv::Rows<T, Format> rows_in(void* data, const Tile& tile) {
  return {static_cast<typename Format::Stored*>(data) + tile.offset, tile.pitch, 1};
}

// Calls body(column, count) for each vector of a row. `count` is a constant for the whole ones.
template <class T, class Body>
PLANISH_INLINE void for_vectors(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) body(begin, kLanes<T>);
  if (begin < end) body(begin, end - begin);
}

// A vector of T is this many of double.
template <class T>
constexpr int kParts = kLanes<T> / kLanes<double>;

template <int Part>
PLANISH_INLINE Doubles part_of(Vec<float> values) {
  return widen_half<Part>(values);
}

template <int Part>
PLANISH_INLINE Doubles part_of(Doubles values) {
  return values;
}

template <class V>
PLANISH_INLINE V lane_numbers() {
  V numbers{};
  for (int lane = 0; lane < kLanesOf<V>; ++lane) numbers[lane] = lane;
  return numbers;
}

// The most terms that are added one after another in T. Equal ones lose about a quarter of an ulp
// each.
constexpr int64_t kLongestSum = 16;

template <class V>
struct RunningSums {
  V deviations{};
  V squares{};

  PLANISH_INLINE void add(V deviation) {
    deviations += deviation;
    squares += deviation * deviation;
  }

  PLANISH_INLINE RunningSums operator+(const RunningSums& other) const {
    return {deviations + other.deviations, squares + other.squares};
  }

  template <int Part>
  PLANISH_INLINE RunningSums<Doubles> widened() const {
    return {part_of<Part>(deviations), part_of<Part>(squares)};
  }
};

template <class T, class Format>
void sum_rows(const Tile& tile, const cpu::norms::Sums<T>& sums) {
  using V = Vec<T>;
  constexpr int kChains = 4;  // cover the latency of an addition
  constexpr int64_t kStep = int64_t{kChains} * kLanes<T>;
  const auto x = rows_in<T, Format>(tile.x, tile);
  const int64_t columns = tile.columns;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const V unit = splat<V>(sums.units[row]);
    const V pivot = splat<V>(sums.pivots[row]);
    RunningSums<Doubles> totals;
    for (int64_t done = 0; done < columns;) {
      const int64_t end =
          done + kLongestSum * kStep < columns ? done + kLongestSum * kStep : columns;
      RunningSums<V> chains[kChains];
      for (; done + kStep <= end; done += kStep) {
        unrolled<kChains>([&](auto chain) __attribute__((always_inline)) {
          chains[chain].add(x.read(row, done + chain * kLanes<T>, kLanes<T>) * unit - pivot);
        });
      }
      for_vectors<T>(done, end, [&](int64_t at, int64_t count) __attribute__((always_inline)) {
        const V deviation = x.read(row, at, count) * unit - pivot;
        chains[0].add(lane_numbers<V>() < static_cast<T>(count) ? deviation : V{});
      });
      done = end;
      const RunningSums<V> all = (chains[0] + chains[1]) + (chains[2] + chains[3]);
      unrolled<kParts<T>>([&](auto part) __attribute__((always_inline)) {
        totals = totals + all.template widened<part>();
      });
    }
    sums.deviations[row] = sum_of_lanes(totals.deviations);
    sums.squares[row] = sum_of_lanes(totals.squares);
  }
}

// Takes a few rows at a time, so that memory is read nearly in order.
template <class T, class Format>
void sum_columns(const Tile& tile, const cpu::norms::Sums<T>& sums) {
  using V = Vec<T>;
  constexpr int64_t kBand = 8;
  const auto x = rows_in<T, Format>(tile.x, tile);
  const int64_t rows = tile.rows;
  const cpu::norms::Sums<T> lines = sums;
  for (int64_t first = 0; first < rows; first += kBand) {
    const int64_t last = first + kBand < rows ? first + kBand : rows;
    for_vectors<T>(0, tile.columns, [&](int64_t at, int64_t count) __attribute__((always_inline)) {
      const V unit = load<V>(lines.units + at);
      const V pivot = load<V>(lines.pivots + at);
      RunningSums<V> band;
      for (int64_t row = first; row < last; ++row) {
        __builtin_prefetch(x.from(row + kBand, at).data);
        band.add(x.read(row, at, count) * unit - pivot);
      }
      unrolled<kParts<T>>([&](auto part) __attribute__((always_inline)) {
        double* deviations = lines.deviations + at + part * kLanes<double>;
        double* squares = lines.squares + at + part * kLanes<double>;
        RunningSums<Doubles> totals = band.template widened<part>();
        if (first > 0)
          totals = totals + RunningSums{load<Doubles>(deviations), load<Doubles>(squares)};
        store(deviations, totals.deviations);
        store(squares, totals.squares);
      });
    });
  }
}

// With short lines, this takes as long as the passes over them.
template <class T>
bool find_factors(const cpu::norms::Sums<T>& sums, int64_t groups, cpu::norms::Averaging averaging,
                  double eps, const NormFactors<T*>& factors) {
  using Narrow = Vec<T, kLanes<double>>;
  constexpr double kLargest = cpu::norms::kLargestSquare<T>;
  const auto widen = [](Narrow values) { return __builtin_convertvector(values, Doubles); };
  const auto narrow = [](Doubles values) { return __builtin_convertvector(values, Narrow); };
  Vec<int64_t> doubts{};
  for (int64_t at = 0; at < groups; at += kLanes<double>) {
    const auto moments =
        averaging.of(load<Doubles>(sums.deviations + at), load<Doubles>(sums.squares + at));
    const Doubles unit = widen(load<Narrow>(sums.units + at));
    const Doubles pivot = widen(load<Narrow>(sums.pivots + at));
    const Doubles floor = eps * unit * unit;
    const Doubles scale = 1 / Lanes<Doubles>::sqrt(at_least(moments.variance(), 0) + floor);
    const Narrow centre = narrow(pivot + moments.offset);
    store(factors.unit + at, narrow(unit));
    store(factors.centre + at, centre);
    store(factors.scale + at, narrow(scale));
    store(factors.shift + at, narrow((widen(centre) - pivot - moments.offset) * scale));

    const Doubles square = moments.square + floor;
    const auto is_group = lane_numbers<Doubles>() < static_cast<double>(groups - at);
    doubts |= is_group & (moments.cancels() | ~(square < kLargest) | (square < 1 / kLargest));
  }
  return !Lanes<Doubles>::any_lane(doubts);
}

template <class T, class Format, bool HasWeight, bool HasBias>
void apply_rows_with(const Tile& tile, const NormFactors<T*>& factors, const T* weight,
                     const T* bias) {
  using V = Vec<T>;
  const auto x = rows_in<T, Format>(tile.x, tile);
  const auto y = rows_in<T, Format>(tile.y, tile);
  const int64_t ahead = tile.ahead;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const NormFactors<V> own{splat<V>(factors.unit[row]), splat<V>(factors.centre[row]),
                             splat<V>(factors.scale[row]), splat<V>(factors.shift[row])};
    for_vectors<T>(0, tile.columns, [&](int64_t at, int64_t count) __attribute__((always_inline)) {
      __builtin_prefetch(x.from(row, at + ahead).data, 0, 2);
      V values = normalized(x.read(row, at, count), own);
      if constexpr (HasWeight) values *= conv::load_up_to<V>(weight + at, count);
      if constexpr (HasBias) values += conv::load_up_to<V>(bias + at, count);
      y.write(row, at, count, values);
    });
  }
}

template <class T, class Format>
void apply_rows(const Tile& tile, const NormFactors<T*>& factors, const T* weight, const T* bias) {
  constexpr decltype(&apply_rows<T, Format>) kVariants[2][2] = {
      {apply_rows_with<T, Format, false, false>, apply_rows_with<T, Format, false, true>},
      {apply_rows_with<T, Format, true, false>, apply_rows_with<T, Format, true, true>}};
  kVariants[weight != nullptr][bias != nullptr](tile, factors, weight, bias);
}

template <class T, class Format>
void apply_columns(const Tile& tile, const NormFactors<T*>& factors, const T* weight,
                   const T* bias) {
  using V = Vec<T>;
  constexpr int64_t kRowsAhead = 2;  // a row may be too short for the hardware to see it coming
  const auto x = rows_in<T, Format>(tile.x, tile);
  const auto y = rows_in<T, Format>(tile.y, tile);
  const NormFactors<T*> lines = factors;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const V row_weight = splat<V>(weight != nullptr ? weight[row] : 1);
    const V row_bias = splat<V>(bias != nullptr ? bias[row] : T{-0.0});
    for_vectors<T>(0, tile.columns, [&](int64_t at, int64_t count) __attribute__((always_inline)) {
      __builtin_prefetch(x.from(row + kRowsAhead, at).data);
      __builtin_prefetch(y.from(row + kRowsAhead, at).data);
      const NormFactors<V> own{load<V>(lines.unit + at), load<V>(lines.centre + at),
                               load<V>(lines.scale + at), load<V>(lines.shift + at)};
      y.write(row, at, count, normalized(x.read(row, at, count), own) * row_weight + row_bias);
    });
  }
}

template <class T, class Format>
constexpr StoredKernels<T> kStoredAs = {{sum_rows<T, Format>, apply_rows<T, Format>},
                                        {sum_columns<T, Format>, apply_columns<T, Format>}};

template <class T>
constexpr cpu::norms::Kernels<T> kKernels = [] {
  cpu::norms::Kernels<T> table{find_factors<T>, kStoredAs<T, conv::Plain<T>>, {}, {}};
  if constexpr (std::is_same_v<T, float>) {
    table.float16 = kStoredAs<T, conv::Float16>;
    table.bfloat16 = kStoredAs<T, conv::BFloat16>;
  }
  return table;
}();

}  // namespace
}  // namespace PLANISH_ISA::norms

PLANISH_DEFINE_KERNELS(norms::Kernels, norms::kKernels)

}  // namespace planish::cpu
