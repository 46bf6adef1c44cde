// Products through cblas_sgemm, which on a Mac is the only supported way to the matrix unit.
#pragma once

#include "cpu/conv/kernels.h"

namespace planish::cpu::conv {

enum class Multiplier : uint8_t { vectors, matrix_unit, amx };

// Apple's unit works on 32 by 32 sums at a time. A block should have several times as many rows
// and columns, because the library packs its operands anew in each call.
inline constexpr int64_t kMatrixUnitRows = 32;
inline constexpr int64_t kLeastMatrixRows = 128;
inline constexpr int64_t kMatrixColumns = 256;

// As Kernels::multiply. Each run of evenly spaced rows takes one call for each tap, straight from
// the frames, with no im2col.
void multiply_by_sgemm(void* sgemm, const Product<float>& product, bool adds);

}  // namespace planish::cpu::conv
