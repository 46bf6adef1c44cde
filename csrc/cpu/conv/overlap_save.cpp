// Long filters on few channels, with a stride of 1, by overlap-save. For each block of x:
//
//   y[:hop] = ifft(sum(fft(block of the term) * conj(fft(taps of the term)) for each term))[:hop]
//
// A task makes two neighbouring blocks of one line, as the real and imaginary parts of one complex
// signal, for a few outputs. Outliers are taken out first, and added on their own.
#include "cpu/conv/outlier_sums.h"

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
        spectra_(job, pass, segments),
        segment_span_(segments.length),
        bins_(segments.bins),
        hop_(segments.hop()),
        blocks_(ceil_div(pass.frames, 2 * hop_)),
        shares_(ceil_div(shape_.outputs, kOverlapSaveOutputs)) {}

  int64_t tasks() const { return job_.y.batch * shape_.groups * blocks_ * shares_; }

  void run(int64_t begin, int64_t end) const {
    const Buffer<T> signal(2 * bins_);
    const Buffer<T> sums(std::min(shape_.outputs, kOverlapSaveOutputs) * 2 * bins_);
    OutlierFinder<T> finder({signal.data(), signal.data() + 2 * bins_}, segment_span_);
    for (int64_t task = begin; task < end; ++task) {
      const Region region = region_of(task);
      OutlierSums<T> outliers(spectra_, region);
      for (int64_t term = 0; term < spectra_.terms; ++term) {
        if (term > 0) check_interrupt();
        Place place = spectra_.input_of(region, term);
        stages_.load(place, {signal.data(), 1, bins_, bins_, 1});
        place.start += hop_;
        stages_.load(place, {signal.data() + bins_, 1, bins_, bins_, 1});
        outliers.take_from(finder, term, ceil_div(segment_span_, pass_.dilation));
        if (!finder.is_silent()) spectra_.forward(signal.data());
        for (int64_t channel = 0; channel < region.channels; ++channel) {
          stages_.kernels().add_correlation(signal.data(),
                                            spectra_.of(region.channel + channel, term),
                                            sums.data() + channel * 2 * bins_, bins_, term == 0);
        }
      }
      for (int64_t channel = 0; channel < region.channels; ++channel) {
        finish(region, channel, sums.data() + channel * 2 * bins_, outliers, signal.data());
      }
    }
  }

 private:
  Region region_of(int64_t task) const {
    const int64_t output = take_axis(task, shares_) * kOverlapSaveOutputs;
    const int64_t frame = take_axis(task, blocks_) * 2 * hop_;
    const int64_t group = take_axis(task, shape_.groups);
    return {task, group * shape_.outputs + output,
            std::min(kOverlapSaveOutputs, shape_.outputs - output), frame,
            std::min(frame + 2 * hop_, pass_.frames)};
  }

  // One channel of the region. `spare` has room for a block.
  void finish(const Region& all, int64_t channel, T* sums, const OutlierSums<T>& outliers,
              T* spare) const {
    spectra_.inverse(sums);
    const bool is_finite = stages_.kernels().all_finite(sums, 2 * bins_);
    for (int64_t begin = all.begin; begin < all.end; begin += hop_, sums += bins_) {
      const Region block{all.item, all.channel + channel, 1, begin,
                         std::min(begin + hop_, all.end)};
      const int64_t frames = block.end - begin;
      if (!is_finite && !sum_non_finite_taps(block, spare, sums)) {
        // The taps are so large that the transform overflowed.
        slide_region<T>(job_, pass_, block);
        continue;
      }
      if (const T* bias = stages_.bias(block.channel)) {
        std::transform(sums, sums + frames, sums, [added = *bias](T sum) { return sum + added; });
      }
      outliers.add_to(sums, channel, begin - all.begin, frames);
      stages_.store({block.item, block.channel, pass_.output_start + begin * pass_.output_step,
                     pass_.output_step},
                    {sums, 1, frames, frames, 1});
    }
  }

  // Such a tap reaches every output, and the finite ones then add nothing. Returns whether there
  // was one.
  bool sum_non_finite_taps(const Region& region, T* input, T* line) const {
    const int64_t frames = region.end - region.begin;
    std::fill_n(line, frames, T{});
    for (int64_t term = 0; term < spectra_.terms; ++term) {
      const Segment<T> segment = spectra_.segment(region.channel, term);
      for (int64_t tap = 0; tap < segment.count; ++tap) {
        const T weight = segment.taps[tap * segment.tap_step];
        if (std::isfinite(weight)) continue;
        Place place = spectra_.input_of(region, term);
        place.start += segment.offset + tap * segment.dilation;
        stages_.load(place, {input, 1, frames, frames, 1});
        for (int64_t frame = 0; frame < frames; ++frame) line[frame] += weight * input[frame];
        if (std::isnan(weight)) return true;
        check_interrupt();
      }
    }
    return !std::isfinite(line[0]);
  }

  const Job& job_;
  const Pass& pass_;
  const Shape& shape_;
  Stages<T> stages_;
  Spectra<T> spectra_;
  int64_t segment_span_;
  int64_t bins_;
  int64_t hop_;
  int64_t blocks_;
  int64_t shares_;  // of a group's outputs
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
