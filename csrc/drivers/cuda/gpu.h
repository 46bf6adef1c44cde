// The first NVIDIA GPU, through its primary context. Work goes to the legacy default stream. torch
// and CuPy use the same two, so their work and ours stay in order.
#pragma once

#include <string>
#include <string_view>

#include "core/fork.h"
#include "drivers/cuda/api.h"

namespace planish::cuda {

class Gpu {
 public:
  // Throws DeviceError if there is no driver or no device.
  Gpu();

  const Api& api;

  std::string name() const;
  int driver_major() const;
  int architecture() const;  // 90 for compute capability 9.0

  // Makes the context, which takes much of the GPU's memory. All that follows needs it.
  void start();

  // Throws DeviceError. An error that loses the GPU is returned by every later call too.
  void check(Status status, std::string_view doing) const;

  // Makes our context this thread's for a while, and leaves the caller's as it was.
  class Current {
   public:
    explicit Current(const Gpu& gpu);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const Api& api_;
  };

  // Frees something that queued work may use. In a forked child it is the parent's to free, and
  // once the driver has shut down it is gone already.
  template <class Free>
  void release(const Free& free) const {
    if (fork_generation() != generation_ || api.push_context(context_) != kSuccess) return;
    api.synchronize(nullptr);
    free();
    Context ours = nullptr;
    api.pop_context(&ours);
  }

 private:
  int generation_ = fork_generation();
  int device_ = 0;
  Context context_ = nullptr;
};

// A place in the queue of work. Use one only while the Gpu is current.
class Marker {
 public:
  explicit Marker(const Gpu& gpu);
  ~Marker();
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;

  void move_to_end();

  // For the work before it. An interrupt can end this wait, unlike CUDA's own.
  void wait() const;

 private:
  const Gpu& gpu_;
  Event event_ = nullptr;
};

// For all the work queued so far.
void wait_for_queue(const Gpu& gpu);

}  // namespace planish::cuda
