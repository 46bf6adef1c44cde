// A long filter in a stream, by non-uniform partitions (Gardner, 1995).
//
// The taps from `delay` on meet only samples that are at least that old. So their share of the next
// `delay` outputs can be made ahead, by one convolution that is long enough to repay an FFT. Later
// taps are taken in ever longer partitions, and only the first few are summed for each chunk.
// The longest start their blocks at different times, so that no chunk pays for two of them.
#pragma once

#include <functional>
#include <vector>

#include "planish/array.h"

namespace planish::conv {

// No partition makes more outputs ahead than this.
inline constexpr int64_t kLongestBlock = 16'384;

struct Partition {
  static constexpr int64_t kAllLines = -1;

  int64_t delay;
  int64_t taps;
  int64_t block;  // at most the delay, or 1
  int64_t phase;  // blocks end at this, modulo their length
  int64_t line;   // the one that it serves, or kAllLines
  size_t queue;   // where its outputs wait, summed with those of others like it
};

// The first has no delay. With more than one of `lines`, each has its own longest partitions.
std::vector<Partition> partitions_of(int64_t taps, int64_t lines = 1);

// What the partitions have made of the next outputs. Its arrays never change, so a copy is as it
// was.
class Ahead {
 public:
  // Returns a new dense array with a partition's share of these outputs.
  using Convolve = std::function<Array(size_t partition, int64_t first, int64_t end)>;

  // After silence, the partitions owe nothing until their first blocks end.
  explicit Ahead(bool follows_silence) : is_made_(follows_silence) {}

  // The outputs from `begin`, where the last call ended, to `end`, along `axis`. If partitions
  // serve single lines, that is the last of three axes.
  Array sum(const std::vector<Partition>& partitions, int axis, int64_t begin, int64_t end,
            const Convolve& convolve);

 private:
  std::vector<std::optional<Array>> queues_;
  bool is_made_;  // whether each partition has made its outputs to the end of its block
};

}  // namespace planish::conv
