#include "cpu/elements/inner_loop.h"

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

void InnerLoop::run(const Pointers& at, int64_t count, Broadcast broadcast) const {
  if (is_copy()) {
    std::memmove(at[0], at[1], count * widths_[0]);
    return;
  }
  const int64_t unroll = stages_.function.unroll;
  if (count < unroll) return run_padded(at, count);

  // numpy's arrays start 16 bytes into a cache line, where every widest store would span two.
  const auto to_next_line = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(at[0]) % 64);
  const int64_t head = count * widths_[0] < kLongLoopBytes ? 0 : to_next_line / widths_[0];
  for (int64_t done = 0; done < head; done += unroll)
    run_padded(advanced(at, done, broadcast), std::min(unroll, head - done));

  const int64_t end = head + ((count - head) & -unroll);
  const int64_t chunk = stage_count_ == 1 ? count : CastChain::kChunk;
  for (int64_t done = head; done < end; done += chunk)
    run_unrolled(advanced(at, done, broadcast), std::min(chunk, end - done), broadcast);
  if (end == count) return;

  // Unless that would change its input, the last iteration overlaps the one before.
  if (at[0] == at[1] || at[0] == at[2])
    return run_padded(advanced(at, end, broadcast), count - end);
  run_unrolled(advanced(at, count - unroll, broadcast), unroll, broadcast);
}

void InnerLoop::run_unrolled(const Pointers& at, int64_t count, Broadcast broadcast) const {
  if (stages_.function.run == nullptr) return stages_.first.run(at[1], at[0], count);
  if (stage_count_ == 1) return stages_.function.run(at[1], at[2], at[0], count, broadcast);

  alignas(64) std::byte first[CastChain::kChunkBytes];
  alignas(64) std::byte second[CastChain::kChunkBytes];
  stages_.first.run(at[1], first, broadcast == Broadcast::first ? kLargestUnroll : count);
  stages_.second.run(at[2], second, broadcast == Broadcast::second ? kLargestUnroll : count);
  std::byte* results = broadcast == Broadcast::first ? second : first;
  stages_.function.run(stages_.first.steps() > 0 ? first : at[1],
                       stages_.second.steps() > 0 ? second : at[2],
                       stages_.result.steps() > 0 ? results : at[0], count, broadcast);
  stages_.result.run(results, at[0], count);
}

// The last few elements go through the same code as the rest, and so get the same bits.
void InnerLoop::run_padded(const Pointers& at, int64_t count) const {
  alignas(64) std::byte padded[kOperands][kLargestUnroll * 16];
  const int64_t unroll = stages_.function.unroll;
  for (size_t input = 1; input < kOperands && input <= inputs_; ++input) {
    // A small positive number in every float format, which sends no function down a slow path.
    std::memset(padded[input], 0x3f, unroll * widths_[input]);
    copy_few(padded[input], at[input], count * widths_[input]);
  }
  run_unrolled({padded[0], padded[1], padded[inputs_]}, unroll, Broadcast::none);
  copy_few(at[0], padded[0], count * widths_[0]);
}

}  // namespace planish::cpu
