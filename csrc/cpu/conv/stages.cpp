#include "cpu/conv/stages.h"

#include "common/activations.h"
#include "common/padding.h"
#include "core/arithmetic.h"

namespace planish::cpu::conv {
namespace {

Grid grid_at(const Signal& signal, const Place& place, int64_t frame) {
  const int64_t offset = place.item * signal.batch_stride + place.channel * signal.channel_stride +
                         frame * signal.frame_stride;
  const DType dtype = signal.array->dtype();
  return {signal.array->data() + offset * (bits_of(dtype) / 8), dtype,
          place.is_across_items ? signal.batch_stride : signal.channel_stride,
          signal.frame_stride * place.step};
}

// Of `count` frames at `place`, those in [first, second) lie inside the signal.
std::pair<int64_t, int64_t> frames_inside(const Signal& signal, const Place& place, int64_t count) {
  const auto first_to_reach = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(position - place.start, 0);
    return std::min(place.step == 1 ? distance : ceil_div(distance, place.step), count);
  };
  return {first_to_reach(0), first_to_reach(signal.frames)};
}

template <class T>
void fill(const Block<T>& block, T value) {
  const auto [rows, columns, pitch] = block.runs();
  for (int64_t row = 0; row < rows; ++row) std::fill_n(block.data + row * pitch, columns, value);
}

}  // namespace

Lookahead::Run frames_in_memory(const Signal& signal, int64_t item, int64_t first, int64_t count) {
  if (signal.channel_stride != 1 || signal.frame_stride != signal.channels) return {};
  const auto address = [&](int64_t frame) {
    const Grid grid = grid_at(signal, {item}, std::clamp<int64_t>(frame, 0, signal.frames));
    return static_cast<const char*>(grid.data);
  };
  return {address(first), address(first + count)};
}

template <class T>
void Stages<T>::fetch(const Signal& signal, const Place& place, const Block<T>& block,
                      T zero) const {
  const auto pad = [&](int64_t begin, int64_t end) {
    if (begin == end) return;
    fill(block.frames_between(begin, end), zero);
    const auto mode = static_cast<uint32_t>(job_.filter.padding_mode);
    for (int64_t index = begin; mode != kPadZeros && index < end; ++index) {
      const int64_t frame = padded_frame(place.start + index * place.step, signal.frames, mode);
      if (frame < 0) continue;
      kernels_.load(grid_at(signal, place, frame), block.frames_between(index, index + 1), false);
    }
  };
  const auto [begin, end] = frames_inside(signal, place, block.frames);
  pad(0, begin);
  if (begin < end) {
    kernels_.load(grid_at(signal, place, place.start + begin * place.step),
                  block.frames_between(begin, end), false);
  }
  pad(end, block.frames);
}

template <class T>
void Stages<T>::apply(const planish::conv::Pointwise& step, const Place& place,
                      const Block<T>& block) const {
  if (!step.operand) return activate(*step.activation, place, block);
  const Signal& operand = *step.operand;
  const bool is_by_channel = operand.frame_stride == 0;
  const bool is_plain_sum = step.combine == Combine::add && step.activation->code == kNoActivation;
  if (is_plain_sum && !is_by_channel &&
      frames_inside(operand, place, block.frames) == std::pair(int64_t{0}, block.frames)) {
    return kernels_.load(grid_at(operand, place, place.start), block, true);
  }

  const int64_t frames = is_by_channel ? 1 : block.frames;
  // A frame stride of 1 would make it a block with its frames fastest.
  const Buffer<T> room(std::max<int64_t>(block.channels, 2) * frames);
  const Block<T> values =
      block.has_channels_fastest()
          ? Block<T>{room.data(), block.channels, frames, 1, std::max<int64_t>(block.channels, 2)}
          : Block<T>{room.data(), block.channels, frames, frames, 1};
  if (is_by_channel) {
    kernels_.load(grid_at(operand, place, 0), values, false);
  } else {
    fetch(operand, place, values);
  }
  activate(*step.activation, place, values);
  kernels_.combine(step.combine, block, values);
}

template <class T>
void Stages<T>::activate(const planish::conv::FusedActivation& activation, const Place& place,
                         const Block<T>& block, const T* source) const {
  if (activation.code == kNoActivation) return;
  if (source == nullptr) source = block.data;
  if (!activation.channel_alphas) {
    const auto alpha = static_cast<T>(activation.alpha);
    const auto gain = static_cast<T>(activation.gain);
    return kernels_.activate({activation.code, &alpha, &gain, false, source}, block);
  }
  kernels_.activate(
      {activation.code, activation.channel_alphas->data<T>() + place.channel,
       activation.channel_gains->data<T>() + place.channel, !place.is_across_items, source},
      block);
}

