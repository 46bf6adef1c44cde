// Reads and writes the points of one butterfly, for the FFT's *_simd.cpp files.
#pragma once

#include "cpu/fft/complex_vec.h"
#include "cpu/fft/pass_kernels.h"

namespace planish::cpu::PLANISH_ISA {

using fft::Form;

// Which butterfly of a pass: where its first points are, and its twiddles.
template <class T>
struct Place {
  const T* source;
  T* target;
  const Complex<T>* twiddles;
  const T* ahead;
};

template <class T, class Body>
PLANISH_INLINE void for_each_butterfly(const fft::PassArguments<T>& pass, const Body& body) {
  for (int block = 0; block < pass.blocks; ++block) {
    const T* source = pass.source.base + block * pass.source.block_step;
    T* target = pass.target.base + block * pass.target.block_step;
    const Complex<T>* twiddles = pass.twiddles;
    const T* ahead = pass.ahead.base + block * pass.ahead.block_step;
    for (int64_t butterfly = 0; butterfly < pass.butterflies; ++butterfly) {
      body(Place<T>{source + pass.source.starts[butterfly] * pass.source.unit,
                    target + pass.target.starts[butterfly] * pass.target.unit, twiddles, ahead});
      if (!pass.is_first) twiddles += pass.radix - 1;
      ahead += pass.ahead.butterfly_step;
    }
  }
}

template <class T, Form Source, bool Twiddled>
class Reader {
 public:
  PLANISH_INLINE Reader(const fft::PassArguments<T>& pass, Place<T> place)
      : first_(place.source),
        step_(opaque(pass.source.step)),
        to_imaginary_(Twiddled ? kLanes<T> : pass.source.to_imaginary),
        twiddles_(place.twiddles),
        ahead_(place.ahead),
        ahead_step_(opaque(pass.ahead.point_step)) {}

  PLANISH_INLINE ComplexVec<T> operator()(int point) {
    prefetch_vec(ahead_);
    ahead_ = opaque(ahead_ + ahead_step_);
    const T* source = first_ + point * step_;
    if (Source == Form::real) return {load<Vec<T>>(source), Vec<T>{}};
    const ComplexVec<T> value =
        Source == Form::split ? load_split(source, to_imaginary_) : load_interleaved(source);
    if (!Twiddled || point == 0) return value;
    return ComplexVec<T>{keep_in_register(value.re), keep_in_register(value.im)} *
           twiddles_[point - 1];
  }

 private:
  const T* first_;
  int64_t step_;
  int64_t to_imaginary_;
  const Complex<T>* twiddles_;
  const T* ahead_;
  int64_t ahead_step_;
};

template <class T, Form Target>
class Writer {
 public:
  PLANISH_INLINE Writer(const fft::PassArguments<T>& pass, Place<T> place)
      : first_(place.target),
        origin_(first_ + pass.to_origin),
        step_(opaque(pass.target.step)),
        to_imaginary_(pass.target.to_imaginary),
        scale_(pass.scale) {}

  PLANISH_INLINE void operator()(int point, ComplexVec<T> value) const {
    T* target = point == 0 ? first_ : origin_ + point * step_;
    if constexpr (Target == Form::split) {
      store_split(target, value, to_imaginary_);
    } else {
      store_interleaved(target, scaled(value, scale_));
    }
  }

 private:
  T* first_;
  T* origin_;
  int64_t step_;
  int64_t to_imaginary_;
  T scale_;
};

}  // namespace planish::cpu::PLANISH_ISA
