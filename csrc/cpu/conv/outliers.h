// A transform's rounding errors are relative to its largest inputs, and land on all of its outputs.
// So a value far above its neighbours would spoil outputs that it does not reach in the sum, as a
// NaN would. This file finds such values: the outliers.
#pragma once

#include <span>
#include <vector>

#include "cpu/conv/stages.h"

namespace planish::cpu::conv {

template <class T>
struct Outlier {
  int32_t index;
  T value;
};

template <class T>
Level greatest_level(std::span<const T> values) {
  const int64_t run = std::ssize(values) / kWidestVector;
  Level levels[kWidestVector];
  Level greatest =
      run == 0
          ? 0
          : kernels<Kernels<T>>().find_levels(values.data(), kWidestVector, run, levels).greatest;
  for (const T value : values.subspan(run * kWidestVector))
    greatest = std::max(greatest, level_of(value));
  return greatest;
}

// Takes the outliers out of one array, a band of magnitudes at a time, from the top.
template <class T>
class OutlierFinder {
 public:
  // Levels are judged by runs of this many values.
  static constexpr int64_t kRun = 32;

  // `values` is whole runs. An output reads `span` neighbouring values.
  OutlierFinder(std::span<T> values, int64_t span);

  // Puts zeros in place of the next band, and returns it: empty if what is left may be transformed
  // together. A band is all finite or all not. It is one of these:
  // - what is not finite, or could overflow in a transform;
  // - at most `few` values that are 36 dB above all others, as clicks are;
  // - any number that lie above a gap of 30 dB, as a stretch of fill values does.
  // Speech and music are none of these, since they pass through each level on their way.
  std::vector<Outlier<T>> take(int64_t few);

  // Whether the last take() left only zeros.
  bool is_silent() const;

 private:
  // The values above a level, or none if they are over `most`.
  std::vector<Outlier<T>> take_above(Level level, int64_t most);

  std::span<T> values_;
  int64_t span_;
  Buffer<Level> room_;
  std::span<Level> levels_;  // of each run
  Level top_ = 0;
};

// These two take a dense float32 or float64 array on `cpu`.

// Whether these dense host values have no outliers but those that take_outlying_taps takes.
bool can_be_taps(const Array& values);

// Puts zeros in place of the few taps that are not finite, or 60 dB above all others, and returns
// them. Filters are often peaked, so this asks for more than OutlierFinder does.
std::vector<Outlier<double>> take_outlying_taps(const Array& taps);

}  // namespace planish::cpu::conv
