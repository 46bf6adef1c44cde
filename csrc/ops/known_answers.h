#pragma once

#include <optional>
#include <string>

#include "ops/workload.h"
#include "planish/device.h"

namespace planish {

// Runs a small case of each shader of these families on `device`, and says what went wrong, if
// anything.
std::optional<std::string> known_answer_fault(Device device, Families families);

}  // namespace planish
