#include "core/cpu_quota.h"

#include <fstream>
#include <sstream>
#include <string>

namespace planish {
namespace {

using std::filesystem::path;

// A group may run for `quota` microseconds in each `period`. No limit is "max" in v2, and -1 in v1.
std::optional<double> quota_of(const path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream v2(group / "cpu.max"); v2) {
    v2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const path& root) {
  std::optional<double> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "4:cpu,cpuacct:/docker/1f" in v1, and "0::/docker/1f" in v2.
    std::istringstream fields(line);
    std::string controllers;
    std::string name;
    fields.ignore(std::ssize(line), ':');
    std::getline(std::getline(fields, controllers, ':'), name);
    const bool is_v2 = controllers.empty();
    if (!is_v2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    // A container may have its own group mounted as the top, with none of the folders in `name`.
    const path mounts = root / "sys/fs/cgroup";
    for (path group = path(name).relative_path();; group = group.parent_path()) {
      std::optional<double> quota = quota_of(mounts / controllers / group);
      if (!quota && !is_v2) quota = quota_of(mounts / "cpu" / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace planish
