// The norms on the CPU, by the shifted-data algorithm of Chan, Golub and LeVeque, "Algorithms for
// Computing the Sample Variance" (1983):
//
//   d = x * unit - pivot
//   mean, variance = pivot + d.mean(), (d**2).mean() - d.mean() ** 2
//
// At first the unit is 1, and the pivot 0 or a sample's mean. Where the subtraction cancels, the
// mean becomes the pivot, and where the squares leave T's range the unit changes; the lines are
// then summed again. They are taken in batches, which are normalized while they are still in the
// cache.
#include "cpu/norm/norm.h"

#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "core/trace.h"
#include "cpu/isa.h"
#include "cpu/norm/kernels.h"

namespace planish::cpu::norms {
namespace {

using planish::norms::Job;
using planish::norms::Shape;

constexpr double kNanosecondsPerValue = 0.1;  // in each of the two passes

// A long line is summed in pieces, which threads can share. Their length is fixed, so that the bits
// do not depend on the threads.
constexpr int64_t kRowPiece = 16384;
constexpr int64_t kColumnPiece = 256;

// The lines of a batch: whole groups, of one outer index if they are columns.
int64_t lines_in_batch(const Shape& shape) {
  constexpr int64_t kRowValues = 4096;  // x and y stay in the first-level cache
  constexpr int64_t kMostRows = 64;
  constexpr int64_t kColumns = 512;  // runs that are long enough to stream from memory
  const int64_t wanted =
      shape.has_rows() ? std::min(kRowValues / shape.length, kMostRows) : kColumns;
  const int64_t lines = std::max<int64_t>(wanted / shape.group, 1) * shape.group;
  return std::min(lines, shape.has_rows() ? shape.outer : shape.inner);
}

// Normalizes batches on one thread, with help from others if their lines are long.
template <class T>
class Normalizer {
 public:
  Normalizer(const Job& job, int64_t most_lines)
      : job_(job),
        shape_(job.shape),
        stored_(stored_kernels(job.x.dtype())),
        kernels_(shape_.has_rows() ? stored_.rows : stored_.columns),
        sums_in_group_(shape_.has_rows() ? 1 : shape_.group),
        pieces_(shape_.has_rows() ? ceil_div(shape_.group * shape_.length, kRowPiece)
                                  : ceil_div(shape_.length, kColumnPiece)),
        averaging_{1 / static_cast<double>(shape_.group * shape_.length), job.subtracts_mean},
        room_(round_up(most_lines, kSpareLines)),
        sums_room_(round_up(most_lines / shape_.group * sums_in_group_, kSpareLines)),
        sums_(2 * pieces_ * sums_room_ * sizeof(double)),
        factors_((4 * room_ + 2 * sums_room_) * sizeof(T)) {
    std::fill_n(sums_.as<double>(), 2 * pieces_ * sums_room_, 0);
    std::fill_n(factors_.as<T>(), 4 * room_, 1);
  }

  void run(int64_t first_line, int64_t lines) const {
    const Tile tile = tile_of(first_line, lines);
    const int64_t groups = lines / shape_.group;
    std::fill_n(units(), sums_room_, 1);
    std::fill_n(pivots(), sums_room_, 0);
    if (!shape_.has_rows() && pieces_ > 2) guess_pivots(tile, groups);
    // A huge constant takes them all: one for its unit, two for its pivot, and one to go back.
    constexpr int kRounds = 5;
    for (int round = 1; round <= kRounds; ++round) {
      sum(tile);
      if (find_factors(groups, round < kRounds)) break;
    }
    if (job_.weight_period > 0) fold_weights(first_line, lines);
    job_.y != nullptr ? apply(tile) : write_factors(first_line, lines);
  }

 private:
  static const StoredKernels<T>& stored_kernels(DType dtype) {
    const auto& all = kernels<Kernels<T>>();
    if (dtype == DType::float16) return all.float16;
    return dtype == DType::bfloat16 ? all.bfloat16 : all.plain;
  }

  static const T* values_of(const std::optional<Array>& array, int64_t first = 0) {
    return array ? array->data<T>() + first : nullptr;
  }

  T* units() const { return factors_.as<T>() + 4 * room_; }
  T* pivots() const { return units() + sums_room_; }

  Sums<T> sums_of(int64_t piece) const {
    double* deviations = sums_.as<double>() + 2 * piece * sums_room_;
    return {units(), pivots(), deviations, deviations + sums_room_};
  }

  NormFactors<T*> factors_from(int64_t line) const {
    T* first = factors_.as<T>() + line;
    return {first, first + room_, first + 2 * room_, first + 3 * room_};
  }

  NormFactors<T> factors_at(int64_t line) const {
    const NormFactors<T*> place = factors_from(line);
    return {*place.unit, *place.centre, *place.scale, *place.shift};
  }

