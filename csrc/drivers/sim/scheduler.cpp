#include "drivers/sim/scheduler.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/float_mode.h"
#include "core/interrupt.h"
#include "core/memory.h"
#include "drivers/msl/launch.h"
#include "drivers/sim/fault_report.h"

namespace planish::sim {
namespace {

// Of waits at a barrier or a SIMD-group function, and of groups. Each takes about a microsecond.
constexpr unsigned kWaitsBetweenPolls = 64;

}  // namespace

// It takes the workspace, since an interrupt's handler may start another dispatch on this thread.
Scheduler::Scheduler(const Launch& launch, Checker* checker)
    : launch_(launch),
      checker_(checker),
      workspace_(idle_workspace_ ? std::move(idle_workspace_) : std::make_unique<Workspace>()),
      arguments_(launch.arguments),
      module_end_(launch.module.base) {
  if (launch.module.mode != Mode::host) flush_.emplace();
  if (launch.module.is_instrumented()) Traps::prepare_thread();
  const std::vector<msl::Parameter>& parameters = launch.module.entry.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind != msl::Parameter::Kind::threadgroup) continue;
    arguments_[i] = threadgroup_variable(&parameters[i], launch.threadgroup_bytes,
                                         launch.module.element_bytes[i], parameters[i].name);
  }
}

Scheduler::~Scheduler() { idle_workspace_ = std::move(workspace_); }

std::byte* Scheduler::stack_top(size_t index) {
  auto& blocks = workspace_->stacks;
  if (index == blocks.size() * gpu::kSimdWidth)
    blocks.push_back(std::make_unique<Pages>(gpu::kSimdWidth * kStackBytes));
  std::byte* block = blocks[index / gpu::kSimdWidth]->data();
  // Staggered, or all the tops would compete for the same few cache sets.
  return block + (index % gpu::kSimdWidth + 1) * kStackBytes - index % 64 * 64;
}

void* Scheduler::threadgroup_variable(const void* identity, size_t bytes, size_t element_bytes,
                                      std::string_view name) {
  size_t total = bytes;
  for (const Variable& variable : variables_) {
    if (variable.identity == identity) return variable.memory;
    total += variable.bytes;
  }
  msl::check_threadgroup_bytes(launch_.module.entry, total);
  std::shared_ptr<void> owner = checker_ != nullptr ? nullptr : allocate_host(bytes);
  void* memory =
      checker_ != nullptr ? checker_->add_variable(name, bytes, element_bytes) : owner.get();
  variables_.push_back({identity, std::move(owner), memory, bytes});
  return std::memset(memory, kPoison, bytes);
}

void Scheduler::run_group(int64_t index) {
  group_ = index;
  place_threads(index);
  if (checker_ != nullptr) checker_->start_group(index);
  for (const Variable& variable : variables_) std::memset(variable.memory, kPoison, variable.bytes);
  try {
    run_threads();
  } catch (...) {
    // The threads that were under way are abandoned, and their stacks are free.
    current_ = nullptr;
    Traps::land_at(nullptr);
    idle_stacks_.clear();
    stacks_taken_ = 0;
    throw;
  }
}

// A crash jumps back here, over frames that have nothing to destroy.
void Scheduler::run_threads() {
  if (sigsetjmp(landing_, 0) != 0) {
    Traps::land_at(nullptr);
    report({.kind = Fault::Kind::crash, .deed = deed_of(*running_), .is_fatal = true});
  }
  current_ = this;
  Traps::land_at(&landing_);
  do {
    run_to_barrier();
  } while (release_barrier());
  current_ = nullptr;
  Traps::land_at(nullptr);
  if (checker_ != nullptr) checker_->settle();
}

void Scheduler::place_threads(int64_t group_index) {
  thread_ = first_thread_of(group_index, launch_.geometry);
  thread_.arguments = arguments_.data();
  Fiber* fiber = workspace_->fibers.data();
  for (unsigned z = 0; z < thread_.size[2]; ++z) {
    for (unsigned y = 0; y < thread_.size[1]; ++y) {
      for (unsigned x = 0; x < thread_.size[0]; ++x, ++fiber) {
        fiber->stack = nullptr;
        fiber->state = State::ready;
        fiber->local = {x, y, z};
      }
    }
  }
  fibers_ = {workspace_->fibers.data(), fiber};
}

// The interrupt check may run any code at all, so it gets this thread as the caller left it.
void Scheduler::attend_to_interrupts() {
  current_ = nullptr;
  Traps::land_at(nullptr);
  {
    const DefaultFloatMode float_mode;
    check_interrupt();
  }
  if (checker_ != nullptr) checker_->check_progress();
  current_ = this;
  Traps::land_at(&landing_);
}

Deed Scheduler::deed_of(const Fiber& fiber) const {
  const auto thread = static_cast<unsigned>(&fiber - fibers_.data());
  Deed deed = checker_ != nullptr ? checker_->deed_of(thread, fiber.trail, fiber.stack)
                                  : Deed{group_, thread};
  if (fiber.state == State::at_barrier) deed.line = fiber.line;
  return deed;
}

void Scheduler::report(Fault fault) {
  if (checker_ == nullptr) fail<KernelError>(launch_.module.entry.name, describe(fault, launch_));
  checker_->report(std::move(fault));
}

// A test wants each SIMD-group to run as far ahead of the others as it may. A user on `cpu` wants
// them to take turns, much as on a GPU, where a kernel with a narrow race usually gets by.
void Scheduler::run_to_barrier() {
  const bool take_turns = launch_.module.mode == Mode::host;
  has_yielded_ = false;
  for (size_t first = 0; first < fibers_.size(); first += gpu::kSimdWidth) {
    start_simdgroup(first);
    while (!take_turns && !has_yielded_ && resume_simdgroup(first)) {
    }
  }
  for (bool any_ran = take_turns || has_yielded_; any_ran;) {
    any_ran = false;
    for (size_t first = 0; first < fibers_.size(); first += gpu::kSimdWidth)
      any_ran |= resume_simdgroup(first);
  }
}

