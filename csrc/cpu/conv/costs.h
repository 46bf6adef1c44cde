// Counts the steps that each method would take for one part of a convolution. A profile turns the
// counts into time. A count is empty if the method does not apply, or would need too much memory.
#pragma once

#include "cpu/conv/plan.h"

namespace planish::cpu::conv {

class StepCounter {
 public:
  StepCounter(const Problem& problem, const Part& part, const CpuProfile& profile);

  int64_t frames() const { return frames_; }

  std::optional<Steps> per_tap(Multiplier multiplier) const;
  std::optional<Steps> per_tap_by_amx() const;
  std::optional<Steps> tiles(const Tile& tile, Multiplier multiplier) const;
  std::optional<Steps> depthwise() const;
  std::optional<Steps> across_items() const;
  std::optional<Steps> sliding() const;
  std::optional<Steps> overlap_save(const Segments& segments) const;
  std::optional<Steps> dots() const;
  std::optional<Steps> overlap_add() const;  // for all parts together

 private:
  Steps products(double rows, double depth, int64_t planes, Multiplier multiplier) const;
  Steps weight_reads(double count, double own_bytes) const;
  Steps packing(double depth, int64_t products_each) const;
  Steps channels_last_moves(int64_t inputs, int64_t columns) const;
  Steps move(const Operand& operand, bool channels_fastest, int64_t channels) const;
  Steps strided_move(int64_t stride) const;

  double vectors(int64_t values) const;
  double weight_bytes(double depth) const;

  const Problem& problem_;
  const Shape& shape_;
  Part part_;
  const CpuProfile& profile_;
  Registers registers_;
  int64_t lanes_;
  int64_t frames_;
  double batch_;
  double groups_;
  double rows_;      // frames of all items
  int64_t columns_;  // phases and output channels of one group
};

}  // namespace planish::cpu::conv