  void set_factors(int64_t line, const NormFactors<T>& factors) const {
    const NormFactors<T*> place = factors_from(line);
    *place.unit = factors.unit;
    *place.centre = factors.centre;
    *place.scale = factors.scale;
    *place.shift = factors.shift;
  }

  Tile tile_of(int64_t first_line, int64_t lines) const {
    constexpr int64_t kMostFetchedAhead = 1 << 16;  // two batches fit the second-level cache
    void* y = job_.y != nullptr ? job_.y->data() : nullptr;
    const auto [outer, length, inner, group] = shape_;
    if (!shape_.has_rows()) {
      const int64_t offset = first_line / inner * length * inner + first_line % inner;
      return {job_.x.data(), y, offset, length, lines, inner};
    }
    const int64_t ahead = lines * length <= kMostFetchedAhead ? lines * length : 0;
    return {job_.x.data(), y, first_line * length, lines, length, length, ahead};
  }

  void set_pivot(int64_t group, T unit, T pivot) const {
    std::fill_n(units() + group * sums_in_group_, sums_in_group_, unit);
    std::fill_n(pivots() + group * sums_in_group_, sums_in_group_, pivot);
  }

  // Long columns leave the cache, and one with a large mean would have all of them read again.
  void guess_pivots(const Tile& tile, int64_t groups) const {
    constexpr int64_t kSamples = 32;
    Tile samples = tile;
    samples.rows = kSamples;
    samples.pitch *= tile.rows / kSamples;
    kernels_.sum(samples, sums_of(0));
    const double to_sample = static_cast<double>(tile.rows) / kSamples;
    add_columns(groups);
    for (int64_t group = 0; group < groups; ++group) {
      const auto mean = static_cast<T>(moments_of(group).offset * to_sample);
      if (std::isfinite(mean)) set_pivot(group, 1, mean);
    }
  }

  // The rows of a group lie one after another, and are summed as one.
  void sum(const Tile& tile) const {
    const int64_t joined = shape_.group * shape_.length;
    const Tile rows{tile.x, tile.y, tile.offset, tile.rows / shape_.group, joined, joined};
    parallel_for(pieces_, nanoseconds_of(tile, pieces_), [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        kernels_.sum(shape_.has_rows() ? piece_of_rows(rows, piece) : piece_of_columns(tile, piece),
                     sums_of(piece));
      }
    });
  }

  static double nanoseconds_of(const Tile& tile, int64_t parts) {
    return static_cast<double>(tile.rows * tile.columns) * kNanosecondsPerValue /
           static_cast<double>(parts);
  }

  static Tile piece_of_rows(const Tile& tile, int64_t piece) {
    return tile.columns_between(piece * kRowPiece, std::min((piece + 1) * kRowPiece, tile.columns));
  }

  static Tile piece_of_columns(const Tile& tile, int64_t piece) {
    return tile.rows_between(piece * kColumnPiece, std::min((piece + 1) * kColumnPiece, tile.rows));
  }

  // Leaves the totals of all pieces in the first.
  void add_pieces() const {
    double* totals = sums_of(0).deviations;
    for (int64_t piece = 1; piece < pieces_; ++piece) {
      const double* sums = sums_of(piece).deviations;
      for (int64_t index = 0; index < 2 * sums_room_; ++index) totals[index] += sums[index];
    }
  }

  // Leaves each group's totals at its own index.
  void add_columns(int64_t groups) const {
    const Sums<T> totals = sums_of(0);
    for (int64_t group = 0; sums_in_group_ > 1 && group < groups; ++group) {
      for (double* sums : {totals.deviations, totals.squares}) {
        const double* first = sums + group * sums_in_group_;
        sums[group] = std::accumulate(first, first + sums_in_group_, 0.0);
      }
    }
  }

  Moments<double> moments_of(int64_t group) const {
    return averaging_.of(sums_of(0).deviations[group], sums_of(0).squares[group]);
  }

  // Whether the group has got a better unit or pivot, and must be summed again.
  bool refine(int64_t group, T unit, T pivot, const Moments<double>& moments) const {
    constexpr auto kStep = static_cast<T>(sizeof(T) == sizeof(double) ? 0x1p600 : 0x1p80);

    const double square = moments.square + job_.eps * unit * unit;
    const auto mean = static_cast<T>(pivot + moments.offset);
    if (!(square < kLargestSquare<T>) && unit == 1) {
      set_pivot(group, 1 / kStep, pivot / kStep);
    } else if (square < 1 / kLargestSquare<T> && unit <= 1 && std::isfinite(pivot * kStep)) {
      set_pivot(group, unit * kStep, pivot * kStep);
    } else if (moments.cancels() && mean != pivot) {
      set_pivot(group, unit, mean);
    } else {
      return false;
    }
    return true;
  }

