#pragma once

#include "cpu/conv/kernels.h"

namespace planish::cpu::conv {

// Enough independent sums to keep the multipliers busy. NEON has twice as many of those.
constexpr int least_sums(int64_t vector_bytes, int64_t registers) {
  return vector_bytes == 16 && registers == 32 ? 16 : 8;
}

// Beside the sums, a step needs a register for each vector and one for a broadcast value. NEON,
// which has 32 narrow registers, multiplies by a lane instead, and so holds a vector for each row.
constexpr Registers register_block(int64_t vector_bytes, int64_t registers, int64_t value_bytes) {
  const int64_t lanes = vector_bytes / value_bytes;
  if (registers < 32) return {lanes, 6, 2};
  return vector_bytes == 16 ? Registers{lanes, 5, 4} : Registers{lanes, 8, 3};
}

// The block for a panel of `vectors`. AVX-512 also has room for 6 by 4, so that 64 columns are one
// panel, which loads a third less than two of 8 by 2.
constexpr int64_t most_panel_vectors(const Registers& usual) {
  return usual.rows == 8 ? 4 : usual.vectors;
}

constexpr int64_t panel_rows(const Registers& usual, int64_t vectors) {
  return vectors > usual.vectors ? 6 : usual.rows;
}

}  // namespace planish::cpu::conv
