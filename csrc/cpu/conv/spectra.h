// The taps of a pass, cut into segments, and each segment's spectrum: the operands of overlap-save.
// A complex signal is stored as all of its real parts, and then the imaginary ones.
#pragma once

#include "core/parallel.h"
#include "cpu/conv/packing.h"
#include "cpu/conv/plan.h"
#include "cpu/fft/transform.h"

namespace planish::cpu::conv {

// Output o of a block gets taps[j * tap_step] times the block's value o + offset + j * dilation.
template <class T>
struct Segment {
  const T* taps;
  int64_t count;
  int64_t tap_step;
  int64_t offset;
  int64_t dilation;
};

// An output channel sums a term for each of its inputs and each segment, with the segment fastest.
template <class T>
class Spectra {
 public:
  Spectra(const Job& job, const Pass& pass, const Segments& segments)
      : bins(segments.bins),
        hop(segments.hop()),
        terms(job.filter.shape.inputs * segments.count),
        filter_(job.filter),
        pass_(pass),
        segments_(segments),
        transform_(fft::Transform<T>::get({.length = bins,
                                           .kind = fft::Kind::complex,
                                           .inverse = false,
                                           .is_double = sizeof(T) == 8})),
        all_(filter_.packed.get(pass.index, kFirstSpectrumForm + static_cast<int>(bins),
                                [&] { return make_all(job.y.channels); })) {}

  Segment<T> segment(int64_t channel, int64_t term) const {
    const int64_t start = take_axis(term, segments_.count) * segments_.length;
    const int64_t output = take_axis(channel, filter_.shape.outputs);
    const int64_t first = ceil_div(start, pass_.dilation);
    const int64_t last = std::min(pass_.taps, ceil_div(start + segments_.length, pass_.dilation));
    return {.taps = filter_.weight.data<T>() + filter_.weight_strides().at(channel, output, term) +
                    pass_.first_tap + first * pass_.tap_step,
            .count = std::max<int64_t>(last - first, 0),
            .tap_step = pass_.tap_step,
            .offset = first * pass_.dilation - start,
            .dilation = pass_.dilation};
  }

  // Where in x a term's block begins, for a region within one group.
  Place input_of(const Region& region, int64_t term) const {
    const int64_t start = take_axis(term, segments_.count) * segments_.length;
    return {region.item, region.channel / filter_.shape.outputs * filter_.shape.inputs + term,
            pass_.input_start + region.begin + start};
  }

  const T* of(int64_t channel, int64_t term) const {
    return all_.data<T>() + (channel * terms + term) * 2 * bins;
  }

  // The spectrum of map(tap), scaled for the way back.
  template <class Map>
  void make(const Segment<T>& segment, const Map& map, T* spectrum) const {
    std::fill_n(spectrum, 2 * bins, T{});
    for (int64_t tap = 0; tap < segment.count; ++tap) {
      spectrum[segment.offset + tap * segment.dilation] = map(segment.taps[tap * segment.tap_step]);
    }
    transform(spectrum, spectrum + bins, T{1} / bins);
  }

  // In place.
  void forward(T* values) const { transform(values, values + bins); }
  void inverse(T* values) const { transform(values + bins, values); }

  const int64_t bins;
  const int64_t hop;  // the outputs of a block
  const int64_t terms;

 private:
  void transform(T* re, T* im, T scale = 1) const {
    fft::Signal<T> from{reinterpret_cast<std::byte*>(re),
                        reinterpret_cast<std::byte*>(im),
                        kDTypeOf<T>,
                        1,
                        bins,
                        bins};
    fft::Signal<T> to = from;
    to.scale = scale;
    transform_->run({from, 0}, {to, 0}, 1);
  }

  Array make_all(int64_t channels) const {
    Array all = Array::empty({channels * terms, 2 * bins}, kDTypeOf<T>);
    parallel_for(channels * terms, transform_->nanoseconds(), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        make(segment(index / terms, index % terms), std::identity{},
             all.data<T>() + index * 2 * bins);
      }
    });
    return all;
  }

  const Filter& filter_;
  const Pass& pass_;
  Segments segments_;
  std::shared_ptr<const fft::Transform<T>> transform_;
  Array all_;
};

}  // namespace planish::cpu::conv
