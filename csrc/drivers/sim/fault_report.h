// Puts a fault into words, with the buffer's name, the index, the threads and the source lines.
#pragma once

#include <string>

#include "drivers/sim/fault_log.h"
#include "drivers/sim/launch.h"
#include "planish/metal_kernel.h"

namespace planish::sim {

std::string describe(const Fault& fault, const Launch& launch);

// With how often it happened, and how to allow it.
KernelFault report_on(const FaultLog::Entry& entry, const Launch& launch);

}  // namespace planish::sim
