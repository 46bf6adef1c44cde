// A stream holds the input frames that later outputs still need, and runs its layer over a window
// of the whole result.
#include "core/arithmetic.h"
#include "ops/conv/layer.h"

namespace planish {
namespace {

using conv::Setup;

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
  return std::min(first, seen - kept);
}

// A signal that one call would refuse as too short has no outputs beyond those already emitted.
int64_t outputs_in_all(const Setup& setup, int64_t seen, int64_t emitted) {
  try {
    return setup.output_frames(seen);
  } catch (const ValueError&) {
    return emitted;
  }
}

}  // namespace

ConvStream ConvLayer::stream() const {
  if (state_->setup.padding_mode == PaddingMode::circular) {
    fail<ValueError>(state_->setup.function, "padding_mode 'circular' cannot stream");
  }
  return ConvStream(state_);
}

Array ConvStream::emit(const History& input, int64_t until, const Placement& placement) const {
  const Setup& setup = layer_->setup;
  const int64_t stride = setup.shape.stride;
  const int64_t lead = setup.shape.transposed ? setup.left + emitted_ - input.first() * stride
                                              : setup.left + input.first() - emitted_ * stride;
  return layer_->run(input.frames(setup.function), {lead, until - emitted_}, nullptr, placement);
}

Array ConvStream::operator()(const Array& chunk, const Placement& placement) {
  const Setup& setup = layer_->setup;
  setup.check_data("chunk", chunk);
  const History input =
      input_.followed_by(setup.function, chunk, conv::frame_axis(chunk.rank(), setup.layout),
                         setup.result_dtype(chunk, nullptr), placement);
  const int64_t ready = outputs_ready(setup, input.end());
  Array result = emit(input, ready, placement);

  input_ = input.from(first_frame_needed(setup, input.end(), ready));
  emitted_ = ready;
  return result;
}

Array ConvStream::flush(const Placement& placement) {
  Array result = emit(input_, outputs_in_all(layer_->setup, input_.end(), emitted_), placement);
  reset();
  return result;
}

}  // namespace planish
