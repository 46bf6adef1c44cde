#include "cpu/fft/lane_transform.h"

#include <algorithm>
#include <numeric>

#include "core/fft/numbers.h"
#include "cpu/isa.h"

namespace planish::cpu::fft {
namespace {

using fourier::rounded;

// Where `point` lies before the first pass: its digits, reversed.
int position_of(int point, const std::vector<int>& radices, int length) {
  int position = 0;
  for (auto radix = radices.rbegin(); radix != radices.rend(); ++radix) {
    length /= *radix;
    position += point % *radix * length;
    point /= *radix;
  }
  return position;
}

template <class T>
Prefetches<T> prefetches_of(const Lookahead<T>& ahead, int radix, int butterflies) {
  if (ahead.in_order) return {ahead.base, radix * ahead.step, ahead.step, ahead.block_step};
  return {ahead.base, ahead.step, butterflies * ahead.step, ahead.block_step};
}

}  // namespace

template <class T>
LaneTransform<T>::LaneTransform(const LanePlan& plan, bool inverse)
    : kernels_(&kernels<PassKernels<T>>()),
      length_(static_cast<int>(plan.length)),
      inverse_(inverse) {
  // A gap after each first butterfly keeps later passes from striding by a power of two, which
  // would put all of a butterfly's points in one set of the cache.
  const int first_radix = plan.radices.front();
  const int gap = first_radix % 2 == 0 ? 1 : 0;
  for (int position = 0; position <= length_; ++position) {
    output_slots_.push_back(position + position / first_radix * gap);
  }
  for (int point = 0; point < length_; ++point) {
    input_slots_.push_back(output_slots_[position_of(point, plan.radices, length_)]);
  }
  input_slots_.push_back(output_slots_.back());
  counting_.resize(length_ / std::min(first_radix, plan.radices.back()));
  std::iota(counting_.begin(), counting_.end(), 0);

  int span = 1;
  for (const int radix : plan.radices) {
    passes_.push_back(make_pass(radix, span));
    span *= radix;
  }
}

// A pass that joins transforms of `span` points, `radix` at a time.
template <class T>
auto LaneTransform<T>::make_pass(int radix, int span) const -> Pass {
  Pass pass{radix, length_ / radix, span == 1 ? 1 : output_slots_[span]};
  if (!has_kernel(radix)) pass.prime.emplace(radix);
  if (span == 1) {
    pass.starts.assign(input_slots_.begin(), input_slots_.begin() + pass.butterflies);
    return pass;
  }
  const fourier::Roots roots(span * radix, inverse_);
  pass.starts.reserve(pass.butterflies);
  pass.twiddles.reserve(pass.butterflies * (radix - 1));
  for (int butterfly = 0; butterfly < pass.butterflies; ++butterfly) {
    const int bin = butterfly % span;
    pass.starts.push_back(output_slots_[butterfly / span * span * radix + bin]);
    for (int point = 1; point < radix; ++point) {
      pass.twiddles.push_back(rounded<T>(roots.at(point * bin)));
    }
  }
  return pass;
}

template <class T>
size_t LaneTransform<T>::bytes() const {
  size_t total = (input_slots_.size() + output_slots_.size() + counting_.size()) * sizeof(int32_t);
  for (const Pass& pass : passes_) {
    total += pass.starts.capacity() * sizeof(int32_t) +
             pass.twiddles.capacity() * sizeof(Complex<T>) + (pass.prime ? pass.prime->bytes() : 0);
  }
  return total;
}

template <class T>
void LaneTransform<T>::run(const LaneSource<T>& source, T* work, const LaneTarget<T>& target,
                           int blocks) const {
  using Form = typename LaneSource<T>::Form;
  const int64_t block_size = work_slots() * slot_size();
  for (const Pass& pass : passes_) {
    const Walk<T> in_work{
        work, pass.starts.data(), slot_size(), pass.step * slot_size(), block_size, lanes()};
    const auto outside = [&](const auto& side) {
      return Walk<T>{const_cast<T*>(side.base),    counting_.data(), side.step,
                     pass.butterflies * side.step, side.block_step,  side.to_imaginary};
    };
    const bool is_first = &pass == &passes_.front();
    const bool is_last = &pass == &passes_.back();
    const bool enters = is_first && source.form != Form::in_work;
    const bool leaves = is_last && target.base != nullptr;
    const Lookahead<T> ahead = is_first ? source.ahead : is_last ? target.ahead : Lookahead<T>{};
    const PassArguments<T> arguments{
        .radix = pass.radix,
        .butterflies = pass.butterflies,
        .blocks = blocks,
        .inverse = inverse_,
        .twiddles = is_first ? nullptr : pass.twiddles.data(),
        .source = enters ? outside(source) : in_work,
        .target = leaves ? outside(target) : in_work,
        .scale = target.scale,
        .ahead = ahead.base != nullptr ? prefetches_of(ahead, pass.radix, pass.butterflies)
                                       : Prefetches<T>{work},
    };
    const bool reads_interleaved = enters && source.form == Form::interleaved;
    const bool writes_interleaved = leaves && target.to_imaginary == 0;
    if (pass.prime) {
      pass.prime->run(arguments);
    } else if (is_first) {
      kernels_->radices[pass.radix].first[reads_interleaved][writes_interleaved](arguments);
    } else {
      kernels_->radices[pass.radix].later[writes_interleaved](arguments);
    }
  }
}

template <class T>
void run_in_place(const LaneTransform<T>& transform, T* work) {
  transform.run({}, work, {});
}

template void run_in_place(const LaneTransform<float>&, float*);
template void run_in_place(const LaneTransform<double>&, double*);
template class LaneTransform<float>;
template class LaneTransform<double>;

}  // namespace planish::cpu::fft
