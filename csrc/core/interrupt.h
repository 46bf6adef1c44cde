// Lets the check of set_interrupt_check() stop long work and long waits.
//
// In Python the check takes the GIL and may throw. So hold no lock across these calls that a thread
// with the GIL might want, unless an Uninterruptible is alive.
#pragma once

#include <atomic>
#include <functional>

namespace planish {

// Runs the interrupt check if one is due, and throws on any thread of a loop that another of its
// threads has failed in. parallel_for calls it between ranges; an item that may take a tenth of a
// second must call it too. It costs about 25 ns.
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

// While one lives, this thread shares a job with others, and check_interrupt() throws once
// `cancelled` is set. A worker skips the interrupt check itself, which is its caller's to run.
class SharedJobScope {
 public:
  SharedJobScope(const std::atomic<bool>& cancelled, bool is_worker);
  ~SharedJobScope();
  SharedJobScope(const SharedJobScope&) = delete;
  SharedJobScope& operator=(const SharedJobScope&) = delete;

  static bool is_active();
};

}  // namespace planish
