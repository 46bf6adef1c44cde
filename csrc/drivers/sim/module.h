// One entry point of a shader, compiled by the host's C++ compiler and loaded.
#pragma once

#include <mutex>
#include <string>

#include "drivers/driver.h"
#include "drivers/host/library.h"
#include "drivers/msl/adapt.h"
#include "drivers/msl/sim_abi.h"

namespace planish::sim {

// The stack of a simulated thread. A shader that needs more than half does not compile.
inline constexpr size_t kStackBytes = 128 << 10;

enum class Mode : uint8_t {
  checked,  // reports each load and store
  plain,    // quick to compile
  host,     // quick to run, and keeps subnormals: a user's kernel on `cpu`
};

// The first line of the compiler's --version. Throws DeviceError if there is no compiler.
const std::string& compiler_version();

class Module {
  host::Library library_;
  const shader_abi::Site* const sites_ = library_.find("planish_sites");
  const unsigned* const site_count_ = library_.find("planish_site_count");

 public:
  // The module for a spec, from memory, disk or the compiler. It serves any function constants.
  static std::shared_ptr<const Module> of(const gpu::KernelSpec& spec, Mode mode);

  Module(const msl::Adapted& adapted, Mode mode, const std::string& image);

  // Whether an address is that of the module's own code or variables.
  bool holds(const void* address) const;

  bool is_instrumented() const { return mode != Mode::plain; }

  // Its line is 0 if there is no such site.
  msl::Location location_of(unsigned site) const;

  const msl::EntryPoint entry;
  const Mode mode;
  const std::shared_ptr<const std::string> source;
  const std::string warning;  // for each launch, if it is not empty

  // The constants are the module's variables: hold this from `configure` to the last thread.
  mutable std::mutex in_use;
  void (*const configure)(const shader_abi::Runtime*, const unsigned*,
                          unsigned) = library_["planish_configure"];
  void (*const run_thread)(const shader_abi::Thread*) = library_["planish_thread"];
  const size_t* const element_bytes = library_["planish_element_bytes"];
  const uintptr_t base;
};

}  // namespace planish::sim
