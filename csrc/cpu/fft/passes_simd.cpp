// The FFT's arithmetic. A butterfly of radix r, with the twiddles t of its pass, computes
//   y[k] = sum over j < r of (t[j] x[j]) exp(-2 pi i j k / r)
// in every lane. Between a four-step transform's steps comes (twiddles * matrix).T, by square
// tiles.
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
  pass.is_first = !Twiddled;
  for_each_butterfly(pass, [&](Place<T> place) __attribute__((always_inline)) {
    Dft<Radix, T>::run(Reader<T, Source, Twiddled>(pass, place), Writer<T, Target>(pass, place));
  });
}

template <class T, int Radix>
void real_pass(const PassArguments<T>& arguments) {
  PassArguments<T> pass = arguments;  // a copy, which stores cannot alias
  pass.is_first = true;
  for_each_butterfly(pass, [&](Place<T> place) __attribute__((always_inline)) {
    const Writer<T, Form::split> write(pass, place);
    Dft<Radix, T>::run(Reader<T, Form::real, false>(pass, place),
                       [&](int bin, ComplexVec<T> value) __attribute__((always_inline)) {
                         if (2 * bin < Radix) write(bin, value);
                       });
  });
}

// Stores the first `columns` columns of a tile of complex vectors, `step` apart.
template <class T>
PLANISH_INLINE void store_transposed(const ComplexVec<T>* tile, T* target, int64_t step,
                                     int columns) {
  unrolled<2>([&](auto is_imaginary) __attribute__((always_inline)) {
    Vec<T> rows[kLanes<T>];
    PLANISH_UNROLL
    for (int row = 0; row < kLanes<T>; ++row)
      rows[row] = is_imaginary ? tile[row].im : tile[row].re;
    transpose(rows);
    T* part = target + is_imaginary * kLanes<T>;
    PLANISH_UNROLL
    for (int column = 0; column < kLanes<T>; ++column) {
      if (column < columns) store(part, rows[column]);
      part += __builtin_constant_p(step) ? step : opaque(step);
    }
  });
}

// `Full` says that every row and lane of the tile is in use.
template <class T, bool Full, bool Factored>
void transpose_tile(const TransposeArguments<T>& matrix, int tile, int64_t first_row) {
  const T* work = matrix.work;
  const int32_t* positions = matrix.positions + first_row;
  const T* twiddles = matrix.twiddles + (Factored ? 0 : first_row * kVecParts<T>);
  ComplexVec<T> factor{};
  if (Factored) {
    factor = load_split(matrix.tile_vectors + tile * kVecParts<T>) * matrix.tile_scalars[tile];
  }

  ComplexVec<T> rows[kLanes<T>];
  PLANISH_UNROLL
  for (int row = 0; row < kLanes<T>; ++row) {
    rows[row] = ComplexVec<T>{};
    if (!Full && row >= matrix.rows) continue;
    rows[row] = load_split(work + positions[row] * kVecParts<T>) *
                load_split(twiddles + row * kVecParts<T>);
    if (Factored) rows[row] = rows[row] * factor;
  }
  store_transposed(rows, matrix.target + tile * matrix.tile_step, matrix.column_step,
                   Full ? kLanes<T> : matrix.columns);
}

template <class T>
void twiddle_and_transpose(const TransposeArguments<T>& matrix) {
  const bool full = matrix.rows >= kLanes<T> && matrix.columns == kLanes<T>;
  for (int tile = 0; tile * kLanes<T> < matrix.rows; ++tile) {
    const int64_t row = opaque(std::max(0, std::min(tile * kLanes<T>, matrix.rows - kLanes<T>)));
    if (!full) {
      transpose_tile<T, false, false>(matrix, tile, row);
    } else if (matrix.tile_vectors != nullptr && tile > 0) {
      transpose_tile<T, true, true>(matrix, tile, row);
    } else {
      transpose_tile<T, true, false>(matrix, tile, row);
    }
  }
}

