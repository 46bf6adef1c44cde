// Compiles shaders for NVIDIA's GPUs with NVRTC, which is loaded at run time and needs no GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "drivers/driver.h"
#include "drivers/msl/signature.h"

namespace planish::cuda {

struct Compiled {
  msl::EntryPoint entry;
  std::string image;  // a cubin, or PTX for a GPU that is newer than NVRTC
  std::string log;
};

class Nvrtc {
 public:
  // Loads the newest one that can build our shaders for this GPU, and whose code a driver for CUDA
  // `driver_major` can run. `architecture` is 90 for compute capability 9.0. Throws DeviceError.
  Nvrtc(int driver_major, int architecture);
  ~Nvrtc();

  std::string version() const;

  // Throws KernelError. With `report`, the log gives the registers, spills and threadgroup memory
  // used, and the disk cache is left out.
  Compiled compile(const gpu::KernelSpec& spec, bool report = false) const;

 private:
  struct Api;
  std::unique_ptr<const Api> api_;
  int architecture_;
};

}  // namespace planish::cuda
