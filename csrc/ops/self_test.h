// Which families of shaders may be given work on `metal` that named no device.
#pragma once

#include <string>

#include "ops/workload.h"

namespace planish {

// Whether all of these have passed their known-answer tests. Never waits: those that are untested
// start on a thread of their own. The first caller to meet a failure gets a warning.
bool metal_is_trusted_with(Families families);

// Changes whenever an answer of the above may.
int trust_version();

// Moves no more work that needs any of these, and warns with the reason.
void distrust_metal(Families families, const std::string& reason);

}  // namespace planish
