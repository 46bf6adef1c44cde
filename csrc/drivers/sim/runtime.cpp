// The calls that a shader makes into the scheduler. They all run on the fiber of its thread.
#include <cstdarg>
#include <cstdio>
#include <utility>

#include "drivers/sim/scheduler.h"

namespace planish::sim {
namespace {

constexpr size_t kLongestPrint = 4096;

bool is_within(const void* address, const void* first, size_t bytes) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(first) < bytes;
}

}  // namespace

// An exception cannot unwind through a shader. It ends the group, and run_group throws it.
template <class Work>
auto Scheduler::guarded(const Work& work) {
  try {
    return work();
  } catch (...) {
    current_->failure_ = std::current_exception();
  }
  switch_context(current_->running_->context, current_->home_);
  __builtin_unreachable();
}

const shader_abi::Exchange* Scheduler::gather(const void* value, size_t bytes, int fences,
                                              int line) {
  running_->offer = value;
  running_->offer_bytes = bytes;
  suspend(State::at_lane_call, fences, line);
  return &exchange_;
}

void Scheduler::yield() {
  has_yielded_ = true;
  suspend(State::yielded, 0, 0);
}

// A loop with atomics in it may be waiting for another thread.
void Scheduler::poll() {
  if (std::exchange(used_atomic_, false)) yield();
  is_polling_ = true;
  switch_context(running_->context, home_);
}

void Scheduler::check_atomic(const unsigned* address, bool reads, bool writes) {
  used_atomic_ = true;
  if (checker_ == nullptr) return;
  guarded([&] { checker_->check(address, sizeof *address, sizeof *address, reads, writes, true); });
}

bool Scheduler::is_in_module(const void* address) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  if (launch_.module.base <= at && at <= module_end_) return true;
  if (!launch_.module.holds(address)) return false;
  module_end_ = at;
  return true;
}

// Besides its buffers, a shader touches its stack, its constants, and what we hand it.
void Scheduler::check_access(const void* address, size_t bytes, unsigned alignment, bool writes) {
  if (!checker_->covers(address)) {
    if (is_within(address, running_->stack - kStackBytes, kStackBytes)) {
      if (running_->trail.guarded == nullptr) return;
      return guarded([&] { checker_->check_guarded(address, bytes, writes); });
    }
    if (is_within(address, &exchange_, sizeof exchange_) || is_in_module(address)) return;
  }
  if (checker_->must_yield_before(address)) yield();
  guarded([&] { checker_->check(address, bytes, alignment, !writes, writes, false); });
}

// Lines from several workers would be in no order.
void Scheduler::print(const char* format, ...) {
  std::array<char, kLongestPrint> text{};
  va_list values;
  va_start(values, format);
  std::vsnprintf(text.data(), text.size(), format, values);
  va_end(values);
  guarded([&] {
    if (current_->checker_ != nullptr) current_->checker_->require_one_worker();
    if (Observer* observer = current_->launch_.observer) observer->print(text.data());
  });
}

const shader_abi::Runtime Scheduler::kRuntime = {
    .group_barrier = [](int fences,
                        int line) { current_->suspend(State::at_barrier, fences, line); },
    .lane_barrier = [](int fences, int line) { current_->gather(&line, 0, fences, line); },
    .gather = [](const void* value, size_t bytes,
                 int line) { return current_->gather(value, bytes, 0, line); },
    .lane = [] { return static_cast<unsigned>(current_->running_ - current_->simdgroup_.data()); },
    .threadgroup_variable =
        [](const void* identity, size_t bytes, size_t element_bytes, const char* name) {
          return guarded(
              [&] { return current_->threadgroup_variable(identity, bytes, element_bytes, name); });
        },
    .atomic_load =
        [](const unsigned* address) {
          current_->check_atomic(address, true, false);
          return __atomic_load_n(address, __ATOMIC_RELAXED);
        },
    .compare_and_swap =
        [](unsigned* address, unsigned expected, unsigned desired, bool reads) {
          current_->check_atomic(address, reads, true);
          return __sync_val_compare_and_swap(address, expected, desired);
        },
    .print = print,
    .move_position = [](shader_abi::Move move,
                        long amount) { current_->running_->position.move(move, amount); },
    .poll = [] { current_->poll(); },
    .access = [](const void* address, size_t bytes, unsigned alignment,
                 bool writes) { current_->check_access(address, bytes, alignment, writes); },
    .divided_by_zero =
        [] {
          Checker& checker = *current_->checker_;
          guarded([&] { checker.report({Fault::Kind::division, checker.deed()}); });
        },
    .trail = [] { return &current_->running_->trail; },
    .leaves_array =
        [](const shader_abi::Array* array, long offset, bool writes) {
          Checker& checker = *current_->checker_;
          if (checker.covers(array->start)) return false;
          guarded([&] { checker.report_stray_index(*array, offset, writes); });
          return true;
        },
    .table =
        [](const shader_abi::Array* table) {
          if (!current_->is_in_module(table->start)) return table->start;
          return guarded([&] { return current_->checker_->copy_of(*table); });
        },
};

}  // namespace planish::sim
