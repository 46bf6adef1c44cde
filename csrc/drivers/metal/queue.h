// Batches dispatches into command buffers, and knows which of them have finished.
//
// Encoders are serial and buffers are tracked, so Metal keeps the dispatches in order. A command
// buffer retains what it uses. The caller holds a lock and an AutoreleasePool.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "drivers/metal/metal_cpp.h"

namespace planish::metal {

class Queue {
 public:
  // Command buffers are numbered from 1.
  using Serial = uint64_t;

  explicit Queue(MTL::Device* device);

  // The open command buffer's encoder. Follow each dispatch on it with `dispatched`.
  MTL::ComputeCommandEncoder* encoder();
  void dispatched(uint64_t threads);

  // That of the open command buffer, or of the next.
  Serial open_serial() const { return finished_ + committed_.size() + 1; }

  // Starts all work up to `serial`, and says whether it is done. If so, throws DeviceError if any
  // work has ever failed, since the results of later work cannot be trusted.
  bool has_finished(Serial serial);

  // Whether any work up to `serial` is left. It starts none, and never waits.
  bool is_pending(Serial serial);

 private:
  void commit();
  void finish_oldest();
  void throw_if_lost() const;

  NS::SharedPtr<MTL::CommandQueue> queue_;
  NS::SharedPtr<MTL::CommandBuffer> open_;
  NS::SharedPtr<MTL::ComputeCommandEncoder> encoder_;
  std::deque<NS::SharedPtr<MTL::CommandBuffer>> committed_;
  Serial finished_ = 0;
  uint64_t open_dispatches_ = 0;
  uint64_t open_threads_ = 0;
  std::string failure_;
};

}  // namespace planish::metal
