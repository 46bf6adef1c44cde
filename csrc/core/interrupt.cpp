#include "core/interrupt.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "planish/runtime.h"

namespace planish {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Clock::duration kCheckPeriod = std::chrono::milliseconds(100);

// A sleep overruns by 50 us or more, which only a wait of this length can afford. Later ones are a
// small part of the time waited so far, which bounds how late the wait ends.
constexpr Clock::duration kSpinTime = std::chrono::milliseconds(3);
constexpr int kSleepsInTimeWaited = 128;

std::atomic<void (*)()> interrupt_check = nullptr;
thread_local int uninterruptibles = 0;

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  static thread_local Clock::time_point due;
  void (*check)() = interrupt_check;
  if (check == nullptr || uninterruptibles > 0) return;
  const Clock::time_point now = Clock::now();
  if (now < due) return;
  due = now + kCheckPeriod;
  check();
}

void wait_until(const std::function<bool()>& done) {
  const Clock::time_point start = Clock::now();
  while (!done()) {
    const Clock::duration waited = Clock::now() - start;
    check_interrupt();
    if (waited > kSpinTime)
      std::this_thread::sleep_for(std::min(waited / kSleepsInTimeWaited, kCheckPeriod));
  }
}

Uninterruptible::Uninterruptible() { ++uninterruptibles; }

Uninterruptible::~Uninterruptible() { --uninterruptibles; }

}  // namespace planish
