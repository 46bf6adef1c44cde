// Lets the check of set_interrupt_check() stop long work and long waits.
//
// In Python the check takes the GIL and may throw. So hold no lock across these calls that a thread
// with the GIL might want, unless an Uninterruptible is alive.
#pragma once

#include <functional>

namespace planish {

// Runs the interrupt check if one is due. parallel_for does so between its ranges.
void check_interrupt();

// Polls `done` until it is true, and runs the interrupt check meanwhile.
void wait_until(const std::function<bool()>& done);

// While one lives, this thread skips the check.
class Uninterruptible {
 public:
  Uninterruptible();
  ~Uninterruptible();
  Uninterruptible(const Uninterruptible&) = delete;
  Uninterruptible& operator=(const Uninterruptible&) = delete;
};

}  // namespace planish
