// Tries each layout of a pass's exchanges on a model of threadgroup memory's banks, which serves
// one index of each bank in a cycle.
#include <algorithm>
#include <array>

#include "drivers/driver.h"
#include "gpu/fft/costs.h"

namespace planish::gpu::fft {
namespace {

using namespace fft_pass;

// How many cycles the banks take to serve the first two SIMD-groups, over all of their slots.
int bank_cycles(const Shape& shape, Distribution held, SharedLayout layout) {
  const uint32_t banks = shape.banks();
  int cycles = 0;
  for (uint32_t slot = 0; slot < shape.butterflies(held) * held.radix; ++slot) {
    for (uint32_t first = 0; first < 2 * kSimdWidth; first += banks) {
      std::array<int, 32> hits{};
      for (uint32_t thread = first; thread < std::min(first + banks, shape.threads()); ++thread) {
        const Place place = shape.place(held, thread, slot / held.radix);
        const uint32_t point = (place.point + slot % held.radix * held.span) % layout.in_round;
        if (place.exists) ++hits[shape.shared_index(layout, place.line, point) % banks];
      }
      cycles += std::ranges::max(hits);
    }
  }
  return cycles;
}

int bank_cycles(const Shape& shape) {
  int cycles = 0;
  const auto exchange = [&](Distribution from, Distribution to, SharedLayout layout) {
    cycles += bank_cycles(shape, from, layout) + bank_cycles(shape, to, layout);
  };
  const Distribution first = shape.before(0);
  if (has(shape.load_options, kFlat)) exchange(shape.flat(), first, shape.layout(first));
  for (uint32_t step = 1; step < shape.steps(); ++step) {
    if (step == shape.stages) continue;
    exchange(shape.after(step - 1), shape.before(step), shape.layout_before(step));
  }
  const Distribution result = shape.after(shape.steps() - 1);
  if (has(shape.store_options, kFlat)) exchange(result, shape.flat(), shape.layout(result));
  if (has(shape.store_options, kRealProcessing)) exchange(result, result, shape.layout(result));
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
