// Cores of two speeds, and how many threads a loop is worth on them.
#pragma once

#include <filesystem>
#include <optional>

namespace planish {

// How many logical CPUs are of the fast kind, on a machine that also has slow ones: Apple's, hybrid
// Intel's and Arm's big.LITTLE. Tests give another `root` for Linux's files.
std::optional<int> fast_cpus(const std::filesystem::path& root = "/");

struct Sharing {
  int threads;
  int least_items;  // that keep them evenly busy
};

// For a loop that takes `nanoseconds` on one core, with `limit` threads of which `fast` are fast.
Sharing share_out(double nanoseconds, int limit, int fast);

// The same on this machine.
Sharing share_out(double nanoseconds, int limit);

}  // namespace planish
