#include "core/fft/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/arithmetic.h"

namespace planish::fourier {
namespace {

int64_t power_modulo(int64_t base, int64_t exponent, int64_t modulus) {
  int64_t power = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) power = power * base % modulus;
    base = base * base % modulus;
  }
  return power;
}

}  // namespace

std::vector<int64_t> prime_factors(int64_t n) {
  const int doublings = n > 0 ? std::countr_zero(static_cast<uint64_t>(n)) : 0;
  std::vector<int64_t> factors;
  factors.reserve(std::bit_width(static_cast<uint64_t>(n)));
  factors.assign(doublings, 2);
  n >>= doublings;
  for (int64_t prime = 3; prime * prime <= n; prime += 2) {
    for (; n % prime == 0; n /= prime) factors.push_back(prime);
  }
  if (n > 1) factors.push_back(n);
  return factors;
}

int64_t largest_prime_factor(int64_t n) { return n == 1 ? 1 : prime_factors(n).back(); }

std::vector<int64_t> divisors(int64_t n) {
  std::vector<int64_t> found = {1};
  int64_t previous = 0;
  size_t newest = 0;  // the divisors from here on hold every copy of this prime met so far
  for (const int64_t prime : prime_factors(n)) {
    const size_t end = found.size();
    for (size_t index = prime == previous ? newest : 0; index < end; ++index) {
      found.push_back(found[index] * prime);
    }
    previous = prime;
    newest = end;
  }
  std::ranges::sort(found);
  return found;
}

std::vector<int64_t> smooth_numbers(int64_t low, int64_t high, int largest_prime) {
  std::vector<int64_t> found = {1};
  for (int prime = 2; prime <= largest_prime; ++prime) {
    if (largest_prime_factor(prime) != prime) continue;
    for (size_t index = 0; index < found.size(); ++index) {
      if (found[index] <= high / prime) found.push_back(found[index] * prime);
    }
  }
  std::erase_if(found, [&](int64_t number) { return number < low; });
  std::ranges::sort(found);
  return found;
}

// Small multiples of a power of two, which fill whole vectors and keep the search short.
std::vector<int64_t> convolution_lengths(int64_t shortest) {
  const auto unit = std::max<int64_t>(std::bit_floor<uint64_t>(shortest) / 32, 1);
  std::vector<int64_t> lengths = smooth_numbers(ceil_div(shortest, unit), 64, 7);
  for (int64_t& length : lengths) length *= unit;
  return lengths;
}

double butterfly_operations(int radix) {
  // Each power of two from 4 has twiddles of its own; each odd prime p takes about p^2 operations.
  const int doublings = std::countr_zero(static_cast<unsigned>(radix));
  double operations = doublings <= 2 ? 2 * doublings : 2.75 * doublings - 1.5;
  for (int rest = radix >> doublings, prime = 3; rest > 1; prime += 2) {
    for (; rest % prime == 0; rest /= prime) operations += prime + 1.5;
  }
  return radix % 9 == 0 || radix % 25 == 0 ? operations + 2 : operations;
}

std::vector<int32_t> generator_powers(int32_t prime) {
  const std::vector<int64_t> factors = prime_factors(prime - 1);
  int64_t generator = 1;
  const auto cycles_early = [&](int64_t factor) {
    return power_modulo(generator, (prime - 1) / factor, prime) == 1;
  };
  while (std::ranges::any_of(factors, cycles_early)) ++generator;

  std::vector<int32_t> powers(prime - 1);
  int64_t power = 1;
  for (int32_t& slot : powers) {
    slot = static_cast<int32_t>(power);
    power = power * generator % prime;
  }
  return powers;
}

Complex<double> unit_root(int64_t k, int64_t n, bool inverse) {
  // Whole quarter turns are taken out in integers, so the angle is small and exact ones stay exact.
  const int64_t quarters = (8 * (k % n) + n) / (2 * n);
  const int64_t rest = 4 * (k % n) - quarters * n;
  const double angle = std::numbers::pi / 2 * static_cast<double>(rest) / static_cast<double>(n);
  Complex<double> root = {std::cos(angle), -std::sin(angle)};
  for (int64_t turn = 0; turn < quarters % 4; ++turn) root = times_minus_i(root);
  return inverse ? conjugate(root) : root;
}

Roots::Roots(int64_t order, bool inverse) {
  constexpr int kExactBits = 6;
  const int bits = std::bit_width(static_cast<uint64_t>(order));
  shift_ = bits <= kExactBits ? 0 : bits / 2;
  const int64_t step = int64_t{1} << shift_;
  for (int64_t k = 0; k < step; ++k) fine_.push_back(unit_root(k, order, inverse));
  for (int64_t k = 0; k < order; k += step) coarse_.push_back(unit_root(k, order, inverse));
}

}  // namespace planish::fourier
