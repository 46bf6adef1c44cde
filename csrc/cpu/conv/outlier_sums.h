// What the outliers of overlap-save's blocks add to a region. Only the outputs that an outlier
// reaches in the sum get anything, not even a rounding error.
#pragma once

#include <cmath>
#include <limits>

#include "cpu/conv/outliers.h"
#include "cpu/conv/spectra.h"

namespace planish::cpu::conv {

template <class T>
class OutlierSums {
 public:
  OutlierSums(const Spectra<T>& spectra, const Region& region)
      : spectra_(spectra), region_(region), bins_(spectra.bins), hop_(spectra.hop) {}

  // Takes all outliers out of a term's two blocks, which `finder` looks at.
  void take_from(OutlierFinder<T>& finder, int64_t term, int64_t segment_taps) {
    int64_t few = kDirectProductsPerBin * bins_ / segment_taps;
    for (Band band = finder.take(few); !band.empty(); band = finder.take(few)) {
      sums_.resize(region_.channels * 2 * hop_);
      if (std::ssize(band) <= few) {
        few -= std::ssize(band);
        add_directly(band, term);
      } else {
        add_by_transform(band, term);
      }
      check_interrupt();
    }
  }

  // `channel` and `frame` count from the region's first.
  void add_to(T* line, int64_t channel, int64_t frame, int64_t frames) const {
    if (sums_.empty()) return;
    std::transform(line, line + frames, sums_.data() + channel * 2 * hop_ + frame, line,
                   std::plus{});
  }

 private:
  using Band = std::vector<Outlier<T>>;

  // A band's own transforms take about as long as this many.
  static constexpr int64_t kDirectProductsPerBin = 16;

  // At the edge of a band's reach, a tapered filter's sum may be far under the transform's rounding
  // error, or zero. Where few values make so faint a sum, it is made directly.
  static constexpr int32_t kEdgeValues = 64;
  static constexpr int kFaintOctaves = 10;

  static T sign_of(T value) { return static_cast<T>((value > 0) - (value < 0)); }

  void add_directly(const Band& band, int64_t term) {
    for (int64_t channel = 0; channel < region_.channels; ++channel) {
      const Segment<T> segment = spectra_.segment(region_.channel + channel, term);
      for (const auto [index, value] : band) {
        T* block = sums_.data() + (2 * channel + index / bins_) * hop_;
        const int64_t last_output = index % bins_ - segment.offset;
        const int64_t first =
            ceil_div(std::max<int64_t>(last_output - hop_ + 1, 0), segment.dilation);
        const int64_t end = ceil_div(std::max<int64_t>(last_output + 1, 0), segment.dilation);
        for (int64_t tap = first; tap < std::min(end, segment.count); ++tap) {
          block[last_output - tap * segment.dilation] +=
              value * segment.taps[tap * segment.tap_step];
        }
      }
    }
  }

  // For each output of the two blocks, how many of the band it reads.
  std::vector<int32_t> count_reached(const Band& band, const Segment<T>& segment) const {
    // Each is the count from that value to its block's end, in steps of the dilation.
    std::vector<int32_t> later(2 * bins_);
    for (const Outlier<T>& outlier : band) later[outlier.index] = 1;
    std::vector<int32_t> counts;
    for (int32_t* block : {later.data(), later.data() + bins_}) {
      const auto from = [&](int64_t index) { return index < bins_ ? block[index] : 0; };
      for (int64_t index = bins_ - 1; index >= 0; --index) {
        block[index] += from(index + segment.dilation);
      }
      for (int64_t first = segment.offset; first < segment.offset + hop_; ++first) {
        counts.push_back(from(first) - from(first + segment.count * segment.dilation));
      }
    }
    return counts;
  }

  // A finite band is scaled so that it cannot overflow. Of infinities only the signs matter: a sum
  // of them is infinite if all of its products have one sign, and else NaN.
  void add_by_transform(const Band& band, int64_t term) {
    const bool is_finite = std::isfinite(band[0].value);
    const auto level = [](const Outlier<T>& outlier) { return level_of(outlier.value); };
    const T largest = std::ranges::max(band, {}, level).value;
    const T scale = is_finite ? std::ldexp(T{1}, std::ilogb(largest)) : 1;

    const Buffer<T> signal(2 * bins_);
    std::fill_n(signal.data(), 2 * bins_, T{});
    for (const auto [index, value] : band) {
      signal.data()[index] = is_finite ? value / scale : sign_of(value);
    }
    spectra_.forward(signal.data());
    const std::vector<int32_t> counts =
        count_reached(band, spectra_.segment(region_.channel, term));

    const Buffer<T> products(2 * bins_);
    for (int64_t channel = 0; channel < region_.channels; ++channel) {
      const Segment<T> segment = spectra_.segment(region_.channel + channel, term);
      const T* spectrum = spectra_.of(region_.channel + channel, term);
      if (!is_finite) {
        spectra_.make(segment, sign_of, products.data());
        spectrum = products.data();
      }
      kernels<Kernels<T>>().add_correlation(signal.data(), spectrum, products.data(), bins_, true);
      spectra_.inverse(products.data());

      const Level faint = greatest_level<T>({products.data(), products.data() + 2 * bins_}) -
                          kFaintOctaves * kOctave;
      T* sums = sums_.data() + channel * 2 * hop_;
      for (int64_t output = 0; output < 2 * hop_; ++output) {
        if (counts[output] == 0) continue;
        const int64_t index = output < hop_ ? output : bins_ + output - hop_;
        const T sum = products.data()[index];
        if (!is_finite) {
          sums[output] += sum_of_infinities(sum, counts[output]);
        } else if (counts[output] <= kEdgeValues && level_of(sum) < faint) {
          sums[output] += sum_directly(band, segment, index);
        } else {
          sums[output] += sum * scale;
        }
      }
    }
  }

  static T sum_directly(const Band& band, const Segment<T>& segment, int64_t output) {
    const int64_t first = output + segment.offset;
    T sum = 0;
    for (auto next = std::ranges::lower_bound(band, first, {}, &Outlier<T>::index);
         next != band.end() && next->index - first < segment.count * segment.dilation; ++next) {
      if ((next->index - first) % segment.dilation != 0) continue;
      sum +=
          next->value * segment.taps[(next->index - first) / segment.dilation * segment.tap_step];
    }
    return sum;
  }

  static T sum_of_infinities(T signs, int32_t count) {
    using Limits = std::numeric_limits<T>;
    const bool agree = std::abs(signs) > count * (1 - 8 * Limits::epsilon()) - T{0.5};
    return agree ? std::copysign(Limits::infinity(), signs) : Limits::quiet_NaN();
  }

  const Spectra<T>& spectra_;
  const Region& region_;
  int64_t bins_;
  int64_t hop_;
  std::vector<T> sums_;  // [channel][frame], or empty until there is an outlier
};

}  // namespace planish::cpu::conv
