// The OpenMP runtime of the program that we are part of, such as torch's.
//
// Its idle threads spin for milliseconds, on the cores that our own workers would need. So where a
// process has one, our loops run on its threads. We neither link to one nor load one.
#pragma once

#include <optional>

namespace planish::openmp {

// The size of the calling thread's team, or nothing if the process has no runtime.
std::optional<int> team_size();

// Whether run_on_team() can supply this many threads. It cannot after a fork, where GNU's runtime
// waits for ever for the parent's threads.
bool has_team_of(int threads);

// Calls work(context, index) on every thread of the team, the caller's index being 0, and waits.
// `work` must not throw.
void run_on_team(void (*work)(void* context, int thread_index), void* context);

}  // namespace planish::openmp
