#include "core/interrupt.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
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

struct ThreadState {
  int uninterruptibles = 0;
  const std::atomic<bool>* job_cancelled = nullptr;
  bool is_worker = false;
  Clock::time_point check_due;
};
constinit thread_local ThreadState state;

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  if (state.uninterruptibles > 0) return;
  // The job keeps only its first exception, so no caller sees this one.
  if (state.job_cancelled != nullptr && *state.job_cancelled) throw std::runtime_error("cancelled");
  void (*check)() = interrupt_check;
  if (check == nullptr || state.is_worker) return;
  const Clock::time_point now = Clock::now();
  if (now < state.check_due) return;
  state.check_due = now + kCheckPeriod;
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

Uninterruptible::Uninterruptible() { ++state.uninterruptibles; }

Uninterruptible::~Uninterruptible() { --state.uninterruptibles; }

SharedJobScope::SharedJobScope(const std::atomic<bool>& cancelled, bool is_worker) {
  state.job_cancelled = &cancelled;
  state.is_worker = is_worker;
}

SharedJobScope::~SharedJobScope() {
  state.job_cancelled = nullptr;
  state.is_worker = false;
}

bool SharedJobScope::is_active() { return state.job_cancelled != nullptr; }

}  // namespace planish
