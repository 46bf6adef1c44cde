// Butterflies of a prime radix p that is known only at run time: as the direct sum, with x[j] and
// x[p - j] paired, or by Rader's algorithm (1968), for a generator g modulo p:
//   y[g^-q] = x[0] + sum over r of x[g^r] exp(-2 pi i g^(r - q) / p), a circular convolution.
#include "cpu/fft/butterfly_access.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

// Calls body(read, write) for each butterfly.
template <class T, class Body>
PLANISH_INLINE void for_each_prime_butterfly(const PassArguments<T>& pass, const Body& body) {
  for_each_butterfly(pass, [&](Place<T> place) {
    const Writer<T, Form::split> write(pass, place);
    if (pass.is_real) return body(Reader<T, Form::real, false>(pass, place), write);
    if (pass.is_first) return body(Reader<T, Form::split, false>(pass, place), write);
    body(Reader<T, Form::split, true>(pass, place), write);
  });
}

// The method of Dft<prime>.
template <class T, class Read, class Write>
void sum_butterfly(int prime, const Complex<T>* root, Read read, const Write write) {
  const int pairs = prime / 2;
  ComplexVec<T> sums[kLargestSummedPrime / 2];
  ComplexVec<T> differences[kLargestSummedPrime / 2];
  const ComplexVec<T> first = read(0);
  ComplexVec<T> total = first;
  for (int pair = 0; pair < pairs; ++pair) {
    const ComplexVec<T> low = read(pair + 1);
    const ComplexVec<T> high = read(prime - 1 - pair);
    sums[pair] = low + high;
    differences[pair] = low - high;
    total = total + sums[pair];
  }
  write(0, total);

  for (int group = 1; group <= pairs; group += kPrimeOutputsAtOnce) {
    ComplexVec<T> even[kPrimeOutputsAtOnce] = {};
    ComplexVec<T> odd[kPrimeOutputsAtOnce] = {};
    for (int pair = 0; pair < pairs; ++pair) {
      const ComplexVec<T> sum = sums[pair];
      const ComplexVec<T> difference = differences[pair];
      PLANISH_UNROLL
      for (int output = 0; output < kPrimeOutputsAtOnce; ++output, ++root) {
        even[output] = even[output] + scaled(sum, keep_in_register(splat<Vec<T>>(root->re)));
        odd[output] = odd[output] + scaled(difference, keep_in_register(splat<Vec<T>>(root->im)));
      }
    }
    PLANISH_UNROLL
    for (int output = 0; output < kPrimeOutputsAtOnce; ++output) {
      if (group + output > pairs) continue;
      write(group + output, first + even[output] - times_minus_i(odd[output]));
      write(prime - group - output, first + even[output] + times_minus_i(odd[output]));
    }
  }
}

// Both transforms are forward ones, which reverses the convolution: its point q is then bin g^q.
template <class T, class Read, class Write>
void rader_butterfly(int prime, const RaderArguments<T> rader, Read read, const Write write) {
  const auto input = [&](T* work, int point) {
    return work + rader.input_positions[point] * kVecParts<T>;
  };
  const auto output = [&](const T* work, int point) {
    return load_split(work + rader.output_positions[point] * kVecParts<T>);
  };

  const ComplexVec<T> first = read(0);
  for (int point = 0; point < rader.points; ++point) {
    store_split(input(rader.signal, point),
                point < prime - 1 ? read(rader.powers[point]) : ComplexVec<T>{});
  }
  run_in_place(*rader.transform, rader.signal);

  // What is added to bin 0 of the product is added to every output.
  const ComplexVec<T> sum = output(rader.signal, 0);
  write(0, first + sum);
  store_split(input(rader.spectrum, 0), first + sum * rader.filter[0]);
  for (int bin = 1; bin < rader.points; ++bin) {
    store_split(input(rader.spectrum, bin), output(rader.signal, bin) * rader.filter[bin]);
  }
  run_in_place(*rader.transform, rader.spectrum);

  for (int point = 0; point < prime - 1; ++point) {
    write(rader.powers[point], output(rader.spectrum, point));
  }
}

template <class T>
void summed(const PassArguments<T>& pass, const Complex<T>* roots) {
  for_each_prime_butterfly(
      pass, [&](auto read, auto write) { sum_butterfly(pass.radix, roots, read, write); });
}

template <class T>
void rader(const PassArguments<T>& pass, const RaderArguments<T>& arguments) {
  for_each_prime_butterfly(
      pass, [&](auto read, auto write) { rader_butterfly(pass.radix, arguments, read, write); });
}

template <class T>
constexpr PrimeKernels<T> kPrimeKernels = {summed<T>, rader<T>};

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(fft::PrimeKernels, kPrimeKernels)

}  // namespace planish::cpu
