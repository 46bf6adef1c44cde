// The files in which `planish tune` keeps profiles: a heading, "name value" lines, and "end".
#pragma once

#include <functional>

#include "planish/tuning.h"

namespace planish {

struct ProfileFile {
  std::string name;          // in the user's folder of settings
  std::string heading;       // names the version and the hardware
  std::string_view subject;  // "CPU" or "GPU"

  // Passes on the values, if there is such a file. Returns a warning if it is damaged or foreign,
  // or if `use` throws ValueError; otherwise "".
  std::string read(const std::function<void(NamedValues)>& use) const;

  // Returns the path.
  std::string write(const NamedValues& values) const;
};

// These throw ValueError for what no profile may hold.
NamedValues parse_values(std::string_view text);
double take_value(NamedValues& values, const char* name, double least, double most);
void check_all_taken(const NamedValues& values);

}  // namespace planish
