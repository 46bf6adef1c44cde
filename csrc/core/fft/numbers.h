// The number theory and trigonometry that FFT plans for every device are made from.
#pragma once

#include <cstdint>
#include <vector>

#include "common/complex.h"

namespace planish::fourier {

// In rising order, with repeats.
std::vector<int64_t> prime_factors(int64_t n);

// 1 for 1.
int64_t largest_prime_factor(int64_t n);

// In rising order, with 1 and n.
std::vector<int64_t> divisors(int64_t n);

// The numbers from `low` to `high` with no prime factor above `largest_prime`, in rising order.
std::vector<int64_t> smooth_numbers(int64_t low, int64_t high, int largest_prime);

// The lengths worth trying for a circular convolution of at least `shortest` points.
std::vector<int64_t> convolution_lengths(int64_t shortest);

// The real operations, for each point, in a DFT of this size from common/butterflies.h. Roughly.
double butterfly_operations(int radix);

// g^0, g^1, ... g^(prime - 2) modulo `prime`, for a g whose powers give every residue.
std::vector<int32_t> generator_powers(int32_t prime);

// exp(-2 pi i k / n), or its conjugate if `inverse`, to within an ulp for any k >= 0.
Complex<double> unit_root(int64_t k, int64_t n, bool inverse);

// Many roots of one order. Past a few, each is a product from two short tables, which takes a tenth
// of the time of a sine, and is within two ulps.
class Roots {
 public:
  Roots(int64_t order, bool inverse);

  // For k under the order.
  Complex<double> at(uint64_t k) const {
    return coarse_[k >> shift_] * fine_[k & (fine_.size() - 1)];
  }

 private:
  int shift_;
  std::vector<Complex<double>> fine_;
  std::vector<Complex<double>> coarse_;
};

template <class T>
Complex<T> rounded(Complex<double> value) {
  return {static_cast<T>(value.re), static_cast<T>(value.im)};
}

}  // namespace planish::fourier
