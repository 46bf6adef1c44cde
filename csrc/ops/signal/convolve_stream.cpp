// ConvolveStream. Each partition of the taps (ops/conv/partitions.h) is a prepared layer.
#include <vector>

#include "ops/conv/partitions.h"
#include "ops/operation.h"
#include "ops/signal/audio.h"
#include "ops/signal/bank.h"
#include "ops/signal/lines.h"
#include "planish/signal.h"

namespace planish::signal {
namespace {

constexpr std::string_view kName = "ConvolveStream";

using conv::Partition;

// Up to this many lines take their longest partitions in turn. More would add too much to each
// chunk.
constexpr int64_t kMostLinesInTurn = 16;

// Older samples are kept in pages, since to move one long history would stall a chunk.
constexpr int64_t kPage = conv::kLongestBlock;

// (filters, 1, taps), in the order of a layer's weights.
Array weight_of(const Array& bank, const Dims& batch, int axis) {
  const Array rows = time_last(bank, axis);
  const int64_t taps = rows.shape().back();
  Dims shape = batch;
  shape.push_back(taps);
  return (rows.size() == taps ? rows : rows.broadcast_to(shape))
      .reshape({-1, 1, taps})
      .slice(2, std::nullopt, std::nullopt, -1);
}

}  // namespace

// Signals are (batch, filters, samples): one filter for all lines, or one for each.
struct ConvolveStream::Plan {
  // `earlier` may be null. Its layers are kept if they fit.
  Plan(const Array& given, const Array& chunk, int axis, Device device, const Plan* earlier)
      : dtype(real_result_of(float_holding(chunk.dtype()))), device(device) {
    const Array bank = aligned_taps(kName, given, chunk, axis);
    taps = bank.shape()[axis];
    shape = filtered_shape(chunk, bank, axis);
    shape[axis] = 0;
    Dims batch = shape;
    batch.erase(axis);
    const int64_t lines = with_one_batch_axis(batch, 0)[0];
    if (lines == 0) return;
    const Array weight = weight_of(bank, batch, axis);
    filters = weight.shape()[0];
    partitions =
        conv::partitions_of(taps, device == Device::cpu && lines <= kMostLinesInTurn ? lines : 1);

    const bool fits = earlier != nullptr && earlier->dtype == dtype && earlier->device == device &&
                      earlier->filters == filters && earlier->taps == taps &&
                      (filters == 1 || earlier->shape == shape);
    if (fits) layers = earlier->layers;
    for (const Partition& part : partitions) {
      if (!layers.contains(key_of(part))) layers.emplace(key_of(part), prepared(weight, part));
    }
  }

  // The delay, and the filter if it is one of several.
  using Key = std::pair<int64_t, int64_t>;
  Key key_of(const Partition& part) const {
    return {part.delay, filters == 1 ? Partition::kAllLines : part.line};
  }

  // On `cpu` it runs once, so that no chunk pays for packing its weights.
  Conv1d prepared(const Array& weight, const Partition& part) const {
    Array own = weight.slice(2, taps - part.delay - part.taps, taps - part.delay);
    if (const int64_t line = key_of(part).second; line != Partition::kAllLines) {
      own = own.slice(0, line, line + 1);
    }
    own = dense_copy(own, dtype);
    Conv1d layer(own, nullptr, {.groups = own.shape()[0]});
    if (device == Device::cpu) {
      const Array silence = zeros_like(own.transpose({1, 0, 2}), 2, part.taps - 1 + part.block);
      layer(dense_copy(silence, dtype), nullptr, {.device = device});
    }
    return layer;
  }

