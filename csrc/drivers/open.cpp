// The build defines PLANISH_HAS_METAL and PLANISH_HAS_CUDA for this file alone.
#include "core/fail.h"
#include "drivers/driver.h"

namespace planish::gpu {

bool has_metal_driver() {
#ifdef PLANISH_HAS_METAL
  return true;
#else
  return false;
#endif
}

std::unique_ptr<Driver> open_driver(Device device) {
#ifdef PLANISH_HAS_METAL
  if (device == Device::metal) return open_metal();
#endif
#ifdef PLANISH_HAS_CUDA
  if (device == Device::cuda) return open_cuda();
#endif
  if (device == Device::sim) return open_sim();
  if (device == Device::placeholder) {
    fail<TypeError>("compile", "a placeholder has no values while its function is traced, so it ",
                    "cannot be read, written, moved or given to another library");
  }
  fail<DeviceError>("planish", "device '", device, "' is not available on this platform");
}

}  // namespace planish::gpu
