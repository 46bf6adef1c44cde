// Long filters on few channels, with a stride of 1, by overlap-save.
//
// A task makes two neighbouring blocks of frames, as the real and imaginary parts of one complex
// signal, for a few outputs. A complex signal is stored as all its real parts, then the others.
#include "core/parallel.h"
#include "cpu/conv/packing.h"
#include "cpu/conv/plan.h"
#include "cpu/fft/transform.h"

namespace planish::cpu::conv {
namespace {

template <class T>
class OverlapSave {
 public:
  OverlapSave(const Job& job, const Pass& pass, const Segments& segments)
      : job_(job),
        pass_(pass),
        shape_(job.filter.shape),
        stages_(job),
        segments_(segments),
        bins_(segments.bins),
        transform_(fft::Transform<T>::get({.length = bins_,
                                           .kind = fft::Kind::complex,
                                           .inverse = false,
                                           .is_double = sizeof(T) == 8})),
        blocks_(ceil_div(pass.frames, 2 * segments.hop())),
        shares_(ceil_div(shape_.outputs, kOverlapSaveOutputs)) {
    const int form = kFirstSpectrumForm + static_cast<int>(bins_);
    const Array& packed = job.filter.packed.get(pass.index, form, [&] { return make_spectra(); });
    spectra_ = packed.data<T>();
  }

  int64_t tasks() const { return job_.y.batch * shape_.groups * blocks_ * shares_; }

  void run(int64_t begin, int64_t end) const {
    const Buffer<T> signal(2 * bins_);
    const Buffer<T> sums(std::min(shape_.outputs, kOverlapSaveOutputs) * 2 * bins_);
    for (int64_t task = begin; task < end; ++task) {
      int64_t index = task;
      const int64_t output = take_axis(index, shares_) * kOverlapSaveOutputs;
      const int64_t frame = take_axis(index, blocks_) * 2 * segments_.hop();
      const int64_t group = take_axis(index, shape_.groups);
      const Region region{index, group * shape_.outputs + output,
                          std::min(kOverlapSaveOutputs, shape_.outputs - output), frame,
                          std::min(frame + 2 * segments_.hop(), pass_.frames)};
      sum_spectra(region, signal.data(), sums.data());
      for (int64_t channel = 0; channel < region.channels; ++channel) {
        finish({region.item, region.channel + channel, 1, region.begin, region.end},
               sums.data() + channel * 2 * bins_, signal.data());
      }
    }
  }

 private:
  // In place. With the parts swapped, this is the inverse.
  void transform(T* re, T* im, T scale = 1) const {
    fft::Signal<T> from{reinterpret_cast<std::byte*>(re),
                        reinterpret_cast<std::byte*>(im),
                        kDTypeOf<T>,
                        1,
                        bins_,
                        bins_};
    fft::Signal<T> to = from;
    to.scale = scale;
    transform_->run({from, 0}, {to, 0}, 1);
  }

  // [output of all groups][input][segment]
  Array make_spectra() const {
    const int64_t count = shape_.groups * shape_.outputs * shape_.inputs * segments_.count;
    Array spectra = Array::empty({count, 2 * bins_}, kDTypeOf<T>);
    const planish::conv::WeightStrides strides = job_.filter.weight_strides();
    parallel_for(count, transform_->nanoseconds(), [&](int64_t begin, int64_t end) {
      for (int64_t spectrum = begin; spectrum < end; ++spectrum) {
        int64_t index = spectrum;
        const int64_t start = take_axis(index, segments_.count) * segments_.length;
        const int64_t input = take_axis(index, shape_.inputs);
        const int64_t output = take_axis(index, shape_.outputs);
        const T* taps =
            job_.filter.weight.data<T>() + pass_.first_tap + strides.at(index, output, input);

        T* values = spectra.data<T>() + spectrum * 2 * bins_;
        std::fill_n(values, 2 * bins_, T{});
        const int64_t last =
            std::min(pass_.taps, ceil_div(start + segments_.length, pass_.dilation));
        for (int64_t tap = ceil_div(start, pass_.dilation); tap < last; ++tap) {
          values[tap * pass_.dilation - start] = taps[tap * pass_.tap_step];
        }
        transform(values, values + bins_, T{1} / bins_);
      }
    });
    return spectra;
  }

  void sum_spectra(const Region& region, T* signal, T* sums) const {
    const int64_t first_input = region.channel / shape_.outputs * shape_.inputs;
    const int64_t terms = shape_.inputs * segments_.count;
    for (int64_t term = 0; term < terms; ++term) {
      Place place{region.item, first_input + term / segments_.count,
                  pass_.input_start + region.begin + term % segments_.count * segments_.length};
      stages_.load(place, {signal, 1, bins_, bins_, 1});
      place.start += segments_.hop();
      stages_.load(place, {signal + bins_, 1, bins_, bins_, 1});
      transform(signal, signal + bins_);
      for (int64_t channel = 0; channel < region.channels; ++channel) {
        const T* weights = spectra_ + ((region.channel + channel) * terms + term) * 2 * bins_;
        stages_.kernels().add_correlation(signal, weights, sums + channel * 2 * bins_, bins_,
                                          term == 0);
      }
    }
  }

  // One channel. `line` has room for its frames.
  void finish(const Region& region, T* sums, T* line) const {
    transform(sums + bins_, sums);
    const int64_t frames = region.end - region.begin;
    const int64_t first_block = std::min(frames, segments_.hop());
    // A transform spreads a NaN or an infinity over both blocks, and can overflow.
    if (!stages_.kernels().all_finite(sums, 2 * bins_)) return slide_region<T>(job_, pass_, region);

    const T* bias = stages_.bias(region.channel);
    const auto add_bias = [added = bias != nullptr ? *bias : T{}](T sum) { return sum + added; };
    std::transform(sums, sums + first_block, line, add_bias);
    std::transform(sums + bins_, sums + bins_ + frames - first_block, line + first_block, add_bias);
    stages_.store({region.item, region.channel,
                   pass_.output_start + region.begin * pass_.output_step, pass_.output_step},
                  {line, 1, frames, frames, 1});
  }

  const Job& job_;
  const Pass& pass_;
  const Shape& shape_;
  Stages<T> stages_;
  Segments segments_;
  int64_t bins_;
  std::shared_ptr<const fft::Transform<T>> transform_;
  int64_t blocks_;
  int64_t shares_;  // of a group's outputs
  const T* spectra_;
};

}  // namespace

template <class T>
void run_overlap_save(const Job& job, const Pass& pass, const Plan& plan) {
  const OverlapSave<T> filter(job, pass, plan.segments);
  parallel_for(filter.tasks(), plan.nanoseconds / filter.tasks(),
               [&](int64_t begin, int64_t end) { filter.run(begin, end); });
}

template void run_overlap_save<float>(const Job&, const Pass&, const Plan&);
template void run_overlap_save<double>(const Job&, const Pass&, const Plan&);

}  // namespace planish::cpu::conv
