// Copies between the caller's memory and the GPU's.
//
// The GPU reads and writes only pinned memory. CUDA would copy through a pinned buffer of its own
// on one thread, which is several times slower than the bus. We copy a piece on several threads
// while the GPU moves the one before.
#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <span>

#include "drivers/cuda/gpu.h"

namespace planish::cuda {

class Transfers {
 public:
  explicit Transfers(const Gpu& gpu) : gpu_(gpu) {}

  // Both follow the work queued so far, and are done with the host memory when they return.
  void upload(Address destination, std::span<const std::byte> source);
  void download(Address source, std::span<std::byte> destination);

 private:
  struct StagingBuffer {
    StagingBuffer(const Gpu& gpu, std::byte* memory) : memory(memory), last_use(gpu) {}

    std::byte* memory;
    Event last_use;
  };

  class Claim;

  bool make_buffers();
  StagingBuffer& buffer(size_t piece) { return buffers_[piece % buffers_.size()]; }

  const Gpu& gpu_;
  std::atomic<bool> claimed_ = false;
  // These belong to the thread with the Claim.
  std::deque<StagingBuffer> buffers_;
  size_t uploads_ = 0;
};

}  // namespace planish::cuda
