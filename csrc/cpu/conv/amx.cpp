#include "cpu/conv/amx.h"

#include <array>
#include <atomic>

#include "cpu/isa.h"

#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace planish::cpu::conv {

void pack_in_pairs(const float* from, int64_t rows, int64_t from_pitch, float* to, int64_t pitch) {
  for (int64_t row = 0; row < rows; row += 2) {
    const float* first = from + row * from_pitch;
    const float* second = row + 1 < rows ? first + from_pitch : first;
    const uint32_t second_mask = row + 1 < rows ? 0xffff0000 : 0;
    for (int64_t column = 0; column < pitch; ++column) {
      to[row / 2 * pitch + column] =
          std::bit_cast<float>(std::bit_cast<uint32_t>(first[column]) >> 16 |
                               (std::bit_cast<uint32_t>(second[column]) & second_mask));
    }
  }
  std::fill(to + ceil_div(rows, 2) * pitch, to + pairs_for(rows) * pitch, 0.0F);
}

#if defined(__x86_64__) && defined(__linux__)

namespace {

constexpr int64_t kTileSide = 16;

// All eight registers have 16 rows of 64 bytes.
struct alignas(64) TileShapes {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved{};
  std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};

bool ask_for_amx() {
  constexpr unsigned kHasBfloat16 = 1U << 22;
  constexpr long kRequestPermission = 0x1023;
  constexpr long kTileData = 18;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return active_isa() == Isa::avx512 && __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 &&
         (d & kHasBfloat16) != 0 && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

// GCC's intrinsics do not say which memory they read and write.
void order_memory() { asm volatile("" ::: "memory"); }

// Registers 0 to 3 have the sums, 4 and 5 the input, and 6 and 7 the weights.
__attribute__((target("amx-tile,amx-bf16"))) void multiply_block(const Product<float>& product,
                                                                 const float* input,
                                                                 int64_t row_stride, float* out,
                                                                 int64_t out_pitch) {
  constexpr int64_t kBytes = sizeof(float);
  order_memory();
  _tile_loadd(0, product.bias, 0);
  _tile_loadd(1, product.bias + kTileSide, 0);
  _tile_loadd(2, product.bias, 0);
  _tile_loadd(3, product.bias + kTileSide, 0);
  const float* weights = product.weights;
  for (int64_t tap = 0; tap < product.taps; ++tap, input += product.tap_stride) {
    for (int64_t k = 0; k < product.depth; k += kAmxPairs) {
      _tile_loadd(4, input + k, row_stride * kBytes);
      _tile_loadd(6, weights, product.weight_pitch * kBytes);
      _tile_dpbf16ps(0, 4, 6);
      _tile_loadd(7, weights + kTileSide, product.weight_pitch * kBytes);
      _tile_dpbf16ps(1, 4, 7);
      _tile_loadd(5, input + k + kTileSide * row_stride, row_stride * kBytes);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
      weights += kAmxPairs * product.weight_pitch;
    }
  }
  _tile_stored(0, out, out_pitch * kBytes);
  _tile_stored(1, out + kTileSide, out_pitch * kBytes);
  _tile_stored(2, out + kTileSide * out_pitch, out_pitch * kBytes);
  _tile_stored(3, out + kTileSide * out_pitch + kTileSide, out_pitch * kBytes);
  order_memory();
}

}  // namespace

bool has_amx() {
  static constinit std::atomic<int> known = -1;
  if (known < 0) known = ask_for_amx() ? 1 : 0;
  return known == 1;
}

__attribute__((target("amx-tile,amx-bf16"))) void multiply_by_amx(const Product<float>& product,
                                                                  int64_t run_rows,
                                                                  int64_t row_stride) {
  static constexpr TileShapes kShapes;
  _tile_loadconfig(&kShapes);
  alignas(64) std::array<float, kAmxSide * kAmxSide> ragged;
  for (int64_t run = 0; run < product.rows; run += run_rows) {
    for (int64_t row = run; row < run + run_rows; row += kAmxSide) {
      const float* input = product.input + product.row_offsets[row];
      float* out = product.out + row * product.out_pitch;
      const int64_t rows = std::min(run + run_rows - row, kAmxSide);
      if (rows == kAmxSide && product.columns == kAmxSide) {
        multiply_block(product, input, row_stride, out, product.out_pitch);
        continue;
      }
      multiply_block(product, input, row_stride, ragged.data(), kAmxSide);
      for (int64_t at = 0; at < rows; ++at)
        std::copy_n(&ragged[at * kAmxSide], product.columns, out + at * product.out_pitch);
    }
  }
  _tile_release();
}

#else

bool has_amx() { return false; }
void multiply_by_amx(const Product<float>& /*product*/, int64_t /*run_rows*/,
                     int64_t /*row_stride*/) {}

#endif

}  // namespace planish::cpu::conv
