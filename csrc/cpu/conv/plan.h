// Chooses the method for each part of a convolution: the quickest, as a profile estimates it.
#pragma once

#include <utility>

#include "cpu/conv/matrix_unit.h"
#include "cpu/conv/problem.h"
#include "cpu/conv/stages.h"
#include "cpu/conv/tiles.h"
#include "cpu/profile.h"

namespace planish::cpu::conv {

enum class Method : uint8_t {
  per_tap,       // a matrix product for each tap, over channel-fast blocks
  tiles,         // the same over the planes of tiles
  depthwise,     // one filter for each channel, over channel-fast blocks
  across_items,  // a large batch of few frames, with the items fastest
  sliding,       // over frame-fast lines: few channels, long filters, or weights not worth packing
  overlap_save,  // long filters on few channels, by FFT
  dots,          // a dot product for each result of a few frames
  overlap_add,   // a few frames of a transposed convolution, all parts at once
};

// How many outputs share each transform of the input.
inline constexpr int64_t kOverlapSaveOutputs = 8;

// How many outputs are made at a time across the items of a batch.
inline constexpr int64_t kItemsOutputs = 8;

// The weights of one task of overlap-add lie in runs of about this many values.
inline constexpr int64_t kOverlapAddColumns = 768;

struct Plan {
  Method method;
  Multiplier multiplier;  // for per_tap and tiles
  Tile tile;              // for tiles
  Segments segments;      // for overlap_save
  double nanoseconds;     // on one core

  bool is_dense() const { return method == Method::per_tap || method == Method::tiles; }
  const Tile* tile_or_null() const { return method == Method::tiles ? &tile : nullptr; }
  std::string_view algorithm() const;  // as trace() reports it
  std::string name() const;            // as force_conv_plan() takes it
};

struct Plans {
  Problem problem;
  std::vector<Plan> parts;
  std::optional<Plan> whole;  // overlap_add, if it is to run in place of the parts

  // With the key and the cache's own records.
  size_t bytes() const { return 4 * sizeof(Problem) + (parts.size() + 1) * sizeof(Plan); }
};

// Does not depend on the thread count, so neither do the results.
Plans choose_plans(const Problem& problem, const CpuProfile& profile);

// The same, from a cache. A layer's plans are made for the largest size of the job's class, and so
// do not depend on which of its sizes came first.
std::shared_ptr<const Plans> plans_for(const Job& job, int64_t other_weight_bytes,
                                       const CpuProfile& profile);

// One pass, and all that is needed to cut it into blocks.
struct Work {
  const Job& job;
  const Pass& pass;
  const Plan& plan;
  const Problem& problem;
  const CpuProfile& profile;
};

// With fewer outputs than this, sliding would take longer to stage its input than to sum it.
inline constexpr int64_t kLeastStagedOutputs = 4;

// Sliding moves this many channels together, to use whole cache lines of a channels-last signal.
inline constexpr int64_t kLineChannels = 16;

// The most phases that a thin method interleaves in scratch.
inline constexpr int64_t kMostThinPhases = 64;

// Whether sliding makes a channel's phases together, in place of several channels.
inline bool slides_by_phases(const Shape& shape, const Part& part, bool y_has_channels_fastest) {
  return part.phases > 1 && part.phases <= kMostThinPhases && shape.outputs < kLeastStagedOutputs &&
         !y_has_channels_fastest;
}

// Each cuts the pass into blocks that stay in cache, and shares those among threads.
template <class T>
void run_panels(const Work& work);
template <class T>
void run_depthwise(const Work& work);
template <class T>
void run_across_items(const Work& work);
template <class T>
void run_sliding(const Work& work);
template <class T>
void run_overlap_save(const Job& job, const Pass& pass, const Plan& plan);
template <class T>
void run_dots(const Job& job, const Pass& pass, const Plan& plan);
template <class T>
void run_overlap_add(const Job& job, const Plan& plan);

// Frames [begin, end) of a pass, for some output channels of one item.
struct Region {
  int64_t item;
  int64_t channel;
  int64_t channels;
  int64_t begin;
  int64_t end;
};

// Makes a region within one group by the direct sum, on this thread.
template <class T>
void slide_region(const Job& job, const Pass& pass, const Region& region);

// Removes and returns the fastest axis of a task's index.
inline int64_t take_axis(int64_t& index, int64_t length) {
  return length == 1 ? 0 : std::exchange(index, index / length) % length;
}

// How many tasks the threads need to stay evenly busy.
int64_t tasks_wanted(const Plan& plan);

// The length of the pieces when `count` is cut evenly into as few as hold about `most` each.
int64_t even_cut(int64_t count, int64_t most, int64_t multiple = 1);

// Shares a group's outputs among tasks, if `blocks` of other work are too few for the threads.
struct OutputShares {
  OutputShares(const Shape& shape, const Plan& plan, int64_t blocks, int64_t multiple,
               int64_t most = INT64_MAX);

  std::pair<int64_t, int64_t> outputs_of(int64_t share) const {
    return {share * length, std::min((share + 1) * length, outputs)};
  }

  int64_t outputs;
  int64_t length;
  int64_t count;
};

}  // namespace planish::cpu::conv