template <class T>
void Stages<T>::load(const Place& place, const Block<T>& block) const {
  // Where x is laid out as the block is, a lone activation can do the copying.
  const planish::conv::FusedActivation* lone = job_.before.empty() ? &job_.filter.pre : nullptr;
  if (job_.before.size() == 1 && !job_.before[0].operand && job_.filter.pre.code == kNoActivation) {
    lone = job_.before[0].activation;
  }
  const Grid grid = grid_at(job_.x, place, place.start);
  const bool is_alike = grid.dtype == kDTypeOf<T> && grid.channel_stride == block.channel_stride &&
                        grid.frame_stride == block.frame_stride;
  if (is_alike && lone != nullptr && lone->code != kNoActivation &&
      frames_inside(job_.x, place, block.frames) == std::pair(int64_t{0}, block.frames)) {
    return activate(*lone, place, block, static_cast<const T*>(grid.data));
  }

  const T zero = root_of_activation(job_.filter.pre.code);
  fetch(job_.x, place, block, zero);
  for (const planish::conv::Pointwise& step : job_.before) apply(step, place, block);
  if (!job_.before.empty() && job_.filter.padding_mode == PaddingMode::zeros) {
    const auto [begin, end] = frames_inside(job_.x, place, block.frames);
    fill(block.frames_between(0, begin), zero);
    fill(block.frames_between(end, block.frames), zero);
  }
  activate(job_.filter.pre, place, block);
}

template <class T>
void Stages<T>::store(const Place& place, const Block<T>& block) const {
  const auto [begin, end] = frames_inside(job_.y, place, block.frames);
  if (begin == end) return;
  const Block<T> kept = block.frames_between(begin, end);
  const int64_t frame = place.start + begin * place.step;
  activate(job_.filter.post, place, kept);
  if (job_.residual) kernels_.load(grid_at(*job_.residual, place, frame), kept, true);
  for (const planish::conv::Pointwise& step : job_.after) {
    apply(step, {place.item, place.channel, frame, place.step, place.is_across_items}, kept);
  }
  const Grid result = grid_at(job_.y, place, frame);
  if (result.data != kept.data) kernels_.store(kept, result);
}

template <class T>
void Stages<T>::store_phases(Place place, const Pass& pass, const Block<T>& block) const {
  if (pass.phases == pass.output_step) return store(place, block);
  place.step = pass.output_step;
  for (int64_t phase = 0; phase < pass.phases; ++phase, ++place.start) {
    store(place, {block.data + phase * block.frame_stride, block.channels,
                  block.frames / pass.phases, 1, block.frame_stride * pass.phases});
  }
}

template <class T>
std::optional<Block<T>> Stages<T>::input_in_place(const Place& place, int64_t channels,
                                                  int64_t frames, bool channels_fastest) const {
  const Grid grid = grid_at(job_.x, place, place.start);
  const bool is_inside =
      place.start >= 0 && place.start + (frames - 1) * place.step < job_.x.frames;
  const bool is_as_loaded =
      grid.dtype == kDTypeOf<T> && job_.filter.pre.code == kNoActivation && job_.before.empty();
  const bool has_order = (channels_fastest ? grid.channel_stride : grid.frame_stride) == 1;
  if (!is_inside || !is_as_loaded || !has_order) return std::nullopt;
  return Block<T>{static_cast<T*>(grid.data), channels, frames, grid.channel_stride,
                  grid.frame_stride};
}

template <class T>
std::optional<Block<T>> Stages<T>::result_in_place(const Place& place, int64_t channels,
                                                   int64_t frames, bool channels_fastest) const {
  const Signal& y = job_.y;
  const Grid grid = grid_at(y, place, place.start);
  // The residual may be y itself, and then must be read first.
  const bool holds_residual = job_.residual && job_.residual->array->data() == y.array->data();
  const bool is_inside = place.start >= 0 && place.start + (frames - 1) * place.step < y.frames;
  const bool has_order = (channels_fastest ? grid.channel_stride : grid.frame_stride) == 1;
  if (grid.dtype != kDTypeOf<T> || holds_residual || !is_inside || !has_order) return std::nullopt;
  return Block<T>{static_cast<T*>(grid.data), channels, frames, grid.channel_stride,
                  grid.frame_stride};
}

template <class T>
const T* Stages<T>::residual_in_place(const Place& place, const Block<T>& sums) const {
  if (!job_.residual || job_.filter.post.code != kNoActivation) return nullptr;
  const Grid grid = grid_at(*job_.residual, place, place.start);
  const bool is_alike = grid.dtype == kDTypeOf<T> && grid.channel_stride == sums.channel_stride &&
                        grid.frame_stride == sums.frame_stride;
  const bool is_in_y = grid_at(job_.y, place, place.start).data == sums.data;
  return is_alike && is_in_y ? static_cast<const T*>(grid.data) : nullptr;
}

template class Stages<float>;
template class Stages<double>;

}  // namespace planish::cpu::conv