void Scheduler::select_simdgroup(size_t first) {
  simdgroup_ = fibers_.subspan(first, std::min<size_t>(gpu::kSimdWidth, fibers_.size() - first));
}

uint32_t Scheduler::lanes_in(State state) const {
  uint32_t lanes = 0;
  for (size_t lane = 0; lane < simdgroup_.size(); ++lane)
    lanes |= uint32_t{simdgroup_[lane].state == state} << lane;
  return lanes;
}

// Runs every lane, from its start or from a barrier, until it next waits.
void Scheduler::start_simdgroup(size_t first) {
  select_simdgroup(first);
  ready_lanes_ = lanes_in(State::ready);
  while (stacks_taken_ < first + simdgroup_.size() && idle_stacks_.size() <= simdgroup_.size()) {
    idle_stacks_.push_back(stack_top(stacks_taken_++));
  }
  run_ready_lanes();
}

// False if no lane has yielded, or waits at a SIMD-group function.
bool Scheduler::resume_simdgroup(size_t first) {
  select_simdgroup(first);
  ready_lanes_ = has_yielded_ ? lanes_in(State::yielded) : 0;
  if (ready_lanes_ == 0 && !release_lanes()) return false;
  run_ready_lanes();
  return true;
}

void Scheduler::run_ready_lanes() {
  while (ready_lanes_ != 0) {
    switch_context(home_, next_context());
    while (std::exchange(is_polling_, false)) {
      attend_to_interrupts();
      switch_context(home_, running_->context);
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }
  if (++waits_ % kWaitsBetweenPolls == 0) attend_to_interrupts();
}

// Chooses the lowest lane that is ready, and gives it a stack if it is only now starting.
Context Scheduler::next_context() {
  running_ = &simdgroup_[std::countr_zero(ready_lanes_)];
  ready_lanes_ &= ready_lanes_ - 1;
  running_->state = State::ready;
  if (running_->stack == nullptr) {
    running_->stack = idle_stacks_.back();
    idle_stacks_.pop_back();
    running_->context = make_context(running_->stack, start_fiber);
  }
  if (checker_ != nullptr)
    checker_->run_thread(running_ - fibers_.data(), &running_->trail, running_->stack);
  return running_->context;
}

// A thread that returns hands its stack straight to the next, if that has not started. So a
// kernel without barriers runs a SIMD-group as a plain loop.
void Scheduler::start_fiber() {
  Scheduler& self = *current_;
  while (true) {
    Fiber& fiber = *self.running_;
    std::ranges::copy(fiber.local, self.thread_.local);
    fiber.trail = {};
    fiber.position.reset();
    self.launch_.module.run_thread(&self.thread_);
    fiber.state = State::returned;
    std::byte* stack = std::exchange(fiber.stack, nullptr);
    Fiber* next =
        self.ready_lanes_ == 0 ? nullptr : &self.simdgroup_[std::countr_zero(self.ready_lanes_)];
    if (next == nullptr || next->stack != nullptr) {
      self.idle_stacks_.push_back(stack);
      switch_context(fiber.context, next == nullptr ? self.home_ : self.next_context());
    }
    next->stack = stack;
    self.next_context();
  }
}

void Scheduler::suspend(State state, int fences, int line) {
  Fiber& fiber = *running_;
  fiber.fences = fences;
  fiber.state = state;
  fiber.line = line;
  switch_context(fiber.context, ready_lanes_ == 0 ? home_ : next_context());
}

// Completes one SIMD-group call. If the lanes have diverged, it is that of those which lag: a GPU
// finishes a branch before the code that follows it.
bool Scheduler::release_lanes() {
  const Fiber* first = nullptr;
  for (const Fiber& fiber : simdgroup_) {
    if (fiber.state != State::at_lane_call) continue;
    if (first == nullptr || fiber.is_before(*first)) first = &fiber;
  }
  if (first == nullptr) return false;
  const size_t bytes = first->offer_bytes;
  for (size_t lane = 0; lane < gpu::kSimdWidth; ++lane) {
    Fiber* fiber = lane < simdgroup_.size() ? &simdgroup_[lane] : nullptr;
    if (fiber != nullptr && fiber->is_with(*first) && fiber->offer_bytes == bytes) {
      std::memcpy(exchange_.values + lane * bytes, fiber->offer, bytes);
      ready_lanes_ |= uint32_t{1} << lane;
    } else {
      std::memset(exchange_.values + lane * bytes, kPoison, bytes);
    }
  }
  exchange_.lanes = ready_lanes_;
  if (checker_ != nullptr) {
    checker_->clock().pass_lane_barrier((first - fibers_.data()) / gpu::kSimdWidth, first->fences);
  }
  return true;
}

// False if every thread has returned.
bool Scheduler::release_barrier() {
  const auto waiting = std::ranges::find(fibers_, State::at_barrier, &Fiber::state);
  if (waiting == fibers_.end()) return false;
  const auto astray =
      std::ranges::find_if(fibers_, [&](const Fiber& fiber) { return !fiber.is_with(*waiting); });
  if (astray != fibers_.end())
    report({Fault::Kind::uneven_barrier, deed_of(*waiting), std::nullopt, deed_of(*astray)});
  for (Fiber& fiber : fibers_) {
    if (fiber.state == State::at_barrier) fiber.state = State::ready;
  }
  if (checker_ != nullptr) checker_->clock().pass_group_barrier(waiting->fences);
  return true;
}

}  // namespace planish::sim
