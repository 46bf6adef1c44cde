#include "planish/history.h"

#include <atomic>

#include "core/fail.h"
#include "ops/convert.h"
#include "ops/transfer.h"

namespace planish {
namespace {

// A larger buffer is given up as soon as most of it holds frames that were dropped.
constexpr int64_t kMostIdleBytes = 1 << 20;

Dims with_length(Dims shape, int axis, int64_t length) {
  if (axis < shape.size()) shape[axis] = length;
  return shape;
}

}  // namespace

// Frames are written once, in order, so every history that shares the buffer stays valid.
struct History::Buffer {
  Buffer(Array memory, int axis, DType chunk_dtype)
      : memory(std::move(memory)), axis(axis), chunk_dtype(chunk_dtype) {}

  int64_t capacity() const { return memory.shape()[axis]; }

  Array frames(int64_t first, int64_t end) const {
    return memory.slice(axis, first - origin, end - origin);
  }

  // Fails if there is no room, or if a copy of the stream, or a call that threw, has been there.
  bool claim(int64_t first, int64_t end) {
    return end - origin <= capacity() && written.compare_exchange_strong(first, end);
  }

  Array memory;
  int axis;
  DType chunk_dtype;
  int64_t origin = 0;  // the frame at the start of `memory`
  std::atomic<int64_t> written = 0;
};

History History::moved_to(std::shared_ptr<Buffer> buffer) const {
  buffer->origin = first_;
  buffer->written = end_;
  if (end_ > first_) transfer_into(buffer_->frames(first_, end_), buffer->frames(first_, end_));
  History moved = *this;
  moved.buffer_ = std::move(buffer);
  return moved;
}

History History::followed_by(std::string_view function, const Array& chunk, int axis, DType dtype,
                             const Placement& placement) const {
  // Chunks without frames fix neither the batch nor the dtype.
  const bool has_begun = end_ > 0;
  if (has_begun) {
    if (with_length(chunk.shape(), axis, buffer_->capacity()) != buffer_->memory.shape()) {
      fail<ValueError>(function, "chunk has the shape ", chunk.shape(),
                       ", whose batch is not that of the stream's earlier chunks");
    }
    if (chunk.size() > 0 && chunk.dtype() != buffer_->chunk_dtype) {
      fail<TypeError>(function, "chunk has dtype ", chunk.dtype(),
                      ", but the stream's earlier chunks had ", buffer_->chunk_dtype);
    }
    dtype = buffer_->memory.dtype();
  }
  const Device device =
      is_double_precision(dtype) ? Device::cpu : placement.device.value_or(chunk.device());
  const int64_t end = end_ + chunk.shape()[axis];

  History next = *this;
  if (!has_begun || buffer_->memory.device() != device || !buffer_->claim(end_, end)) {
    // With room for as many frames again as it moves, each frame is moved about once.
    const Dims shape = with_length(chunk.shape(), axis, (end - first_) + (end_ - first_));
    next = moved_to(std::make_shared<Buffer>(Array::empty(shape, dtype, device), axis,
                                             has_begun ? buffer_->chunk_dtype : chunk.dtype()));
    next.buffer_->written = end;
  }
  if (chunk.size() > 0)
    convert_into(move_as_stored(chunk, device), next.buffer_->frames(end_, end));
  next.end_ = end;
  return next;
}

History History::from(int64_t first) const {
  History rest = *this;
  rest.first_ = std::max(first_, first);
  const int64_t kept = end_ - rest.first_;
  const Array& memory = buffer_->memory;
  const int64_t bytes = memory.size() * bits_of(memory.dtype()) / 8;
  if (bytes <= kMostIdleBytes || buffer_->capacity() <= 4 * kept) return rest;
  const Dims shape = with_length(memory.shape(), buffer_->axis, kept);
  return rest.moved_to(std::make_shared<Buffer>(
      Array::empty(shape, memory.dtype(), memory.device()), buffer_->axis, buffer_->chunk_dtype));
}

Array History::frames(std::string_view function) const {
  if (!buffer_) fail<ValueError>(function, "the stream has had no chunk to flush");
  return buffer_->frames(first_, end_);
}

}  // namespace planish
