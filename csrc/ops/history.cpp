#include "planish/history.h"

#include <atomic>

#include "core/fail.h"
#include "core/views.h"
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
  Buffer(const Dims& shape, DType dtype, int axis, const Dims& order, Device device)
      : memory(Array::empty(shape, dtype, device)), axis(axis), order(order), chunk_dtype(dtype) {
    if (!order.empty()) memory = memory.with_layout(dense_in_order(shape, order));
  }

  int64_t capacity() const { return memory.shape()[axis]; }

  Array frames(int64_t first, int64_t end) const {
    return memory.slice(axis, first - origin, end - origin);
  }

  // Fails if there is no room, or if a copy of the stream, or a call that threw, has been there.
  bool claim(int64_t first, int64_t end) {
    return end - origin <= capacity() && written.compare_exchange_strong(first, end);
  }

  // The buffer before this one, if no history needs it any more. So a steady stream takes turns
  // between two.
  std::shared_ptr<Buffer> take_earlier() {
    if (!has_earlier.exchange(false)) return nullptr;
    std::shared_ptr<Buffer> taken = std::move(earlier);
    return taken.use_count() == 1 ? taken : nullptr;
  }

  int64_t bytes() const { return memory.size() * bits_of(memory.dtype()) / 8; }

  Array memory;
  int axis;
  Dims order;
  DType chunk_dtype;
  int64_t origin = 0;  // the frame at the start of `memory`
  std::atomic<int64_t> written = 0;
  std::shared_ptr<Buffer> earlier;
  std::atomic<bool> has_earlier = false;
};

void History::move_to(std::shared_ptr<Buffer> buffer) {
  buffer->origin = first_;
  buffer->written = end_;
  if (end_ > 0) buffer->chunk_dtype = buffer_->chunk_dtype;
  if (end_ > first_) transfer_into(buffer_->frames(first_, end_), buffer->frames(first_, end_));
  if (end_ > 0 && buffer_->bytes() <= kMostIdleBytes) {
    buffer->earlier = std::move(buffer_);
    buffer->has_earlier = true;
  }
  buffer_ = std::move(buffer);
}

Array History::extend(const Dims& shape, DType dtype, int axis, const Dims& order, Device device) {
  const int64_t begin = end_;
  const int64_t end = begin + shape[axis];
  if (begin == 0 || buffer_->memory.device() != device || !buffer_->claim(begin, end)) {
    // With room for as many frames again as it moves, each frame is moved about once.
    const int64_t capacity = (end - first_) + (begin - first_);
    std::shared_ptr<Buffer> next = begin > 0 ? buffer_->take_earlier() : nullptr;
    if (!next || next->capacity() < capacity || next->memory.device() != device) {
      next =
          std::make_shared<Buffer>(with_length(shape, axis, capacity), dtype, axis, order, device);
    }
    move_to(std::move(next));
    buffer_->written = end;
  }
  end_ = end;
  return buffer_->frames(begin, end);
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
  History next = *this;
  const Array room = next.extend(chunk.shape(), dtype, axis, {}, device);
  if (!has_begun) next.buffer_->chunk_dtype = chunk.dtype();
  if (chunk.size() > 0) convert_into(move_as_stored(chunk, device), room);
  return next;
}

History History::from(int64_t first) const {
  History rest = *this;
  rest.first_ = std::max(first_, first);
  const int64_t kept = end_ - rest.first_;
  const Array& memory = buffer_->memory;
  if (buffer_->bytes() <= kMostIdleBytes || buffer_->capacity() <= 4 * kept) return rest;
  const Dims shape = with_length(memory.shape(), buffer_->axis, kept);
  rest.move_to(std::make_shared<Buffer>(shape, memory.dtype(), buffer_->axis, buffer_->order,
                                        memory.device()));
  return rest;
}

Array History::frames(std::string_view function) const {
  if (!buffer_) fail<ValueError>(function, "the stream has had no chunk to flush");
  return buffer_->frames(first_, end_);
}

}  // namespace planish
