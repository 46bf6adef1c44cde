#include "drivers/metal/queue.h"

namespace planish::metal {
namespace {

// Enough to spread the cost of a commit, and few enough that the GPU starts soon and that a
// command buffer stays far from the watchdog's limit. Not tuned: we have no Apple hardware.
constexpr uint64_t kDispatchesInBatch = 16;
constexpr uint64_t kThreadsInBatch = uint64_t{1} << 20;

// Bounds the memory that queued work holds. A queue blocks at 64.
constexpr size_t kMostInFlight = 16;

}  // namespace

Queue::Queue(MTL::Device* device)
    : queue_(NS::TransferPtr(required(device->newCommandQueue(), "a command queue"))) {}

MTL::ComputeCommandEncoder* Queue::encoder() {
  while (committed_.size() >= kMostInFlight) finish_oldest();
  throw_if_lost();
  if (!encoder_) {
    MTL::CommandBuffer* commands = required(queue_->commandBuffer(), "a command buffer");
    encoder_ = NS::RetainPtr(required(commands->computeCommandEncoder(), "an encoder"));
    open_ = NS::RetainPtr(commands);
  }
  return encoder_.get();
}

void Queue::dispatched(uint64_t threads) {
  open_threads_ += threads;
  if (++open_dispatches_ >= kDispatchesInBatch || open_threads_ >= kThreadsInBatch) commit();
}

bool Queue::has_finished(Serial serial) {
  if (serial >= open_serial() && encoder_) commit();
  // After a failure too: the caller may be about to free memory that the GPU is using.
  if (is_pending(std::min(serial, open_serial() - 1))) return false;
  throw_if_lost();
  return true;
}

bool Queue::is_pending(Serial serial) {
  while (finished_ < serial && !committed_.empty()) {
    if (committed_.front()->status() < MTL::CommandBufferStatusCompleted) return true;
    finish_oldest();
  }
  return finished_ < serial && encoder_;
}

void Queue::throw_if_lost() const {
  if (!failure_.empty()) fail<DeviceError>("planish", "device 'metal' is lost: ", failure_);
}

void Queue::commit() {
  committed_.push_back(open_);
  encoder_->endEncoding();
  open_->commit();
  encoder_.reset();
  open_.reset();
  open_dispatches_ = 0;
  open_threads_ = 0;
}

void Queue::finish_oldest() {
  MTL::CommandBuffer* commands = committed_.front().get();
  commands->waitUntilCompleted();
  if (commands->status() != MTL::CommandBufferStatusCompleted && failure_.empty()) {
    failure_ = "a command buffer failed (" + describe(commands->error()) + ")";
  }
  committed_.pop_front();
  ++finished_;
}

}  // namespace planish::metal
