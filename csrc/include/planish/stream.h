#pragma once

#include "planish/history.h"

namespace planish {

class Operation;
struct Carry;

// Runs an operation over a signal that arrives in chunks of any length. The results, joined, are
// those of one call. A call that throws leaves the stream as it was. For one thread at a time; a
// copy goes on from the same point.
class PLANISH_API Stream {
 public:
  // Returns every frame of the result that the chunks so far determine.
  Array operator()(const Array& chunk, const Placement& placement = {});

  // Ends the signal, and returns the remaining frames: none, if it is too short for one.
  Array flush(const Placement& placement = {}) { return finish(std::nullopt, placement); }

  // Forgets the signal so far.
  void reset() {
    input_ = {};
    made_ = 0;
    carried_ = nullptr;
  }

 protected:
  explicit Stream(std::shared_ptr<const Operation> operation) : operation_(std::move(operation)) {}

  // flush(), with `length` frames in all if that is given.
  Array finish(std::optional<int64_t> length, const Placement& placement);

 private:
  Array make(const History& input, int64_t until, Carry& carry, const Placement& placement) const;

  std::shared_ptr<const Operation> operation_;
  History input_;
  int64_t made_ = 0;
  std::shared_ptr<const void> carried_;
};

}  // namespace planish
