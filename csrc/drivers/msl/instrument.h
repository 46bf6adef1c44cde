// Adds to a preprocessed shader the calls by which sim follows each of its threads. They are
// defined, and explained, in stdlib/probes_sim.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace planish::msl {

// Each level has those before it.
enum class Probes : uint8_t {
  control,     // where lanes diverge and rejoin, and the turns of loops
  statements,  // which statement is running, and through which calls
  arrays,      // subscripts, constant tables, and a thread's own arrays
};

// Part of the key of the disk cache. Add one when a change to the instrumenter alters its output.
inline constexpr int kInstrumenterRevision = 2;

std::string instrument(std::string_view preprocessed, Probes probes);

}  // namespace planish::msl
