// While a StreamScope lives, its thread's work on a GPU goes to another library's stream, and new
// arrays come from that library's allocator. So the work is in order with that library's, and a
// graph that the library is capturing gets it too.
//
// What a later call may find in a cache, such as a table, is still made on our stream and in our
// pool, under a Pause. The other stream waits for it once, and it is kept for as long as it may be
// used there: to the end of the process if a graph has captured it.
#pragma once

#include <functional>

#include "gpu/context.h"

namespace planish::gpu {

class StreamScope {
 public:
  // Gives a device address, aligned to 256 bytes, that the stream's later work may reuse once the
  // pointer is let go.
  using Allocate = std::function<std::shared_ptr<void>(size_t bytes)>;

  StreamScope(Context& context, Stream stream, Allocate allocate);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

  // This thread's, or null.
  static StreamScope* of(const Context& context);

  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    StreamScope* paused_;
  };

  std::shared_ptr<Buffer> allocate(size_t bytes) const;
  void dispatch(const Kernel& kernel, const Geometry& geometry,
                std::span<const Argument> arguments);

  // Puts our stream behind the work so far. Throws DeviceError in a capture, where none has run.
  void join() const;

 private:
  Context& context_;
  Stream stream_;
  Allocate allocate_;
  std::shared_ptr<void> capture_;
  std::vector<std::shared_ptr<void>> used_;  // of our pipelines and pooled buffers
  StreamScope* outer_;
};

}  // namespace planish::gpu
