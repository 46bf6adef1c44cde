// The distinct faults of a launch, and which of them the user has allowed.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/sim/fault.h"

namespace planish::sim {

// As PLANISH_ALLOW spells it.
std::string_view name_of(Fault::Kind kind);

class FaultLog {
 public:
  struct Entry {
    Fault fault;  // the first of its kind, in its place
    int64_t count;
    bool is_allowed;
  };

  // Throws ValueError if PLANISH_ALLOW is malformed.
  explicit FaultLog(const std::string& kernel);

  void add(Fault fault);
  const std::vector<Entry>& entries() const { return entries_; }

  bool may_allow(Fault::Kind kind) const;

  // Whether any is not allowed.
  bool fails() const { return fails_; }

 private:
  struct Allowance {
    std::string kind;
    std::string buffer;  // any, if it is empty
  };

  std::vector<Allowance> allowances_;
  std::vector<Entry> entries_;
  std::map<std::pair<std::vector<unsigned>, std::string>, size_t> indices_;
  bool fails_ = false;
};

}  // namespace planish::sim
