#include "drivers/sim/launch.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace planish::sim {
namespace {

// An endless loop may print too.
constexpr size_t kMostPrintedBytes = size_t{16} << 20;

thread_local Observer* innermost = nullptr;

}  // namespace

Observer::Observer() : outer_(std::exchange(innermost, this)) {}

Observer::~Observer() { innermost = outer_; }

Observer* Observer::of_this_thread() { return innermost; }

void Observer::print(std::string_view text) {
  const std::scoped_lock lock(printing_);
  if (printed.size() >= kMostPrintedBytes) return;
  printed += text;
  if (printed.size() >= kMostPrintedBytes) printed += "\n(the rest is left out)\n";
}

void Observer::warn_of_unwritten(std::string_view output, size_t unwritten, size_t count,
                                 size_t first) {
  warnings.push_back(concatenate(unwritten, " of the ", count, " elements of '", output,
                                 "' were never written; the first is ", output, "[", first,
                                 "]. The grid counts threads, not groups. If the rest need no "
                                 "value from the kernel, give an init_value"));
}

shader_abi::Thread first_thread_of(int64_t group, const shader_abi::Geometry& geometry) {
  shader_abi::Thread thread{&geometry};
  for (int axis = 0; axis < 3; ++axis) {
    thread.group[axis] = group % geometry.groups[axis];
    group /= geometry.groups[axis];
    const unsigned remaining =
        geometry.threads[axis] - thread.group[axis] * geometry.group_size[axis];
    // Nothing remains only if the count of threads has wrapped around.
    thread.size[axis] = std::min(geometry.group_size[axis] - 1, remaining - 1) + 1;
  }
  return thread;
}

}  // namespace planish::sim