  // False if the batch must be summed again.
  bool find_factors(int64_t groups, bool may_refine) const {
    add_pieces();
    add_columns(groups);
    // For now the factors too are at their group's index.
    Sums<T> totals = sums_of(0);
    if (sums_in_group_ > 1) {
      const NormFactors<T*> place = factors_from(0);
      for (int64_t group = 0; group < groups; ++group) {
        place.unit[group] = units()[group * sums_in_group_];
        place.centre[group] = pivots()[group * sums_in_group_];
      }
      totals = {place.unit, place.centre, totals.deviations, totals.squares};
    }
    const bool is_sure =
        kernels<Kernels<T>>().find_factors(totals, groups, averaging_, job_.eps, factors_from(0));
    bool is_final = true;
    for (int64_t group = 0; may_refine && !is_sure && group < groups; ++group) {
      const int64_t first = group * sums_in_group_;
      if (refine(group, units()[first], pivots()[first], moments_of(group))) is_final = false;
    }
    for (int64_t group = groups - 1; shape_.group > 1 && group >= 0; --group) {
      const NormFactors<T> factors = factors_at(group);
      for (int64_t line = 0; line < shape_.group; ++line)
        set_factors(group * shape_.group + line, factors);
    }
    return is_final;
  }

  void fold_weights(int64_t first_line, int64_t lines) const {
    const T* weight = values_of(job_.weight);
    const T* bias = values_of(job_.bias);
    int64_t index = first_line % job_.weight_period;
    for (int64_t line = 0; line < lines; ++line) {
      set_factors(line, weighted<T>(factors_at(line), weight != nullptr ? weight[index] : 1,
                                    bias != nullptr ? bias[index] : 0));
      if (++index == job_.weight_period) index = 0;
    }
  }

  void apply_from(int64_t line, int64_t position, const Tile& tile) const {
    const bool is_folded = job_.weight_period > 0;
    kernels_.apply(tile, factors_from(line), is_folded ? nullptr : values_of(job_.weight, position),
                   is_folded ? nullptr : values_of(job_.bias, position));
  }

  void apply(const Tile& tile) const {
    const int64_t pieces = shape_.has_rows() ? ceil_div(tile.columns, kRowPiece) : 1;
    const int64_t count = tile.rows * pieces;
    parallel_for(count, nanoseconds_of(tile, count), [&](int64_t begin, int64_t end) {
      if (!shape_.has_rows()) return apply_from(0, begin, tile.rows_between(begin, end));
      if (pieces == 1) return apply_from(begin, 0, tile.rows_between(begin, end));
      for (int64_t index = begin; index < end; ++index) {
        const int64_t row = index / pieces;
        const int64_t piece = index % pieces;
        apply_from(row, piece * kRowPiece, piece_of_rows(tile.rows_between(row, row + 1), piece));
      }
    });
  }

  void write_factors(int64_t first_line, int64_t lines) const {
    const planish::norms::FactorArrays& results = *job_.factors;
    for (int64_t line = 0; line < lines; ++line) {
      const NormFactors<T> factors = without_unit(factors_at(line));
      results.centre.data<T>()[first_line + line] = factors.centre;
      results.scale.data<T>()[first_line + line] = factors.scale;
      results.shift.data<T>()[first_line + line] = factors.shift;
    }
  }

  const Job& job_;
  Shape shape_;
  const StoredKernels<T>& stored_;
  const LineKernels<T>& kernels_;
  int64_t sums_in_group_;
  int64_t pieces_;
  Averaging averaging_;
  int64_t room_;       // in an array of factors
  int64_t sums_room_;  // in an array of units, pivots or sums
  Scratch sums_;
  Scratch factors_;
};

template <class T>
void run_in(const Job& job) {
  const Shape& shape = job.shape;
  const int64_t lines = lines_in_batch(shape);
  const int64_t span = shape.has_rows() ? shape.outer : shape.inner;  // which no batch crosses
  const int64_t in_span = ceil_div(span, lines);
  const double nanoseconds = 2 * kNanosecondsPerValue * static_cast<double>(lines * shape.length);
  parallel_for_nested(shape.lines() / span * in_span, nanoseconds, [&](int64_t begin, int64_t end) {
    const Normalizer<T> normalizer(job, lines);
    for (int64_t batch = begin; batch < end; ++batch) {
      const int64_t first = batch % in_span * lines;
      normalizer.run(batch / in_span * span + first, std::min(lines, span - first));
    }
  });
}

}  // namespace

void run(const Job& job) {
  trace_algorithm(job.shape.has_rows() ? "rows" : "columns");
  job.x.dtype() == DType::float64 ? run_in<double>(job) : run_in<float>(job);
}

}  // namespace planish::cpu::norms
