// A part of every stream. Programs have no need to use it.
#pragma once

#include <memory>
#include <string_view>

#include "planish/array.h"

namespace planish {

// The frames of a stream's input that later results still need: those from first() to end(),
// counted from the start of the signal. Its frames never change, so a stream that has not yet
// replaced its history is as it was. Successive histories share a buffer, and a chunk costs on
// average the same however many frames are kept.
class PLANISH_API History {
 public:
  // With a copy of `chunk` along `axis`. The frames are kept as `dtype`, and where the work will
  // run. Throws if the chunk's dtype or its other axes differ from those of earlier frames.
  History followed_by(std::string_view function, const Array& chunk, int axis, DType dtype,
                      const Placement& placement) const;

  // Becomes a history with more frames, and returns those, for the caller to write. They have this
  // shape, and lie in memory in `order`, or row-major if that is empty.
  Array extend(const Dims& shape, DType dtype, int axis, const Dims& order, Device device);

  // Without the frames before `first`, which is at most end().
  History from(int64_t first) const;

  // Throws if there has been no chunk, since then they have no shape.
  Array frames(std::string_view function) const;

  int64_t first() const { return first_; }
  int64_t end() const { return end_; }

 private:
  struct Buffer;

  void move_to(std::shared_ptr<Buffer> buffer);

  std::shared_ptr<Buffer> buffer_;
  int64_t first_ = 0;
  int64_t end_ = 0;
};

}  // namespace planish
