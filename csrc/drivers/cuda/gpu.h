// The first NVIDIA GPU, through its primary context. Work goes to the legacy default stream. torch
// and CuPy use the same two, so their work and ours stay in order.
#pragma once

#include <string>
#include <string_view>

#include "core/fork.h"
#include "drivers/cuda/api.h"
#include "drivers/driver.h"

namespace planish::cuda {

// Ours is the legacy default stream, whose handle is null.
inline StreamHandle handle_of(gpu::Stream stream) {
  return reinterpret_cast<StreamHandle>(static_cast<intptr_t>(stream));
}

class Gpu {
 public:
  // Throws DeviceError if there is no driver or no device.
  Gpu();

  const Api& api;

  std::string name() const;
  int driver_major() const;
  int architecture() const;  // 90 for compute capability 9.0
  uint32_t attribute(int which) const;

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

  // Frees something. In a forked child it is the parent's to free, and once the driver has shut
  // down it is gone already.
  template <class Free>
  void release(const Free& free) const {
    if (fork_generation() != generation_ || api.push_context(context_) != kSuccess) return;
    free();
    Context ours = nullptr;
    api.pop_context(&ours);
  }

  // The same, for something that queued work may use.
  template <class Free>
  void release_when_idle(const Free& free) const {
    release([&] {
      api.synchronize(nullptr);
      free();
    });
  }

 private:
  friend class Event;

  int generation_ = fork_generation();
  int device_ = 0;
  Context context_ = nullptr;
};

// Its wait() polls, so that an interrupt can end it, unlike CUDA's own.
class Event final : public gpu::Event {
 public:
  explicit Event(const Gpu& gpu);  // one that has been reached
  Event(const Gpu& gpu, gpu::Stream stream);
  ~Event() override;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // Moves this event to the end of `stream`.
  void record(gpu::Stream stream);

  void hold(gpu::Stream stream) const;
  bool is_reached() const override;

 private:
  const Gpu& gpu_;
  EventHandle handle_ = nullptr;
};

}  // namespace planish::cuda
