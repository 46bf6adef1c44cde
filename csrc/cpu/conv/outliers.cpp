#include "cpu/conv/outliers.h"

#include <bit>
#include <utility>

#include "core/arithmetic.h"

namespace planish::cpu::conv {
namespace {

constexpr int kClickOctaves = 6;
constexpr int kGapOctaves = 5;

// Clicks fill at most one run in this many.
constexpr int64_t kRunsForEachClick = 8;

// Room for the growth of a long transform, and for large taps.
constexpr int kHeadroomOctaves = 40;

// Each costs a pass over the signal. So few taps in all are summed directly anyway.
constexpr int64_t kMostOutlyingTaps = 24;
constexpr int kOutlyingTapOctaves = 10;

// Bit k of `octaves` says that some run lies k octaves under the top. Returns the first octave of
// the first gap with such a run below it, or 0.
int first_gap(uint64_t octaves) {
  uint64_t empty = ~octaves;
  for (int width = 1; width < kGapOctaves; ++width) empty &= ~octaves >> width;
  const int gap = std::countr_zero(empty);
  return gap < 64 && octaves >> gap != 0 ? gap : 0;
}

template <class T>
std::vector<Outlier<double>> take_taps(std::span<T> taps) {
  const auto count_from = [&](Level level) {
    int64_t count = 0;
    for (size_t tap = 0; tap < taps.size() && count <= kMostOutlyingTaps; ++tap) {
      count += level_of(taps[tap]) >= level;
    }
    return count;
  };

  // Walks down through the levels, to the lowest gap that has few taps above it.
  Level cut = INT32_MAX;
  for (Level top = greatest_level<T>(taps); top > 0;) {
    const bool is_finite = top < kInfiniteLevel<T>;
    const Level least = is_finite ? top - kGapOctaves * kOctave : kInfiniteLevel<T>;
    if ((is_finite && std::ssize(taps) <= kMostOutlyingTaps) ||
        count_from(least) > kMostOutlyingTaps)
      break;
    Level rest = 0;
    for (const T tap : taps) rest = std::max(rest, level_of(tap) < least ? level_of(tap) : 0);
    if (!is_finite || (rest > 0 && top - rest >= kOutlyingTapOctaves * kOctave)) cut = least;
    top = rest;
  }

  std::vector<Outlier<double>> taken;
  for (int32_t tap = 0; cut < INT32_MAX && tap < std::ssize(taps); ++tap) {
    if (level_of(taps[tap]) >= cut) taken.push_back({tap, std::exchange(taps[tap], 0)});
  }
  return taken;
}

template <class T>
bool can_be_taps_as(const Array& values) {
  std::vector<T> copy(round_up(values.size(), OutlierFinder<T>::kRun));
  std::copy_n(values.data<T>(), values.size(), copy.begin());
  take_taps(std::span(copy).first(values.size()));
  return OutlierFinder<T>(copy, 0).take(kMostOutlyingTaps).empty();
}

}  // namespace

template <class T>
OutlierFinder<T>::OutlierFinder(std::span<T> values, int64_t span)
    : values_(values),
      span_(span),
      room_(values.size() / kRun),
      levels_(room_.data(), values.size() / kRun) {}

template <class T>
std::vector<Outlier<T>> OutlierFinder<T>::take(int64_t few) {
  const int64_t runs = std::ssize(levels_);
  const LevelRange range =
      kernels<Kernels<T>>().find_levels(values_.data(), runs, kRun, levels_.data());
  top_ = range.greatest;
  if (top_ >= kInfiniteLevel<T>) return take_above(kInfiniteLevel<T> - 1, INT64_MAX);
  const bool may_overflow = top_ > kInfiniteLevel<T> - kHeadroomOctaves * kOctave;
  if (top_ - range.least < kGapOctaves * kOctave && !may_overflow) return {};

  const auto runs_above = [&](Level level) {
    return std::ranges::count_if(levels_, [level](Level other) { return other > level; });
  };
  const Level under_clicks = std::max(top_ - kClickOctaves * kOctave, 0);
  if (runs_above(under_clicks) <= std::min(few, runs / kRunsForEachClick)) {
    if (auto clicks = take_above(under_clicks, few); !clicks.empty()) return clicks;
  }

  // Zeros make no gap: padding is zeros, and so is what was taken before.
  uint64_t octaves = 0;
  for (const Level level : levels_) {
    octaves |= uint64_t{level > 0} << std::min<uint32_t>((top_ - level) / kOctave, 63);
  }
  if (const int gap = first_gap(octaves); gap > 0) {
    const Level in_gap = top_ - (gap + std::countr_zero(octaves >> gap) - 1) * kOctave;
    const bool may_miss_an_output = (runs - runs_above(in_gap) + 2) * kRun >= span_;
    if (may_miss_an_output) return take_above(in_gap, INT64_MAX);
  }
  if (may_overflow) return take_above(top_ - kHeadroomOctaves * kOctave, INT64_MAX);
  return {};
}

template <class T>
bool OutlierFinder<T>::is_silent() const {
  // The lowest level has the smallest subnormals too.
  return top_ == 0 && std::ranges::count(values_, T{}) == std::ssize(values_);
}

template <class T>
std::vector<Outlier<T>> OutlierFinder<T>::take_above(Level level, int64_t most) {
  std::vector<Outlier<T>> band;
  for (int32_t run = 0; run < std::ssize(levels_); ++run) {
    if (levels_[run] <= level) continue;
    for (int32_t index = run * kRun; index < (run + 1) * kRun; ++index) {
      if (level_of(values_[index]) > level) band.push_back({index, values_[index]});
    }
    if (std::ssize(band) > most) return {};
  }
  for (const Outlier<T>& outlier : band) values_[outlier.index] = 0;
  return band;
}

template class OutlierFinder<float>;
template class OutlierFinder<double>;

bool can_be_taps(const Array& values) {
  return values.dtype() == DType::float64 ? can_be_taps_as<double>(values)
                                          : can_be_taps_as<float>(values);
}

std::vector<Outlier<double>> take_outlying_taps(const Array& taps) {
  if (taps.dtype() == DType::float64) return take_taps(std::span(taps.data<double>(), taps.size()));
  return take_taps(std::span(taps.data<float>(), taps.size()));
}

}  // namespace planish::cpu::conv
