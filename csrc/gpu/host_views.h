// Lets a GPU that shares the host's memory work in host arrays directly, for the length of one
// call.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "drivers/driver.h"
#include "planish/array.h"

namespace planish::gpu {

class HostViews {
 public:
  explicit HostViews(Device device) : device_(device) {}
  HostViews(const HostViews&) = delete;
  HostViews& operator=(const HostViews&) = delete;

  // Waits too, so that the GPU is done with the memory even when an exception ends the call.
  ~HostViews() {
    if (!regions_.empty()) wait_ignoring_errors();
  }

  bool are_possible() const { return device_ != Device::cpu && driver_wraps(); }

  // `host` as an array on the device, unless it has to be copied, or is so small that it had better
  // be.
  std::optional<Array> view_of(const Array& host);

  bool holds(const Array& array) const;

  // Waits for the GPU if there are any views.
  void wait() const;

 private:
  struct Region {
    std::span<std::byte> pages;
    std::shared_ptr<Buffer> buffer;
    std::shared_ptr<void> owner;
  };

  bool driver_wraps() const;
  const Region* region_over(const Array& host);
  void wait_ignoring_errors() const noexcept;

  Device device_;
  std::vector<Region> regions_;
};

}  // namespace planish::gpu
