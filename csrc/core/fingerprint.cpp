#include "core/fingerprint.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "core/parallel.h"

namespace planish {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 16;
constexpr double kBlockNanoseconds = 3'000;

// A cache line, whose words are mixed side by side to hide the latency of a multiplication.
using Line = std::array<uint64_t, 8>;

// Folding the product's high half in lets a change of any bit, even the top one, reach all others.
uint64_t mix(uint64_t state, uint64_t word) {
  constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  const __uint128_t product = static_cast<__uint128_t>(state ^ word) * kGoldenRatio;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

uint64_t hash_block(std::span<const std::byte> bytes, uint64_t seed) {
  Line states;
  states.fill(mix(seed, bytes.size()));
  const auto take = [&](const std::byte* first, size_t count) {
    Line words{};
    std::memcpy(words.data(), first, count);
    for (size_t lane = 0; lane < words.size(); ++lane)
      states[lane] = mix(states[lane], words[lane]);
  };
  size_t at = 0;
  for (; at + sizeof(Line) <= bytes.size(); at += sizeof(Line)) take(&bytes[at], sizeof(Line));
  if (at < bytes.size()) take(&bytes[at], bytes.size() - at);
  uint64_t hash = seed;
  for (const uint64_t state : states) hash = mix(hash, state);
  return hash;
}

}  // namespace

uint64_t fingerprint(std::span<const std::byte> bytes) {
  const auto blocks = static_cast<int64_t>((bytes.size() + kBlockBytes - 1) / kBlockBytes);
  std::atomic<uint64_t> sum = 0;
  parallel_for(blocks, kBlockNanoseconds, [&](int64_t begin, int64_t end) {
    uint64_t own = 0;
    for (int64_t block = begin; block < end; ++block) {
      const std::span rest = bytes.subspan(block * kBlockBytes);
      own += hash_block(rest.first(std::min(rest.size(), kBlockBytes)), mix(block, ~uint64_t{0}));
    }
    sum += own;
  });
  return sum;
}

}  // namespace planish
