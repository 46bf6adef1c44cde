// How far a thread has come, in a form that says which lanes are at the same call, and which of
// two groups of them a GPU would run first.
//
// There is a counter for each function, branch, loop and turn that the thread is inside, which
// counts the ones of those that have ended directly inside it. A branch's counter starts higher for
// each later arm. So lanes that part at a branch have equal positions again once they have all left
// it, by any route, and until then those that lag have the lesser position:
//
//   for (...) {
//     if (a) simd_sum(x);     ends in  turn, 0, 0
//     else simd_sum(y);       ends in  turn, 0, 2^40
//     simd_sum(z);            ends in  turn, 1
//   }
#pragma once

#include <cstdint>
#include <vector>

#include "drivers/msl/sim_abi.h"

namespace planish::sim {

class Position {
 public:
  void reset() {
    counters_.resize(1);
    counters_[0] = 0;
  }

  void move(shader_abi::Move move, int64_t amount) {
    constexpr int kArmShift = 40;
    switch (move) {
      case shader_abi::Move::enter: counters_.push_back(0); break;
      case shader_abi::Move::take_arm: counters_.back() = amount << kArmShift; break;
      case shader_abi::Move::step: counters_.back() += amount; break;
      case shader_abi::Move::leave: counters_.pop_back(); ++counters_.back();
    }
  }

  bool operator==(const Position&) const = default;
  bool operator<(const Position& other) const { return counters_ < other.counters_; }

 private:
  std::vector<int64_t> counters_ = {0};
};

}  // namespace planish::sim
