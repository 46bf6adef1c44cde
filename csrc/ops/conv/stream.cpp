// A stream holds the input frames that later outputs still need, and runs its layer over a window
// of the whole result.
#include "core/arithmetic.h"
#include "ops/conv/layer.h"
#include "ops/join.h"

namespace planish {
namespace {

using conv::Setup;

int64_t frames_of(const Setup& setup, const Array& array) {
  return array.shape()[conv::frame_axis(array.rank(), setup.layout)];
}

// How many outputs are certain once `seen` frames have arrived, however many follow.
int64_t outputs_ready(const Setup& setup, int64_t seen) {
  const conv::Shape& shape = setup.shape;
  if (shape.transposed) {
    if (seen == 0) return 0;
    const int64_t past_last_input = shape.span() + 1 + setup.output_padding - setup.right;
    const int64_t end = (seen - 1) * shape.stride + std::min(shape.stride, past_last_input);
    return std::max<int64_t>(end - setup.left, 0);
  }
  const int64_t padding_needs = setup.padding_mode == PaddingMode::reflect     ? setup.left + 1
                                : setup.padding_mode == PaddingMode::replicate ? 1
                                                                               : 0;
  const int64_t slack = setup.left + seen - shape.span() - 1;
  return seen < padding_needs || slack < 0 ? 0 : slack / shape.stride + 1;
}

// The first input frame that the outputs from `emitted` on may read, through the padding too.
int64_t first_frame_needed(const Setup& setup, int64_t seen, int64_t emitted) {
  const conv::Shape& shape = setup.shape;
  const int64_t first = shape.transposed ? (emitted + setup.left - shape.span()) / shape.stride
                                         : emitted * shape.stride - setup.left;
  const int64_t kept = setup.padding_mode == PaddingMode::reflect ? setup.right + 1 : 1;
  return std::max<int64_t>(std::min(first, seen - kept), 0);
}

}  // namespace

ConvStream ConvLayer::stream() const {
  if (state_->setup.padding_mode == PaddingMode::circular) {
    fail<ValueError>(state_->setup.function, "padding_mode 'circular' cannot stream");
  }
  return ConvStream(state_);
}

Array ConvStream::emit(const Array& held, int64_t until, const Placement& placement) const {
  const Setup& setup = layer_->setup;
  const int64_t stride = setup.shape.stride;
  const int64_t lead = setup.shape.transposed ? setup.left + emitted_ - dropped_ * stride
                                              : setup.left + dropped_ - emitted_ * stride;
  return layer_->run(held, {lead, until - emitted_}, nullptr, placement);
}

Array ConvStream::operator()(const Array& chunk, const Placement& placement) {
  const Setup& setup = layer_->setup;
  setup.check_data("chunk", chunk);

  // Chunks without frames fix neither the batch nor the dtype.
  const Array* earlier = held_ && frames_of(setup, *held_) > 0 ? &*held_ : nullptr;
  const int axis = conv::frame_axis(chunk.rank(), setup.layout);
  const Array held = join_chunk(setup.function, earlier, chunk, axis);
  const int64_t frames = frames_of(setup, held);
  const int64_t ready = outputs_ready(setup, dropped_ + frames);
  Array result = emit(held, ready, placement);

  const int64_t first = std::max(dropped_, first_frame_needed(setup, dropped_ + frames, ready));
  held_ = held.slice(axis, first - dropped_, frames);
  dropped_ = first;
  emitted_ = ready;
  return result;
}

Array ConvStream::flush(const Placement& placement) {
  const Setup& setup = layer_->setup;
  if (!held_) fail<ValueError>(setup.function, "the stream has had no chunk to flush");
  Array result = emit(*held_, setup.output_frames(dropped_ + frames_of(setup, *held_)), placement);
  held_.reset();
  dropped_ = emitted_ = 0;
  return result;
}

}  // namespace planish
