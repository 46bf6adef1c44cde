#include "gpu/stream_scope.h"

#include <set>
#include <utility>

#include "core/never_destroyed.h"

namespace planish::gpu {
namespace {

thread_local StreamScope* current = nullptr;

// Guarded by tables_mutex().
std::set<std::shared_ptr<void>>& captured() {
  return made_once([] { return new std::set<std::shared_ptr<void>>; });
}

}  // namespace

StreamScope::StreamScope(Context& context, Stream stream, Allocate allocate)
    : context_(context),
      stream_(stream),
      allocate_(std::move(allocate)),
      capture_(stream == Stream::ours ? nullptr : context.driver().enter_capture(stream)),
      outer_(std::exchange(current, this)) {}

// What is let go here is reused, or freed, in the order of our stream.
StreamScope::~StreamScope() {
  current = outer_;
  const Uninterruptible in_a_destructor;
  try {
    if (!capture_ && !used_.empty()) join();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call reports it
  }
}

StreamScope* StreamScope::of(const Context& context) {
  return current != nullptr && &current->context_ == &context ? current : nullptr;
}

StreamScope::Pause::Pause() : paused_(std::exchange(current, nullptr)) {}

StreamScope::Pause::~Pause() { current = paused_; }

std::shared_ptr<Buffer> StreamScope::allocate(size_t bytes) const {
  const std::shared_ptr<void> memory = allocate_(bytes);
  const auto kept = std::make_shared<std::pair<Buffer, std::shared_ptr<void>>>(
      Buffer{memory.get(), bytes}, memory);
  return {kept, &kept->first};
}

void StreamScope::dispatch(const Kernel& kernel, const Geometry& geometry,
                           std::span<const Argument> arguments) {
  Driver& driver = context_.driver();
  if (stream_ == Stream::ours) return driver.dispatch(*kernel.pipeline, geometry, arguments);

  used_.push_back(kernel.pipeline);
  for (const Argument& argument : arguments) {
    const Buffer* buffer = argument.buffer;
    if (buffer == nullptr || buffer->lease.expired()) continue;
    used_.push_back(buffer->lease.lock());
    if (const std::scoped_lock lock(tables_mutex()); buffer->ready_on == stream_) continue;
    // A graph cannot wait for work outside it.
    capture_ ? driver.wait() : driver.hold(stream_, *driver.record(Stream::ours));
    const std::scoped_lock lock(tables_mutex());
    if (!capture_) buffer->ready_on = stream_;
  }
  if (capture_) {
    auto& all = captured();
    const std::scoped_lock lock(tables_mutex());
    all.insert(used_.begin(), used_.end());
    used_.clear();
  }
  driver.dispatch_on(stream_, *kernel.pipeline, geometry, arguments);
}

void StreamScope::join() const {
  if (capture_)
    fail<DeviceError>("planish", "cannot read from the GPU while a graph is being captured");
  if (stream_ != Stream::ours)
    context_.driver().hold(Stream::ours, *context_.driver().record(stream_));
}

}  // namespace planish::gpu
