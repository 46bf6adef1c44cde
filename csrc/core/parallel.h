// Loops shared among the library's threads.
#pragma once

#include <cstdint>

#include "core/interrupt.h"

namespace planish {

// A loop under this cost stays on the calling thread: handing work to a spinning worker and
// moving its data between cores takes a few microseconds.
inline constexpr double kParallelNanoseconds = 12'000;

namespace detail {
using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end);
void run_parallel(int64_t count, double nanoseconds, RangeFunction function, const void* body);
}  // namespace detail

// Calls body(begin, end) on ranges that cover [0, count) once, possibly from several threads.
// `nanoseconds_each` is a rough cost of one item, and sets how many threads are worth waking.
// Results must not depend on where the ranges fall. If the body or the interrupt check throws,
// ranges not yet begun are dropped and the exception passes to the caller. Loops may nest, and
// may start on several threads at once; only one of them gets the workers.
template <class Body>
void parallel_for(int64_t count, double nanoseconds_each, const Body& body) {
  const double nanoseconds = static_cast<double>(count) * nanoseconds_each;
  if (nanoseconds < kParallelNanoseconds || count == 1) {
    if (count > 0) body(int64_t{0}, count);
    return;
  }
  const auto call = [](const void* erased, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  detail::run_parallel(count, nanoseconds, call, &body);
}

// How many threads a loop started here could use: 1 inside a loop that has the workers.
int available_threads();

// The same, for items that can each be shared among threads by a loop of their own. Long ones that
// would leave some threads idle are.
template <class Body>
void parallel_for_nested(int64_t count, double nanoseconds_each, const Body& body) {
  constexpr double kLongItemNanoseconds = 200'000;
  const int64_t shared = nanoseconds_each > kLongItemNanoseconds ? count % available_threads() : 0;
  parallel_for(count - shared, nanoseconds_each, body);
  if (shared > 0) body(count - shared, count);
}

}  // namespace planish
