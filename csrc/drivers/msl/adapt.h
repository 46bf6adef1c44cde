// The source adapter: one entry point of a Metal shader, as a whole C++ program for cuda or sim.
#pragma once

#include <string>
#include <string_view>

#include "drivers/driver.h"
#include "drivers/msl/restrictions.h"
#include "drivers/msl/rewrite.h"
#include "drivers/msl/signature.h"

namespace planish::msl {

struct Adapted {
  std::string program;
  EntryPoint entry;
  std::shared_ptr<const std::string> source;  // flattened, but not rewritten
  std::vector<Refusal> refusals;              // which point into it
};

// For cuda the program defines the kernel `cuda_kernel_name(entry)`, and needs the macros
// MSL_THREADS and MSL_CONSTANTS. For sim it exports what drivers/msl/sim_abi.h lists.
Adapted adapt(const gpu::KernelSpec& spec, Target target);

std::string cuda_kernel_name(std::string_view entry);

}  // namespace planish::msl
