// What Rader's and Bluestein's algorithms convolve with. The convolution is circular, and has
// `points` points. Taps are divided by that number, so that its transforms need no scaling.
#pragma once

#include <span>

#include "common/complex.h"
#include "core/memory.h"

namespace planish::fourier {

// c[k] = exp(-pi i k^2 / length), followed by enough zeros that a vector can be read from any
// point.
template <class T>
Table<Complex<T>> chirp_table(int64_t length, bool inverse);

// Bin k is c[k] times the convolution of x[j] c[j] with these. That is right for `outputs` bins,
// from up to points - outputs + 1 inputs.
template <class T>
Table<Complex<T>> bluestein_taps(std::span<const Complex<T>> chirp, int64_t outputs,
                                 int64_t points);

// With powers[q] = g^q, bin g^q is x[0] plus point -q of the convolution of x[g^q] with these.
// `points` is the number of powers, or else at least twice that less one.
template <class T>
Table<Complex<T>> rader_taps(std::span<const int32_t> powers, int64_t points, bool inverse);

}  // namespace planish::fourier
