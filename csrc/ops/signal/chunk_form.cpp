#include "core/fail.h"
#include "planish/signal.h"

namespace planish::signal {

ChunkForm ChunkForm::followed_by(std::string_view function, const Array& chunk, int axis) const {
  Dims shape = chunk.shape();
  shape[axis] = 0;
  if (!has_begun_) {
    ChunkForm first;
    first.empty_chunk_ = Array::empty(shape, chunk.dtype(), chunk.device());
    first.has_begun_ = chunk.shape()[axis] > 0;
    return first;
  }
  if (shape != empty_chunk_->shape()) {
    fail<ValueError>(function, "chunk has the shape ", chunk.shape(),
                     ", whose batch is not that of the stream's earlier chunks");
  }
  if (chunk.size() > 0 && chunk.dtype() != empty_chunk_->dtype()) {
    fail<TypeError>(function, "chunk has dtype ", chunk.dtype(),
                    ", but the stream's earlier chunks had ", empty_chunk_->dtype());
  }
  return *this;
}

const Array& ChunkForm::empty_chunk(std::string_view function) const {
  if (!empty_chunk_) fail<ValueError>(function, "the stream has had no chunk to flush");
  return *empty_chunk_;
}

}  // namespace planish::signal
