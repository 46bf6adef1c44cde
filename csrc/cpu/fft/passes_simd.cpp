// The FFT's arithmetic: passes of butterflies over slots, and the turn between a grid's two steps.
#include <algorithm>

#include "common/butterflies.h"
#include "cpu/fft/kernels.h"
#include "cpu/fft/slots.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

enum class Form : uint8_t { slots, interleaved };

template <class T, Form Source, bool Twiddled>
struct Reader {
  const T* first;
  int64_t step;
  int64_t to_imaginary;
  const Complex<T>* twiddles;
  const T* ahead;
  int64_t ahead_step;

  PLANISH_INLINE Slot<T> operator()(int point) {
    if (!Twiddled) prefetch_slot(std::exchange(ahead, ahead + opaque(ahead_step)));
    const T* source = first + point * step;
    const Slot<T> value = Source == Form::slots
                              ? load_slot(source, Twiddled ? kLanes<T> : to_imaginary)
                              : load_interleaved(source);
    return Twiddled && point > 0 ? value * twiddles[point - 1] : value;
  }
};

// An inverse butterfly is a forward one whose outputs, but for the first, are written backwards.
template <class T, Form Target>
struct Writer {
  T* first;
  T* origin;
  int64_t step;
  int64_t to_imaginary;
  T scale;

  PLANISH_INLINE Writer(const PassArguments<T>& pass, int butterfly)
      : first(pass.target.base + pass.target.starts[butterfly] * pass.target.unit),
        origin(pass.inverse ? first + pass.radix * pass.target.step : first),
        step(opaque(pass.inverse ? -pass.target.step : pass.target.step)),
        to_imaginary(pass.target.to_imaginary),
        scale(pass.scale) {}

  PLANISH_INLINE void operator()(int point, Slot<T> value) const {
    T* target = point == 0 ? first : origin + point * step;
    if constexpr (Target == Form::slots) {
      store_slot(target, value, to_imaginary);
    } else {
      store_interleaved(target, scaled(value, scale));
    }
  }
};

template <class T, Form Source, bool Twiddled>
PLANISH_INLINE Reader<T, Source, Twiddled> reader_for(const PassArguments<T>& pass, int butterfly) {
  return {pass.source.base + pass.source.starts[butterfly] * pass.source.unit,
          opaque(pass.source.step),
          pass.source.to_imaginary,
          Twiddled ? pass.twiddles + int64_t{butterfly} * (pass.radix - 1) : nullptr,
          pass.ahead.base + butterfly * pass.ahead.butterfly_step,
          pass.ahead.point_step};
}

template <class T, int Radix, Form Source, bool Twiddled, Form Target>
void radix_pass(const PassArguments<T>& arguments) {
  PassArguments<T> pass = arguments;  // a copy, which stores cannot alias
  pass.radix = Radix;
  for (int butterfly = 0; butterfly < pass.butterflies; ++butterfly) {
    Dft<Radix, T>::run(reader_for<T, Source, Twiddled>(pass, butterfly),
                       Writer<T, Target>(pass, butterfly));
  }
}

// The method of Dft<prime>, with the prime known only at run time.
template <class T, bool Twiddled>
void prime_butterfly(const PassArguments<T>& pass, int butterfly) {
  auto read = reader_for<T, Form::slots, Twiddled>(pass, butterfly);
  const Writer<T, Form::slots> write(pass, butterfly);
  const int pairs = pass.radix / 2;

  Slot<T> sums[kLargestPrimeRadix / 2];
  Slot<T> differences[kLargestPrimeRadix / 2];
  const Slot<T> first = read(0);
  Slot<T> total = first;
  for (int pair = 0; pair < pairs; ++pair) {
    const Slot<T> low = read(pair + 1);
    const Slot<T> high = read(pass.radix - 1 - pair);
    sums[pair] = low + high;
    differences[pair] = low - high;
    total = total + sums[pair];
  }
  write(0, total);

  const Complex<T>* root = pass.roots;
  for (int group = 1; group <= pairs; group += kPrimeOutputsAtOnce) {
    Slot<T> even[kPrimeOutputsAtOnce] = {};
    Slot<T> odd[kPrimeOutputsAtOnce] = {};
    for (int pair = 0; pair < pairs; ++pair) {
      PLANISH_UNROLL
      for (int output = 0; output < kPrimeOutputsAtOnce; ++output, ++root) {
        even[output] = even[output] + scaled(sums[pair], root->re);
        odd[output] = odd[output] + scaled(differences[pair], root->im);
      }
    }
    PLANISH_UNROLL
    for (int output = 0; output < kPrimeOutputsAtOnce; ++output) {
      if (group + output > pairs) continue;
      write(group + output, first + even[output] - times_minus_i(odd[output]));
      write(pass.radix - group - output, first + even[output] + times_minus_i(odd[output]));
    }
  }
}

