#pragma once

#include <cstdint>

namespace planish::graph {

// A stream is planned as if for a signal of this many frames, which every usual stride divides.
inline constexpr int64_t kLongSignal = int64_t{4096} * 27 * 25 * 49;

}  // namespace planish::graph