  DType dtype;
  Device device;
  Dims shape;  // of a result with no samples
  int64_t taps;
  int64_t filters = 0;
  std::vector<Partition> partitions;
  std::map<Key, Conv1d> layers;
};

ConvolveStream::ConvolveStream(const Array& taps, int64_t axis)
    : taps_(read_only_host_copy(taps)), axis_(axis) {
  check_real(kName, "taps", taps);
  if (taps.rank() == 0 || taps.size() == 0) {
    fail<ValueError>(kName, "taps must have an axis and a value, but has the shape ", taps.shape());
  }
  const int rank = taps.rank();
  if (rank > 1 && (axis < -rank || axis >= rank)) return;
  const int time = rank == 1 ? 0 : normalize_axis(kName, axis, rank);
  plan_ = std::make_shared<Plan>(taps_, outline({taps.shape(), DType::float32}), time, Device::cpu,
                                 nullptr);
}

// Times count from the start of the silence that the history begins with, and may be negative.
Array ConvolveStream::samples(int64_t first, int64_t end, int64_t line) const {
  const auto wanted_of = [&](const Array& lines) {
    if (line == Partition::kAllLines) return lines;
    const int64_t item = line / plan_->filters;
    const int64_t filter = line % plan_->filters;
    return lines.slice(0, item, item + 1).slice(1, filter, filter + 1);
  };
  const Array held = wanted_of(input_.frames(kName));
  const int64_t origin = input_.first();
  if (first >= origin) return held.slice(2, first - origin, end - origin);
  Array joined =
      Array::empty({held.shape()[0], held.shape()[1], end - first}, held.dtype(), held.device());
  const auto copy_from = [&](const Array& part, int64_t start) {
    const int64_t from = std::max(first, start);
    const int64_t to = std::min(end, start + part.shape()[2]);
    if (from >= to) return;
    joined.slice(2, from - first, to - first).assign(part.slice(2, from - start, to - start));
  };
  if (first < 0) copy_from(zeros_like(held, 2, -first), first);
  for (const auto& [start, page] : *pages_) {
    if (start < end && start + kPage > first) copy_from(wanted_of(page), start);
  }
  copy_from(held, origin);
  return joined;
}

// After the chunk from `begin` to `end`.
void ConvolveStream::forget(int64_t begin, int64_t end) {
  const int64_t needed = end - (plan_->taps - 1);
  if (plan_->taps > kPage && end / kPage > begin / kPage) {
    auto pages = std::make_shared<std::map<int64_t, Array>>(pages_->upper_bound(needed - kPage),
                                                            pages_->end());
    for (int64_t page = std::max(begin, needed) / kPage; page < end / kPage; ++page) {
      pages->emplace(page * kPage,
                     dense_copy(samples(page * kPage, (page + 1) * kPage, Partition::kAllLines),
                                plan_->dtype));
    }
    pages_ = std::move(pages);
  }
  input_ = input_.from(std::max(needed, end - kPage));
}

// `lines` is (batch, filters, samples), and not empty.
Array ConvolveStream::advance(const Array& lines, Device device) {
  const Plan& plan = *plan_;
  const Placement there{.device = device};
  const auto append = [&](const Array& more) {
    input_ = input_.followed_by(kName, more, 2, plan.dtype, there);
  };
  if (!has_begun()) {
    append(zeros_like(lines, 2, std::min(plan.taps, kPage) - 1));
    pages_ = std::make_shared<std::map<int64_t, Array>>();
    ahead_ = std::make_shared<conv::Ahead>(true);
  }
  const int64_t begin = input_.end();
  const int64_t end = begin + lines.shape()[2];
  append(lines);
  const auto convolve = [&](size_t index, int64_t first, int64_t last) {
    const Partition& part = plan.partitions[index];
    return plan.layers.at(plan.key_of(part))(
        samples(first - part.delay - (part.taps - 1), last - part.delay, part.line), nullptr,
        there);
  };
  const auto ahead = std::make_shared<conv::Ahead>(*ahead_);
  Array sums = ahead->sum(plan.partitions, 2, begin, end, convolve);
  ahead_ = ahead;
  forget(begin, end);
  return sums;
}

// The first chunk with samples fixes the batch and the dtype.
void ConvolveStream::accept(const Array& chunk, int axis, Device device) {
  Dims shape = chunk.shape();
  shape[axis] = 0;
  if (!has_begun()) {
    empty_chunk_ = Array::empty(shape, chunk.dtype(), chunk.device());
    plan_ = std::make_shared<Plan>(taps_, chunk, axis, device, plan_.get());
  } else if (shape != empty_chunk_->shape()) {
    fail<ValueError>(kName, "chunk has the shape ", chunk.shape(),
                     ", whose batch is not that of the stream's earlier chunks");
  } else if (chunk.size() > 0 && chunk.dtype() != empty_chunk_->dtype()) {
    fail<TypeError>(kName, "chunk has dtype ", chunk.dtype(),
                    ", but the stream's earlier chunks had ", empty_chunk_->dtype());
  }
}

Array ConvolveStream::operator()(const Array& chunk, const Placement& placement) {
  if (is_placeholder(&chunk)) fail<TypeError>(kName, "a stream cannot be traced: call convolve");
  check_real(kName, "chunk", chunk);
  const int axis = normalize_axis(kName, axis_, chunk.rank());
  const int64_t count = chunk.shape()[axis];
  ConvolveStream next = *this;
  next.accept(chunk, axis, placement.device.value_or(chunk.device()));
  const Plan& plan = *next.plan_;

  Signature signature{{plan.shape, plan.dtype}, {.double_precision = plan.dtype == DType::float64}};
  signature.result.shape[axis] = count;
  const Stretch whole;
  Call call(kName, chunk.device(), signature, whole, placement);
  const Array input = call.input(chunk, Strides::any, plan.dtype);
  const Array result = time_last(call.output(), axis);
  if (result.size() > 0) {
    const Array lines = time_last(input, axis).broadcast_to(result.shape());
    const Array sums = next.advance(lines.reshape({-1, plan.filters, count}), call.device());
    convert_into(sums.reshape(result.shape()), result);
  }
  Array finished = call.finish();
  *this = std::move(next);
  return finished;
}

Array ConvolveStream::flush(const Placement& placement) {
  if (!empty_chunk_) fail<ValueError>(kName, "the stream has had no chunk to flush");
  const Array none = *empty_chunk_;
  const int axis = normalize_axis(kName, axis_, none.rank());
  Array tail = (*this)(zeros_like(none, axis, has_begun() ? plan_->taps - 1 : 0), placement);
  reset();
  return tail;
}

}  // namespace planish::signal
