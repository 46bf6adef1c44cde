// The FFT's arithmetic: passes of butterflies over slots, and the turn between a grid's two steps.
#include <algorithm>

#include "common/butterflies.h"
#include "core/arithmetic.h"
#include "cpu/fft/butterfly_access.h"

namespace planish::cpu {
namespace PLANISH_ISA {
namespace {

using namespace fft;

template <class T, int Radix, Form Source, bool Twiddled, Form Target>
void radix_pass(const PassArguments<T>& arguments) {
  PassArguments<T> pass = arguments;  // a copy, which stores cannot alias
  pass.radix = Radix;
  for_each_butterfly(pass, [&](Place place) __attribute__((always_inline)) {
    Dft<Radix, T>::run(Reader<T, Source, Twiddled>(pass, place), Writer<T, Target>(pass, place));
  });
}

// `Full` says that every row and lane of the square is in use.
template <class T, bool Full, bool Factored>
void turn_square(const TurnArguments<T>& turn, int square, int64_t first_row) {
  constexpr int kSide = kLanes<T>;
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
  const auto store_columns = [&](Vec<T>* rows, T* part) __attribute__((always_inline)) {
    transpose(rows);
    PLANISH_UNROLL
    for (int column = 0; column < kSide; ++column, part += opaque(column_step)) {
      if (Full || column < columns) store(part, rows[column]);
    }
  };
  store_columns(re, target);
  store_columns(im, target + kSide);
}

template <class T>
void turn(const TurnArguments<T>& turn) {
  const bool full = turn.rows >= kLanes<T> && turn.columns == kLanes<T>;
  for (int square = 0; square * kLanes<T> < turn.rows; ++square) {
    const int64_t row = opaque(std::max(0, std::min(square * kLanes<T>, turn.rows - kLanes<T>)));
    if (!full) {
      turn_square<T, false, false>(turn, square, row);
    } else if (turn.square_slots != nullptr && square > 0) {
      turn_square<T, true, true>(turn, square, row);
    } else {
      turn_square<T, true, false>(turn, square, row);
    }
  }
}

// Transposes one part of a square of slots into consecutive slots.
template <class T>
PLANISH_INLINE void store_transposed(const Slot<T>* square, Vec<T> Slot<T>::* part, T* target) {
  Vec<T> rows[kLanes<T>];
  PLANISH_UNROLL
  for (int row = 0; row < kLanes<T>; ++row) rows[row] = square[row].*part;
  transpose(rows);
  PLANISH_UNROLL
  for (int column = 0; column < kLanes<T>; ++column)
    store(target + column * kSlotSize<T>, rows[column]);
}

template <class T, int Rows>
void turned_pass(const TurnedPassArguments<T>& arguments) {
  constexpr int kSide = kLanes<T>;
  constexpr int kSquares = Rows / kSide;
  const TurnedPassArguments<T> pass = arguments;  // a copy, which stores cannot alias
  const int64_t blocks = ceil_div(pass.columns, kSide);
  const int64_t square_step = blocks * kSide * kSlotSize<T>;
  for (int line = 0; line < pass.lines; ++line) {
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t column = opaque(std::min<int64_t>(block * kSide, pass.columns - kSide));
      const T* first = pass.source + line * pass.line_step + 2 * column;
      const T* ahead = pass.ahead + line * pass.ahead_step + 2 * column * Rows;
      const T* twiddles = pass.twiddles + block * Rows * kSlotSize<T>;

      // An inverse butterfly is also a forward one whose inputs are read backwards.
      const T* origin = pass.inverse ? first + Rows * 2 * pass.columns : first;
      const int64_t step = opaque(pass.inverse ? -2 * pass.columns : 2 * pass.columns);
      Slot<T> rows[Rows];
      Dft<Rows, T>::run(
          [&](int row) __attribute__((always_inline)) {
            prefetch_slot(ahead + row * kSlotSize<T>);
            return load_interleaved(row == 0 ? first : origin + row * step);
          },
          [&](int row, Slot<T> value) __attribute__((always_inline)) {
            rows[row] = row == 0 ? value : value * load_slot(twiddles + row * kSlotSize<T>);
          });

      T* target = pass.target + line * kSquares * square_step + column * kSlotSize<T>;
      PLANISH_UNROLL
      for (int square = 0; square < kSquares; ++square, target += square_step) {
        store_transposed(rows + square * kSide, &Slot<T>::re, target);
        store_transposed(rows + square * kSide, &Slot<T>::im, target + kSide);
      }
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
  typename PassKernels<T>::Radix passes{};
  passes.first[0][0] = radix_pass<T, Radix, slots, false, slots>;
  passes.first[0][1] = radix_pass<T, Radix, slots, false, interleaved>;
  passes.first[1][0] = radix_pass<T, Radix, interleaved, false, slots>;
  passes.first[1][1] = radix_pass<T, Radix, interleaved, false, interleaved>;
  if constexpr (Radix <= kLargestTwiddledRadix) {
    passes.later[0] = radix_pass<T, Radix, slots, true, slots>;
    passes.later[1] = radix_pass<T, Radix, slots, true, interleaved>;
  }
  if constexpr (can_turn(Radix, kLanes<T>)) passes.turned = turned_pass<T, Radix>;
  return passes;
}

template <class T, size_t... Index>
constexpr PassKernels<T> pass_kernels(std::index_sequence<Index...> /*radices*/) {
  PassKernels<T> all{kLanes<T>, kVectorRegisters, {}, turn<T>, multiply<T>};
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
