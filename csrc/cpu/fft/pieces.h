// Loads and stores vectors in pieces, each from a line of its own, for the FFT's *_simd.cpp files.
#pragma once

#include <algorithm>
#include <bit>

#include "cpu/fft/complex_vec.h"

namespace planish::cpu::PLANISH_ISA {

// Shuffles are cheapest within this many bytes.
constexpr int kSlotBytes = 16;

template <class Half>
PLANISH_INLINE auto concatenated(Half low, Half high) {
  return lanes_from<0, 2 * kLanesOf<Half>>(low, high);
}

// A vector of pieces, which lie at base + offsets[i * Stride].
template <class V, int PieceBytes, int Stride = 1>
PLANISH_INLINE V gather(const std::byte* base, const int64_t* offsets) {
  constexpr int kPieces = sizeof(V) / PieceBytes;
  if constexpr (kPieces == 1) {
    return load<V>(base + offsets[0]);
  } else if constexpr (sizeof(V) == kSlotBytes) {
    using Piece = std::conditional_t<PieceBytes == 4, float, double>;
    return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
      return (V)Vec<Piece, kPieces>{load<Piece>(base + offsets[I * Stride])...};
    }(std::make_integer_sequence<int, kPieces>{});
  } else {
    using Half = Vec<Element<V>, kLanesOf<V> / 2>;
    return concatenated(gather<Half, PieceBytes, Stride>(base, offsets),
                        gather<Half, PieceBytes, Stride>(base, offsets + kPieces / 2 * Stride));
  }
}

// Stores go from the last lane to the first, so that unused lanes are overwritten (see
// LaneOffsets).
template <int PieceBytes, class V>
PLANISH_INLINE void scatter(std::byte* base, const int64_t* offsets, V vector) {
  constexpr int kPieces = sizeof(V) / PieceBytes;
  if constexpr (kPieces == 1) {
    store(base + offsets[0], vector);
  } else if constexpr (sizeof(V) == kSlotBytes) {
    const auto pieces = (Vec<std::conditional_t<PieceBytes == 4, float, double>, kPieces>)vector;
    PLANISH_UNROLL
    for (int piece = kPieces - 1; piece >= 0; --piece) {
      store(base + offsets[piece], pieces[piece]);
    }
  } else {
    constexpr int kHalf = kLanesOf<V> / 2;
    scatter<PieceBytes>(base, offsets + kPieces / 2, lanes_from<kHalf, kHalf>(vector, vector));
    scatter<PieceBytes>(base, offsets, lanes_from<0, kHalf>(vector, vector));
  }
}

// Transposes the square in each slot of these rows.
template <class V, int Side>
PLANISH_INLINE void transpose_in_slots(V (&rows)[Side]) {
  for (int distance = 1; distance < Side; distance *= 2) {
    PLANISH_UNROLL
    for (int row = 0; row < Side; ++row) {
      if ((row & distance) == 0) unzip<1, Side>(rows[row], rows[row | distance]);
    }
  }
}

// The first `Side` parts of a line in each lane, for a Side up to a slot's. Loads do the part of
// the transposition that would cross slots.
template <int Side, class V>
PLANISH_INLINE void read_narrow_tile(const std::byte* base, const int64_t* offsets, V* parts) {
  constexpr int kBytes = Side * sizeof(Element<V>);
  V rows[Side];
  if constexpr (kBytes == kSlotBytes) {
    PLANISH_UNROLL
    for (int row = 0; row < Side; ++row) rows[row] = gather<V, kBytes, Side>(base, offsets + row);
    transpose_in_slots(rows);
  } else if constexpr (Side == 2) {
    const Complex<V> pairs = deinterleave(gather<V, kBytes>(base, offsets),
                                          gather<V, kBytes>(base, offsets + kLanesOf<V> / 2));
    rows[0] = pairs.re;
    rows[1] = pairs.im;
  } else {
    rows[0] = gather<V, kBytes>(base, offsets);
  }
  PLANISH_UNROLL
  for (int part = 0; part < Side; ++part) parts[part] = rows[part];
}

template <int Side, class V>
PLANISH_INLINE void write_narrow_tile(std::byte* base, const int64_t* offsets, const V* parts) {
  constexpr int kBytes = Side * sizeof(Element<V>);
  if constexpr (kBytes == kSlotBytes) {
    V rows[Side];
    PLANISH_UNROLL
    for (int part = 0; part < Side; ++part) rows[part] = parts[part];
    transpose_in_slots(rows);
    unrolled<kLanesOf<V>>([&](auto from_last) __attribute__((always_inline)) {
      constexpr int kLine = kLanesOf<V> - 1 - from_last;
      const V row = rows[kLine % Side];
      store(base + offsets[kLine], lanes_from<kLine / Side * Side, Side>(row, row));
    });
  } else if constexpr (Side == 2) {
    const Complex<V> pairs = {parts[0], parts[1]};
    scatter<kBytes>(base, offsets + kLanesOf<V> / 2, interleave<1>(pairs));
    scatter<kBytes>(base, offsets, interleave<0>(pairs));
  } else {
    scatter<kBytes>(base, offsets, parts[0]);
  }
}

}  // namespace planish::cpu::PLANISH_ISA
