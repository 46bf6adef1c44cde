#pragma once

#include <span>

#include "drivers/sim/launch.h"

namespace planish::sim {

// Runs every group under the checker. Throws KernelError with each distinct fault that is not
// allowed, and then leaves the buffers as they were. No result depends on the number of threads.
void run_checked(const Launch& launch, std::span<const gpu::Argument> arguments);

}  // namespace planish::sim
