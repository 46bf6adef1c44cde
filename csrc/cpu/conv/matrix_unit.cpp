#include "cpu/conv/matrix_unit.h"

#include <climits>

namespace planish::cpu::conv {
namespace {

// c = alpha * a @ b + beta * c, where a is m by k and b is k by n.
using Sgemm = void (*)(int order, int transpose_a, int transpose_b, int m, int n, int k,
                       float alpha, const float* a, int a_pitch, const float* b, int b_pitch,
                       float beta, float* c, int c_pitch);
constexpr int kRowMajor = 101;
constexpr int kNotTransposed = 111;

}  // namespace

void multiply_by_sgemm(void* sgemm, const Product<float>& product, bool adds) {
  const int64_t* offsets = product.row_offsets;
  for (int64_t row = 0; product.bias != nullptr && row < product.rows; ++row) {
    std::copy_n(product.bias, product.columns, product.out + row * product.out_pitch);
  }
  for (int64_t first = 0, end = 0; first < product.rows; first = end) {
    // Rows that overlap, or lie too far apart for an int, go one by one.
    const int64_t gap = first + 1 < product.rows ? offsets[first + 1] - offsets[first] : 0;
    const int64_t pitch = gap >= product.depth && gap <= INT_MAX ? gap : product.depth;
    end = first + 1;
    while (end < product.rows && offsets[end] - offsets[end - 1] == pitch) ++end;

    for (int64_t tap = 0; tap < product.taps; ++tap) {
      const bool has_sums = adds || tap > 0 || product.bias != nullptr;
      reinterpret_cast<Sgemm>(sgemm)(
          kRowMajor, kNotTransposed, kNotTransposed, static_cast<int>(end - first),
          static_cast<int>(product.columns), static_cast<int>(product.depth), 1,
          product.input + offsets[first] + tap * product.tap_stride, static_cast<int>(pitch),
          product.weights + tap * product.depth * product.weight_pitch,
          static_cast<int>(product.weight_pitch), has_sums ? 1 : 0,
          product.out + first * product.out_pitch, static_cast<int>(product.out_pitch));
    }
  }
}

}  // namespace planish::cpu::conv
