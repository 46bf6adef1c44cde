// The CPU time that Linux's control groups allow this process, as in `docker run --cpus=2`.
#pragma once

#include <filesystem>
#include <optional>

namespace planish {

// The tightest quota of the process's group and those above it, in CPUs, under cgroup v1 or v2.
// std::nullopt if there is none. /proc and /sys are looked for under `root`.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace planish
