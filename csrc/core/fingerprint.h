#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace planish {

// A hash at the speed of memory, to notice that somebody else's array has changed. It is not
// proof against an adversary, and is not for storing.
uint64_t fingerprint(std::span<const std::byte> bytes);

}  // namespace planish
