// What each method would cost for one pass, in nanoseconds on one core. A method that would need
// too much memory, or does not apply, costs infinity.
#pragma once

#include "cpu/conv/plan.h"

namespace planish::cpu::conv {

class Costs {
 public:
  Costs(const Job& job, const Pass& pass, const Registers& registers);

  double per_tap() const;
  double tiles(const Tile& tile) const;
  double depthwise() const;
  double across_items() const;
  double sliding() const;
  double overlap_save(const Segments& segments) const;
  double dots() const;
  double overlap_add() const;  // for the whole job, whichever the pass

 private:
  // These are in cycles.
  double products(double rows, double depth, int64_t planes) const;
  double packing(double depth, double cycles_each) const;
  double move_cycles(const Signal& signal, bool channels_fastest, int64_t channels) const;
  double strided_cycles(int64_t step) const;
  double channel_fast_moves(int64_t inputs, int64_t columns) const;

  double vectors(int64_t values) const;
  double weight_bytes(double depth) const;

  const Job& job_;
  const Pass& pass_;
  const Shape& shape_;
  const Registers& registers_;
  int64_t lanes_;
  double batch_;
  double rows_;
  int64_t columns_;
  double vector_bytes_;
  double cycle_;  // in nanoseconds
  // In cycles.
  double single_value_;
  double row_;
  double call_;
};

}  // namespace planish::cpu::conv
