#include "ops/conv/partitions.h"

#include <utility>

#include "core/arithmetic.h"
#include "ops/convert.h"
#include "planish/math.h"

namespace planish::conv {
namespace {

// Where the first partitions end. Each is eight times as far as the one before, which balances the
// number of partitions against the length of their FFTs.
constexpr int64_t kEnds[] = {256, 2048, kLongestBlock};
// The rest are this long, so that a block's FFT has 2^16 points and takes about 0.2 ms.
constexpr int64_t kLongestPartition = 3 * kLongestBlock;

// The first end of a block from `time` on.
int64_t block_end(const Partition& part, int64_t time) {
  return time + (part.phase + part.block - time % part.block) % part.block;
}

// Adds as much of `values` as `target` is long, and returns the rest.
Array add_start(const Array& values, const Array& target, int axis) {
  const int64_t count = std::min(values.shape()[axis], target.shape()[axis]);
  const Array start = target.slice(axis, 0, count);
  if (count > 0) {
    math::add(start, values.slice(axis, 0, count), {.out = &start, .device = start.device()});
  }
  return values.slice(axis, count, std::nullopt);
}

}  // namespace

std::vector<Partition> partitions_of(int64_t taps, int64_t lines) {
  std::vector<Partition> partitions;
  int64_t delay = 0;
  for (const int64_t end : kEnds) {
    if (delay >= taps) return partitions;
    partitions.push_back({delay, std::min(end, taps) - delay, std::max<int64_t>(delay, 1), 0,
                          Partition::kAllLines, partitions.size()});
    delay = end;
  }
  const int64_t turns = ceil_div(std::max<int64_t>(taps - delay, 0), kLongestPartition) * lines;
  for (int64_t turn = 0; turn < turns; ++turn) {
    const int64_t first = delay + turn / lines * kLongestPartition;
    const int64_t line = turn % lines;
    partitions.push_back({first, std::min(kLongestPartition, taps - first), kLongestBlock,
                          (2 * turn + 1) * kLongestBlock / (2 * turns),
                          lines > 1 ? line : Partition::kAllLines, std::size(kEnds) + line});
  }
  return partitions;
}

Array Ahead::sum(const std::vector<Partition>& partitions, int axis, int64_t begin, int64_t end,
                 const Convolve& convolve) {
  Array sums = convolve(0, begin, end);
  const auto sums_for = [&](const Partition& part) {
    if (part.line == Partition::kAllLines) return sums;
    return sums.reshape({-1, 1, end - begin}).slice(0, part.line, part.line + 1);
  };

  // The first partitions are one for each queue.
  queues_.resize(partitions.back().queue + 1);
  for (size_t index = 1; index < queues_.size(); ++index) {
    std::optional<Array>& queue = queues_[index];
    if (queue) queue = add_start(*queue, sums_for(partitions[index]), axis);
  }

  for (size_t index = 1; index < partitions.size(); ++index) {
    const Partition& part = partitions[index];
    const int64_t made = is_made_ ? block_end(part, begin) : begin;
    if (made >= end) continue;
    Array later = add_start(convolve(index, made, block_end(part, end)),
                            sums_for(part).slice(axis, made - begin, std::nullopt), axis);
    std::optional<Array>& queue = queues_[part.queue];
    if (queue && queue->shape()[axis] > later.shape()[axis]) {
      later = std::exchange(*queue, later);
      later = dense_copy(later, later.dtype());
    }
    if (queue) add_start(*queue, later, axis);
    queue = later;
  }
  is_made_ = true;
  return sums;
}

}  // namespace planish::conv
