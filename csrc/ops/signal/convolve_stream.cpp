// ConvolveStream, by non-uniform partitions (Gardner, 1995).
//
// The taps from `delay` on meet only samples that are at least that old. So their share of the next
// `delay` outputs can be made ahead, by one convolution that is long enough to repay an FFT. Later
// taps are taken in ever longer partitions, each a prepared layer, and only the first few are
// summed for each chunk. Partitions of one length start their blocks at different times, so that no
// chunk pays for them all.
#include <vector>

#include "ops/signal/audio.h"
#include "ops/signal/bank.h"
#include "ops/signal/lines.h"
#include "planish/math.h"
#include "planish/signal.h"

namespace planish::signal {
namespace {

constexpr std::string_view kName = "ConvolveStream";

// Where the first partitions end. Each is eight times as far as the one before, which balances the
// number of partitions against the length of their FFTs.
constexpr int64_t kEnds[] = {256, 2048, 16'384};
// The rest are this long, so that a block's FFT has 2^16 points and takes well under a millisecond.
constexpr int64_t kLongestBlock = 16'384;
constexpr int64_t kLongestPartition = 3 * kLongestBlock;

// Older samples are kept in pages, since to move one long history would stall a chunk.
constexpr int64_t kPage = kLongestBlock;

struct Partition {
  Conv1d layer;
  int64_t delay;
  int64_t taps;
  int64_t block;  // at most the delay, or 1
  int64_t phase;  // blocks end at this, modulo their length
};

}  // namespace

// Signals are (batch, filters, samples): one filter for all lines, or one for each.
struct ConvolveStream::Plan {
  Plan(const Array& given, const Array& chunk, int axis)
      : dtype(real_result_of(float_holding(chunk.dtype()))) {
    const Array bank = aligned_taps(kName, given, chunk, axis);
    shape = filtered_shape(chunk, bank, axis);
    const Array rows = time_last(bank, axis);
    taps = rows.shape().back();
    const Array weight =
        dense_copy(rows.size() == taps ? rows : rows.broadcast_to(lines_of(axis, taps)), dtype)
            .reshape({-1, 1, taps});
    filters = weight.shape()[0];

    const int64_t long_ones = std::max<int64_t>((taps - kLongestBlock) / kLongestPartition, 0) + 1;
    for (int64_t delay = 0, index = 0; delay < taps; ++index) {
      const int64_t far = index - std::ssize(kEnds);
      const int64_t end = std::min(far < 0 ? kEnds[index] : delay + kLongestPartition, taps);
      const int64_t block = std::clamp<int64_t>(delay, 1, kLongestBlock);
      const Array part = weight.slice(2, delay, end).slice(2, std::nullopt, std::nullopt, -1);
      partitions.push_back({Conv1d(part, nullptr, {.groups = filters}), delay, end - delay, block,
                            far < 0 ? 0 : (2 * far + 1) * block / (2 * long_ones)});
      delay = end;
    }
  }

  // The result's shape, with time last.
  Dims lines_of(int axis, int64_t samples) const {
    Dims lines = shape;
    lines.erase(axis);
    lines.push_back(samples);
    return lines;
  }

  DType dtype;
  Dims shape;
  int64_t taps;
  int64_t filters;
  std::vector<Partition> partitions;
};

ConvolveStream::ConvolveStream(const Array& taps, int64_t axis)
    : taps_(read_only_host_copy(taps)), axis_(axis) {
  check_real(kName, "taps", taps);
  if (taps.rank() == 0 || taps.size() == 0) {
    fail<ValueError>(kName, "taps must have an axis and a value, but has the shape ", taps.shape());
  }
}

// Times count from the start of the silence that the history begins with, and may be negative.
Array ConvolveStream::samples(int64_t first, int64_t end) const {
  const Array held = input_.frames(kName);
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
  for (const auto& [start, page] : *pages_) copy_from(page, start);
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
                     dense_copy(samples(page * kPage, (page + 1) * kPage), plan_->dtype));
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
  if (ahead_.empty()) {
    append(zeros_like(lines, 2, std::min(plan.taps, kPage) - 1));
    pages_ = std::make_shared<std::map<int64_t, Array>>();
    ahead_.resize(plan.partitions.size());
  }
  const int64_t begin = input_.end();
  const int64_t end = begin + lines.shape()[2];
  append(lines);
  const auto outputs_of = [&](const Partition& part, int64_t first, int64_t last) {
    return part.layer(samples(first - part.delay - (part.taps - 1), last - part.delay), nullptr,
                      there);
  };

  Array sums = outputs_of(plan.partitions[0], begin, end);
  for (size_t index = 1; index < ahead_.size(); ++index) {
    const Partition& part = plan.partitions[index];
    std::optional<Array>& ahead = ahead_[index];
    for (int64_t done = begin; done < end;) {
      if (!ahead || ahead->size() == 0) {
        const int64_t spare = (part.phase + part.block - end % part.block) % part.block;
        // The first block is made whole too, so that the layer prepares for the later ones.
        const int64_t first = std::min(done, end + spare - part.block);
        ahead = outputs_of(part, first, end + spare).slice(2, done - first, std::nullopt);
      }
      const int64_t count = std::min(ahead->shape()[2], end - done);
      const Array target = sums.slice(2, done - begin, done - begin + count);
      math::add(target, ahead->slice(2, 0, count), {.out = &target, .device = device});
      ahead = ahead->slice(2, count, std::nullopt);
      done += count;
    }
  }
  forget(begin, end);
  return sums;
}

Array ConvolveStream::operator()(const Array& chunk, const Placement& placement) {
  if (is_placeholder(&chunk)) fail<TypeError>(kName, "a stream cannot be traced: call convolve");
  check_real(kName, "chunk", chunk);
  const int axis = normalize_axis(kName, axis_, chunk.rank());
  const int64_t count = chunk.shape()[axis];
  ConvolveStream next = *this;
  next.form_ = form_.followed_by(kName, chunk, axis);
  if (!form_.has_begun()) next.plan_ = std::make_shared<Plan>(taps_, chunk, axis);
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
  const Array& none = form_.empty_chunk(kName);
  const int axis = normalize_axis(kName, axis_, none.rank());
  Array tail = (*this)(zeros_like(none, axis, form_.has_begun() ? plan_->taps - 1 : 0), placement);
  reset();
  return tail;
}

}  // namespace planish::signal