template <class T, int Rows>
void fused_step(const FusedStepArguments<T>& arguments) {
  constexpr int kSide = kLanes<T>;
  constexpr int kTiles = Rows / kSide;
  const FusedStepArguments<T> pass = arguments;  // a copy, which stores cannot alias
  const int64_t blocks = ceil_div(pass.columns, kSide);
  const int64_t tile_step = blocks * kSide * kVecParts<T>;
  for (int line = 0; line < pass.lines; ++line) {
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t column = opaque(std::min<int64_t>(block * kSide, pass.columns - kSide));
      const T* first = pass.source + line * pass.line_step + 2 * column;
      const T* ahead = pass.ahead + line * pass.ahead_step + 2 * column * Rows;
      const T* twiddles = pass.twiddles + block * Rows * kVecParts<T>;

      // An inverse butterfly is also a forward one whose inputs are read backwards.
      const T* origin = pass.inverse ? first + Rows * 2 * pass.columns : first;
      const int64_t step = opaque(pass.inverse ? -2 * pass.columns : 2 * pass.columns);
      ComplexVec<T> rows[Rows];
      Dft<Rows, T>::run(
          [&](int row) __attribute__((always_inline)) {
            prefetch_vec(ahead + row * kVecParts<T>);
            return load_interleaved(row == 0 ? first : origin + row * step);
          },
          [&](int row, ComplexVec<T> value) __attribute__((always_inline)) {
            rows[row] = row == 0 ? value : value * load_split(twiddles + row * kVecParts<T>);
          });

      T* target = pass.target + line * kTiles * tile_step + column * kVecParts<T>;
      PLANISH_UNROLL
      for (int tile = 0; tile < kTiles; ++tile, target += tile_step) {
        store_transposed(rows + tile * kSide, target, kVecParts<T>, kSide);
      }
    }
  }
}

template <class T>
void multiply(const T* source, const int32_t* source_positions, const T* factors, T* target,
              const int32_t* target_positions, int count) {
  for (int point = 0; point < count; ++point) {
    const ComplexVec<T> value = load_split(source + source_positions[point] * kVecParts<T>);
    store_split(target + target_positions[point] * kVecParts<T>,
                value * load_split(factors + point * kVecParts<T>));
  }
}

template <class T, int Radix>
constexpr typename PassKernels<T>::Radix radix_kernels() {
  using enum Form;
  typename PassKernels<T>::Radix passes{};
  passes.first[0][0] = radix_pass<T, Radix, split, false, split>;
  passes.first[0][1] = radix_pass<T, Radix, split, false, interleaved>;
  passes.first[1][0] = radix_pass<T, Radix, interleaved, false, split>;
  passes.first[1][1] = radix_pass<T, Radix, interleaved, false, interleaved>;
  if constexpr (Radix <= kLargestTwiddledRadix) {
    passes.later[0] = radix_pass<T, Radix, split, true, split>;
    passes.later[1] = radix_pass<T, Radix, split, true, interleaved>;
  }
  if constexpr (Radix % 2 != 0) passes.real = real_pass<T, Radix>;
  if constexpr (can_fuse(Radix, kLanes<T>)) passes.fused_step = fused_step<T, Radix>;
  return passes;
}

template <class T, size_t... Index>
constexpr PassKernels<T> pass_kernels(std::index_sequence<Index...> /*radices*/) {
  PassKernels<T> all{kLanes<T>, kVectorRegisters, {}, twiddle_and_transpose<T>, multiply<T>};
  ((all.radices[kRadices[Index]] = radix_kernels<T, kRadices[Index]>()), ...);
  return all;
}

template <class T>
constexpr PassKernels<T> kPassKernels =
    pass_kernels<T>(std::make_index_sequence<kRadices.size()>());

}  // namespace
}  // namespace PLANISH_ISA

PLANISH_DEFINE_KERNELS(fft::PassKernels, kPassKernels)

}  // namespace planish::cpu
