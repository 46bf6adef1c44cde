#include "drivers/sim/fault_log.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <span>
#include <sstream>

#include "core/fail.h"
#include "drivers/host/library.h"

namespace planish::sim {
namespace {

constexpr std::array<std::string_view, 10> kNames = {
    "out-of-bounds-read", "out-of-bounds-write", "race",
    "uninitialised-read", "uneven-barrier",      "misaligned",
    "write-to-input",     "division-by-zero",    "crash",
    "endless-loop"};
static_assert(kNames.size() == static_cast<size_t>(Fault::Kind::endless) + 1);

constexpr auto kAllowable = std::span(kNames).first(static_cast<size_t>(Fault::Kind::crash));

// Two faults are the same if these are, and the name of their memory.
std::vector<unsigned> identity_of(const Fault& fault) {
  std::vector<unsigned> identity = fault.deed.sites;
  if (fault.kind == Fault::Kind::race) {
    const auto [low, high] = std::minmax(fault.deed.sites[0], fault.rival->sites[0]);
    identity = {low, high};
  }
  identity.push_back(static_cast<unsigned>(fault.kind));
  identity.push_back(static_cast<unsigned>(fault.is_fatal));
  return identity;
}

}  // namespace

std::string_view name_of(Fault::Kind kind) { return kNames[static_cast<size_t>(kind)]; }

FaultLog::FaultLog(const std::string& kernel) {
  std::string list = host::environment("PLANISH_ALLOW").value_or("");
  std::ranges::replace(list, ',', ' ');
  std::istringstream items(list);
  for (std::string item; items >> item;) {
    std::istringstream parts(item);
    std::string pattern;
    Allowance allowance;
    std::getline(std::getline(std::getline(parts, pattern, ':'), allowance.kind, ':'),
                 allowance.buffer);
    if (std::ranges::find(kAllowable, allowance.kind) == kAllowable.end()) {
      std::string kinds;
      for (const std::string_view kind : kAllowable) kinds += concatenate(" ", kind);
      fail<ValueError>("PLANISH_ALLOW", "'", item,
                       "' is not KERNEL:FAULT or KERNEL:FAULT:BUFFER. The faults are:", kinds);
    }
    if (fnmatch(pattern.c_str(), kernel.c_str(), 0) == 0) allowances_.push_back(allowance);
  }
}

bool FaultLog::may_allow(Fault::Kind kind) const {
  return std::ranges::find(allowances_, name_of(kind), &Allowance::kind) != allowances_.end();
}

void FaultLog::add(Fault fault) {
  const std::string buffer = fault.element ? fault.element->name : "";
  const auto [found, is_new] = indices_.try_emplace({identity_of(fault), buffer}, entries_.size());
  if (is_new) {
    const auto allows = [&](const Allowance& allowance) {
      return allowance.kind == name_of(fault.kind) &&
             (allowance.buffer.empty() || allowance.buffer == buffer);
    };
    const bool is_allowed = !fault.is_fatal && std::ranges::any_of(allowances_, allows);
    fails_ |= !is_allowed;
    entries_.push_back({std::move(fault), 0, is_allowed});
  }
  ++entries_[found->second].count;
}

}  // namespace planish::sim
