// Products of bfloat16 on Intel's AMX, summed in float32.
//
// Its instructions take two neighbouring terms of a sum in each 32 bits. So a Product's input and
// weights hold such pairs in place of floats, and its depth and strides count pairs.
#pragma once

#include "core/arithmetic.h"
#include "cpu/conv/kernels.h"

namespace planish::cpu::conv {

// Four tile registers hold 32 by 32 sums, and an instruction adds 16 pairs to each.
inline constexpr int64_t kAmxSide = 32;
inline constexpr int64_t kAmxPairs = 16;

// Of a frame with so many channels, padded with zeros to whole instructions.
inline int64_t pairs_for(int64_t channels) { return round_up(channels, 2 * kAmxPairs) / 2; }

// The first call asks the system for the tile registers.
bool has_amx();

// As Kernels::multiply, for at most kAmxSide columns. It reads that many columns of weights and
// biases, and whole blocks of rows from the start of each run of evenly spaced ones.
void multiply_by_amx(const Product<float>& product, int64_t run_rows, int64_t row_stride);

// Rows of floats that are bfloat16 values, to pairs_for(rows) rows.
void pack_in_pairs(const float* from, int64_t rows, int64_t from_pitch, float* to, int64_t pitch);

// Code that is also built for double needs this, though only floats come here.
inline float* as_floats(void* sums) { return static_cast<float*>(sums); }

}  // namespace planish::cpu::conv
