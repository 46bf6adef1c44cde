// One dispatch on the simulator.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "drivers/sim/module.h"
#include "planish/metal_kernel.h"

namespace planish::sim {

// Fills memory that nothing has written. As a float of any width it is a NaN.
inline constexpr int kPoison = 0xff;

// While one lives, it is told more about this thread's dispatches than a driver can return.
class Observer {
 public:
  Observer();
  ~Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  // Null if there is none.
  static Observer* of_this_thread();

  // Any thread may call it.
  void print(std::string_view text);

  void warn_of_unwritten(std::string_view output, size_t unwritten, size_t count, size_t first);

  // An output that holds nothing yet. A checked dispatch fills it in its own copy, which spares the
  // memory of another. Unless that is with the user's value, it warns of what the kernel leaves.
  struct Blank {
    std::vector<std::byte> element;
    bool is_poison;
  };
  std::map<std::string, Blank> blank_outputs;

  std::string printed;
  std::vector<std::string> warnings;  // without the kernel's name
  std::vector<KernelFault> faults;

 private:
  Observer* outer_;
  std::mutex printing_;
};

struct Launch {
  const Module& module;
  shader_abi::Geometry geometry;
  std::vector<void*> arguments;  // by parameter; null for threadgroup memory
  size_t threadgroup_bytes;
  Observer* observer = Observer::of_this_thread();

  int64_t groups() const {
    return int64_t{geometry.groups[0]} * geometry.groups[1] * geometry.groups[2];
  }
  int64_t threads_in_group() const {
    return int64_t{geometry.size[0]} * geometry.size[1] * geometry.size[2];
  }
};

// Groups are numbered with x fastest.
shader_abi::Thread first_thread_of(int64_t group, const shader_abi::Geometry& geometry);

}  // namespace planish::sim
