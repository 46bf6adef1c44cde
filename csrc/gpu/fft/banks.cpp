#include "gpu/fft/banks.h"

#include <algorithm>
#include <array>

#include "drivers/driver.h"
#include "gpu/fft/costs.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;

// How many cycles the banks take to serve the first two SIMD-groups, over all of their slots.
int bank_cycles(const Shape& shape, Arrangement held, Cells cells) {
  const uint32_t banks = shape.banks();
  int cycles = 0;
  for (uint32_t slot = 0; slot < shape.turns(held) * held.radix; ++slot) {
    for (uint32_t first = 0; first < 2 * kSimdWidth; first += banks) {
      std::array<int, 32> hits{};
      for (uint32_t thread = first; thread < std::min(first + banks, shape.threads()); ++thread) {
        const Place place = shape.place(held, thread, slot / held.radix);
        const uint32_t point = (place.point + slot % held.radix * held.span) % cells.in_round;
        if (place.exists) ++hits[shape.cell(cells, place.line, point) % banks];
      }
      cycles += std::ranges::max(hits);
    }
  }
  return cycles;
}

int bank_cycles(const Shape& shape) {
  int cycles = 0;
  const auto exchange = [&](Arrangement from, Arrangement to, Cells cells) {
    cycles += bank_cycles(shape, from, cells) + bank_cycles(shape, to, cells);
  };
  const Arrangement first = shape.before(0);
  if (has(shape.load_options, kFlat)) exchange(shape.flat(), first, shape.cells(first));
  for (uint32_t step = 1; step < shape.steps(); ++step) {
    if (step == shape.stages) continue;
    exchange(shape.after(step - 1), shape.before(step), shape.cells_before(step));
  }
  const Arrangement result = shape.after(shape.steps() - 1);
  if (has(shape.store_options, kFlat)) exchange(result, shape.flat(), shape.cells(result));
  if (has(shape.store_options, kUntangle)) exchange(result, result, shape.cells(result));
  return cycles;
}

}  // namespace

void avoid_bank_conflicts(Shape& shape) {
  const Shape plain = shape;
  const bool is_padded = !plain.is_power_of_two();
  int fewest = bank_cycles(plain);
  for (uint32_t option = 0; option < 32; ++option) {
    Shape candidate = plain;
    if (is_padded) candidate.line_pitch += option;
    if (!is_padded) candidate.swizzle = option / 2;
    if (!is_padded && option % 2 == 1) candidate.options |= kPointMajor;
    if (threadgroup_bytes(candidate) > kMaxThreadgroupBytes) continue;
    const int cycles = bank_cycles(candidate);
    if (cycles < fewest) shape = candidate;
    fewest = std::min(fewest, cycles);
  }
}

}  // namespace planish::gpu::fft
