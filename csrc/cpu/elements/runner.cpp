#include "cpu/elements/runner.h"

#include <cstring>

namespace planish::cpu {

namespace {

// Spares a call on one number the calls into the C library.
[[gnu::always_inline]] inline void copy_few(std::byte* destination, const std::byte* source,
                                            int64_t bytes) {
  switch (bytes) {
    case 1: *destination = *source; break;
    case 2: std::memcpy(destination, source, 2); break;
    case 4: std::memcpy(destination, source, 4); break;
    case 8: std::memcpy(destination, source, 8); break;
    default: std::memcpy(destination, source, bytes);
  }
}

}  // namespace

void Runner::run(const Pointers& at, int64_t count, Still still) const {
  if (is_copy()) {
    std::memmove(at[0], at[1], count * widths_[0]);
    return;
  }
  const int64_t granule = recipe_.function.granule;
  if (count < granule) return run_padded(at, count);

  // numpy's arrays start 16 bytes into a cache line, where every widest store would span two.
  const auto to_next_line = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(at[0]) % 64);
  const int64_t head = count * widths_[0] < kLongRunBytes ? 0 : to_next_line / widths_[0];
  for (int64_t done = 0; done < head; done += granule)
    run_padded(advanced(at, done, still), std::min(granule, head - done));

  const int64_t end = head + ((count - head) & -granule);
  const int64_t chunk = stages_ == 1 ? count : Route::kChunk;
  for (int64_t done = head; done < end; done += chunk)
    run_granules(advanced(at, done, still), std::min(chunk, end - done), still);
  if (end == count) return;

  // Unless that would change its input, the last granule overlaps the one before.
  if (at[0] == at[1] || at[0] == at[2]) return run_padded(advanced(at, end, still), count - end);
  run_granules(advanced(at, count - granule, still), granule, still);
}

void Runner::run_granules(const Pointers& at, int64_t count, Still still) const {
  if (recipe_.function.run == nullptr) return recipe_.first.run(at[1], at[0], count);
  if (stages_ == 1) return recipe_.function.run(at[1], at[2], at[0], count, still);

  alignas(64) std::byte first[Route::kChunkBytes];
  alignas(64) std::byte second[Route::kChunkBytes];
  recipe_.first.run(at[1], first, still == Still::first ? kLargestGranule : count);
  recipe_.second.run(at[2], second, still == Still::second ? kLargestGranule : count);
  std::byte* results = still == Still::first ? second : first;
  recipe_.function.run(recipe_.first.steps() > 0 ? first : at[1],
                       recipe_.second.steps() > 0 ? second : at[2],
                       recipe_.result.steps() > 0 ? results : at[0], count, still);
  recipe_.result.run(results, at[0], count);
}

// The last few elements go through the same code as the rest, and so get the same bits.
void Runner::run_padded(const Pointers& at, int64_t count) const {
  alignas(64) std::byte padded[kOperands][kLargestGranule * 16];
  const int64_t granule = recipe_.function.granule;
  for (size_t input = 1; input < kOperands && input <= inputs_; ++input) {
    // A small positive number in every float format, which sends no function down a slow path.
    std::memset(padded[input], 0x3f, granule * widths_[input]);
    copy_few(padded[input], at[input], count * widths_[input]);
  }
  run_granules({padded[0], padded[1], padded[inputs_]}, granule, Still::none);
  copy_few(at[0], padded[0], count * widths_[0]);
}

}  // namespace planish::cpu
