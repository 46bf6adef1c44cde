// What a kernel did wrong. fault_report.h puts it into words.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace planish::sim {

// One thread's part in a fault.
struct Deed {
  int64_t group;
  unsigned thread;              // in the group
  std::vector<unsigned> sites;  // where it was, then each call that led there
  bool writes = false;
  int line = 0;  // of a barrier, for a module that has no sites
};

// An element of a buffer, a variable or an array.
struct Element {
  std::string name;
  int64_t index;
  int64_t first_index;
  int64_t count;
  bool is_threadgroup = false;
};

struct Fault {
  enum class Kind : uint8_t {
    read_out_of_bounds,
    write_out_of_bounds,
    race,
    uninitialised,
    uneven_barrier,
    misaligned,
    read_only,
    division,
    crash,
    endless,
  };

  Kind kind;
  Deed deed;
  std::optional<Element> element = std::nullopt;
  // The earlier side of a race, or a thread that is not at the barrier.
  std::optional<Deed> rival = std::nullopt;
  size_t bytes = 0;       // of the access
  bool is_fatal = false;  // the group cannot go on, so it cannot be allowed
};

}  // namespace planish::sim
