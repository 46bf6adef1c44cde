// Products keep the multipliers busy and leave the memory idle, and loads and stores do the
// opposite. So while a task multiplies, it fetches what its stores and the next task's loads need.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace planish::cpu::conv {

struct Lookahead {
  struct Run {
    const char* next = nullptr;
    const char* end = nullptr;
  };

  // Called once for each register block. More lines at a time would fill the core's queue of
  // misses.
  [[gnu::always_inline]] void fetch() {
    for (Run& run : runs) {
      const char* next = run.next;
      const char* stop = next + std::min(step, run.end - next);
      for (; next < stop; next += 64) __builtin_prefetch(next, 0, 2);
      run.next = next;
    }
  }

  std::array<Run, 3> runs = {};
  std::ptrdiff_t step = 0;  // bytes of each run
};

}  // namespace planish::cpu::conv
