#include "cpu/conv/simd/moves.h"
#include "cpu/norm/kernels.h"

namespace planish::cpu {
namespace PLANISH_ISA::norms {
namespace {

using cpu::norms::kSpareLines;
using cpu::norms::StoredKernels;
using cpu::norms::Tile;
using LineSums = cpu::norms::Sums;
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

template <int Distance = kLanes<double> / 2>
PLANISH_INLINE double sum_of_lanes(Doubles values) {
  if constexpr (Distance == 0) {
    return values[0];
  } else {
    const Doubles other = shuffle(values, values, [](int lane) { return lane ^ Distance; });
    return sum_of_lanes<Distance / 2>(values + other);
  }
}

PLANISH_INLINE Doubles lane_numbers() {
  Doubles numbers{};
  for (int lane = 0; lane < kLanes<double>; ++lane) numbers[lane] = lane;
  return numbers;
}

struct RunningSums {
  Doubles deviations{};
  Doubles squares{};

  PLANISH_INLINE void add(Doubles deviation) {
    deviations += deviation;
    squares += deviation * deviation;
  }
};

// Only float64 needs a unit: double holds the square of any float.
template <class T>
PLANISH_INLINE Doubles deviation_of(Doubles values, Doubles unit, Doubles pivot) {
  return (sizeof(T) == 8 ? values * unit : values) - pivot;
}

template <class T, class Format>
void read_column(const Tile& tile, double* values) {
  const auto x = rows_in<T, Format>(tile.x, tile);
  for (int64_t row = 0; row < tile.rows; ++row) values[row] = x.read(row, 0, 1)[0];
}

template <class T, class Format>
void sum_rows(const Tile& tile, const LineSums& sums) {
  constexpr int kChains = 4;  // cover the latency of an addition
  constexpr int kStep = kChains * kLanes<double>;
  const auto x = rows_in<T, Format>(tile.x, tile);
  const int64_t columns = tile.columns;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const auto unit = splat<Doubles>(sums.units[row]);
    const auto pivot = splat<Doubles>(sums.pivots[row]);
    RunningSums chains[kChains];
    int64_t done = 0;
    for (; done + kStep <= columns; done += kStep) {
      unrolled<kChains>([&](auto chain) __attribute__((always_inline)) {
        const Vec<T> values = x.read(row, done + chain / kParts<T> * kLanes<T>, kLanes<T>);
        chains[chain].add(deviation_of<T>(part_of<chain % kParts<T>>(values), unit, pivot));
      });
    }
    for_vectors<T>(done, columns, [&](int64_t at, int64_t count) __attribute__((always_inline)) {
      const Vec<T> values = x.read(row, at, count);
      unrolled<kParts<T>>([&](auto part) __attribute__((always_inline)) {
        const auto is_inside = lane_numbers() < static_cast<double>(count - part * kLanes<double>);
        const Doubles deviation = deviation_of<T>(part_of<part>(values), unit, pivot);
        chains[part].add(is_inside ? deviation : Doubles{});
      });
    });
    sums.deviations[row] = sum_of_lanes((chains[0].deviations + chains[1].deviations) +
                                        (chains[2].deviations + chains[3].deviations));
    sums.squares[row] = sum_of_lanes((chains[0].squares + chains[1].squares) +
                                     (chains[2].squares + chains[3].squares));
  }
}

// Takes a few rows at a time, so that memory is read nearly in order.
template <class T, class Format>
void sum_columns(const Tile& tile, const LineSums& sums) {
  constexpr int64_t kBand = 8;
  const auto x = rows_in<T, Format>(tile.x, tile);
  const int64_t rows = tile.rows;
  const LineSums lines = sums;
  for (int64_t first = 0; first < rows; first += kBand) {
    const int64_t last = first + kBand < rows ? first + kBand : rows;
    for_vectors<T>(0, tile.columns, [&](int64_t at, int64_t count) __attribute__((always_inline)) {
      RunningSums parts[kParts<T>];
      for (int64_t row = first; row < last; ++row) {
        __builtin_prefetch(x.from(row + kBand, at).data);
        const Vec<T> values = x.read(row, at, count);
        unrolled<kParts<T>>([&](auto part) __attribute__((always_inline)) {
          const int64_t line = at + part * kLanes<double>;
          parts[part].add(deviation_of<T>(part_of<part>(values), load<Doubles>(lines.units + line),
                                          load<Doubles>(lines.pivots + line)));
        });
      }
      unrolled<kParts<T>>([&](auto part) __attribute__((always_inline)) {
        const int64_t line = at + part * kLanes<double>;
        if (first > 0) {
          parts[part].deviations += load<Doubles>(lines.deviations + line);
          parts[part].squares += load<Doubles>(lines.squares + line);
        }
        store(lines.deviations + line, parts[part].deviations);
        store(lines.squares + line, parts[part].squares);
      });
    });
  }
}

template <class T, class Format>
void apply_rows(const Tile& tile, const NormFactors<T*>& factors, const T* weight, const T* bias) {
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
      if (weight != nullptr) values *= conv::load_up_to<V>(weight + at, count);
      if (bias != nullptr) values += conv::load_up_to<V>(bias + at, count);
      y.write(row, at, count, values);
    });
  }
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
constexpr StoredKernels<T> kStoredAs = {read_column<T, Format>,
                                        {sum_rows<T, Format>, apply_rows<T, Format>},
                                        {sum_columns<T, Format>, apply_columns<T, Format>}};

template <class T>
constexpr cpu::norms::Kernels<T> kKernels = [] {
  cpu::norms::Kernels<T> table{kStoredAs<T, conv::Plain<T>>, {}, {}};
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
