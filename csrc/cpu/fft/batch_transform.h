#pragma once

#include "cpu/fft/lane_transform.h"
#include "cpu/fft/untangling.h"

namespace planish::cpu::fft {

// How lines get into slots, or out of them.
enum class Way : uint8_t {
  staged,  // a block at a time
  joined,  // all blocks at once: each lane takes consecutive lines as if they were one
  direct,  // lines side by side, which the first or last step takes as they are
};

// The transforms of many lines, one in each lane. A block is a vector's width of lines, and short
// ones are done several blocks at a time.
template <class T>
class BatchTransform {
 public:
  BatchTransform(const LanePlan& plan, bool inverse, const std::optional<Untangling<T>>& untangling,
                 bool is_strided);

  int lanes() const { return lanes_.lanes(); }
  size_t bytes() const;

  void run(const Lines<T>& input, const Lines<T>& output, int64_t count) const;

 private:
  // The input or the output of a run.
  struct Side {
    Lines<T> lines;
    const std::vector<int32_t>& slots;
    int points;
    Way way = Way::staged;
    bool is_prefetched = false;  // see Slots
  };

  using Stage = void (*)(const Signal<T>&, int64_t line_step, const Slots<T>&);

  void run_blocks(const Side& input, const Side& output, int blocks, int lanes, T* work) const;
  void stage(Stage kernel, const Side& side, int blocks, int lanes, T* work) const;
  void untangle(const Side& side, int blocks, int lanes, T* work) const;
  Lookahead<T> lookahead(const Side& side, int blocks) const;
  Slots<T> block_of(const Side& side, int block, int lanes, T* work) const;

  const StagingKernels<T>* staging_;
  LaneTransform<T> lanes_;
  std::optional<Untangling<T>> untangling_;
  int blocks_;

  // The slot of each point of each block.
  int input_points_;
  int output_points_;
  std::vector<int32_t> input_slots_;
  std::vector<int32_t> output_slots_;
};

}  // namespace planish::cpu::fft
