// Reads and writes the points of one butterfly, for the FFT's *_simd.cpp files.
#pragma once

#include "cpu/fft/complex_vec.h"
#include "cpu/fft/pass_kernels.h"

namespace planish::cpu::PLANISH_ISA {

using fft::Form;

// Which butterfly of a pass.
struct Place {
  int butterfly;
  int block;

  template <class T>
  PLANISH_INLINE T* start_in(const fft::ButterflyLayout<T>& layout) const {
    return layout.base + layout.starts[butterfly] * layout.unit + block * layout.block_step;
  }
};

// Blocks are innermost, since they are neighbours in the caller's memory.
template <class T, class Body>
PLANISH_INLINE void for_each_butterfly(const fft::PassArguments<T>& pass, const Body& body) {
  for (int butterfly = 0; butterfly < pass.butterflies; ++butterfly) {
    for (int block = 0; block < pass.blocks; ++block) body(Place{butterfly, block});
  }
}

template <class T, Form Source, bool Twiddled>
class Reader {
 public:
  PLANISH_INLINE Reader(const fft::PassArguments<T>& pass, Place place)
      : first_(place.start_in(pass.source)),
        step_(opaque(pass.source.step)),
        to_imaginary_(Twiddled ? kLanes<T> : pass.source.to_imaginary),
        twiddles_(Twiddled ? pass.twiddles + int64_t{place.butterfly} * (pass.radix - 1) : nullptr),
        ahead_(pass.ahead.base + place.butterfly * pass.ahead.butterfly_step +
               place.block * pass.ahead.block_step),
        ahead_step_(pass.ahead.point_step) {}

  PLANISH_INLINE ComplexVec<T> operator()(int point) {
    prefetch_vec(std::exchange(ahead_, ahead_ + opaque(ahead_step_)));
    const T* source = first_ + point * step_;
    if (Source == Form::real) return {load<Vec<T>>(source), Vec<T>{}};
    const ComplexVec<T> value =
        Source == Form::split ? load_split(source, to_imaginary_) : load_interleaved(source);
    return Twiddled && point > 0 ? value * twiddles_[point - 1] : value;
  }

 private:
  const T* first_;
  int64_t step_;
  int64_t to_imaginary_;
  const Complex<T>* twiddles_;
  const T* ahead_;
  int64_t ahead_step_;
};

// An inverse butterfly is a forward one whose outputs, but for the first, are written backwards.
template <class T, Form Target>
class Writer {
 public:
  PLANISH_INLINE Writer(const fft::PassArguments<T>& pass, Place place)
      : first_(place.start_in(pass.target)),
        origin_(pass.inverse ? first_ + pass.radix * pass.target.step : first_),
        step_(opaque(pass.inverse ? -pass.target.step : pass.target.step)),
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