template <class T>
void prime_pass(const PassArguments<T>& pass) {
  const auto run = pass.twiddles == nullptr ? prime_butterfly<T, false> : prime_butterfly<T, true>;
  for (int butterfly = 0; butterfly < pass.butterflies; ++butterfly) run(pass, butterfly);
}

// `Full` says that every row and lane of the square is in use.
template <class T, bool Full, bool Factored>
void turn_square(const TurnArguments<T>& turn, int square) {
  constexpr int kSide = kLanes<T>;
  const int first_row = std::max(0, std::min(square * kSide, turn.rows - kSide));
  const T* work = turn.work;
  const int32_t* slots = turn.slots + first_row;
  const T* twiddles = turn.twiddles + (Factored ? 0 : first_row * kSlotSize<T>);
  Slot<T> factor{};
  if (Factored) {
    factor = load_slot(turn.square_slots + square * kSlotSize<T>) * turn.square_scalars[square];
  }

  Vec<T> re[kSide];
  Vec<T> im[kSide];
  PLANISH_UNROLL
  for (int row = 0; row < kSide; ++row) {
    Slot<T> value{};
    if (Full || row < turn.rows) {
      value =
          load_slot(work + slots[row] * kSlotSize<T>) * load_slot(twiddles + row * kSlotSize<T>);
      if (Factored) value = value * factor;
    }
    re[row] = value.re;
    im[row] = value.im;
  }

  T* target = turn.target + square * turn.square_step;
  const int columns = turn.columns;
  const int64_t column_step = turn.column_step;
  const auto store_transposed = [&](Vec<T>* rows, T* part) __attribute__((always_inline)) {
    transpose(rows);
    PLANISH_UNROLL
    for (int column = 0; column < kSide; ++column, part += opaque(column_step)) {
      if (Full || column < columns) store(part, rows[column]);
    }
  };
  store_transposed(re, target);
  store_transposed(im, target + kSide);
}

template <class T>
void turn(const TurnArguments<T>& turn) {
  const bool full = turn.rows >= kLanes<T> && turn.columns == kLanes<T>;
  for (int square = 0; square * kLanes<T> < turn.rows; ++square) {
    if (!full) {
      turn_square<T, false, false>(turn, square);
    } else if (turn.square_slots != nullptr && square > 0) {
      turn_square<T, true, true>(turn, square);
    } else {
      turn_square<T, true, false>(turn, square);
    }
  }
}

template <class T>
void multiply(const T* source, const int32_t* source_slots, const T* factors, T* target,
              const int32_t* target_slots, int count) {
  for (int point = 0; point < count; ++point) {
    const Slot<T> value = load_slot(source + source_slots[point] * kSlotSize<T>);
    store_slot(target + target_slots[point] * kSlotSize<T>,
               value * load_slot(factors + point * kSlotSize<T>));
  }
}

template <class T, int Radix>
constexpr typename PassKernels<T>::Radix radix_kernels() {
  using enum Form;
  typename PassKernels<T>::Radix passes;
  passes.first = radix_pass<T, Radix, slots, false, slots>;
  passes.first_from_interleaved = radix_pass<T, Radix, interleaved, false, slots>;
  passes.first_to_interleaved = radix_pass<T, Radix, slots, false, interleaved>;
  if constexpr (Radix <= kLargestTwiddledRadix) {
    passes.later = radix_pass<T, Radix, slots, true, slots>;
    passes.later_to_interleaved = radix_pass<T, Radix, slots, true, interleaved>;
  }
  return passes;
}

template <class T, size_t... Index>
constexpr PassKernels<T> pass_kernels(std::index_sequence<Index...> /*radices*/) {
  PassKernels<T> all{kLanes<T>, kVectorRegisters, {}, prime_pass<T>, turn<T>, multiply<T>};
  ((all.radices[kRadices[Index]] = radix_kernels<T, kRadices[Index]>()), ...);
  return all;
}

template <class T>
constexpr PassKernels<T> kPassKernels =
    pass_kernels<T>(std::make_index_sequence<kRadices.size()>());

}  // namespace
}  // namespace PLANISH_ISA

template <>
const fft::PassKernels<float>& kernels_for<fft::PassKernels<float>, PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kPassKernels<float>;
}

template <>
const fft::PassKernels<double>& kernels_for<fft::PassKernels<double>, PLANISH_ISA::kIsa>() {
  return PLANISH_ISA::kPassKernels<double>;
}

}  // namespace planish::cpu
