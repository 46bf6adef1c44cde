#include "core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "core/fail.h"
#include "core/float_mode.h"
#include "core/fork.h"
#include "core/interrupt.h"
#include "core/openmp.h"

namespace planish {
namespace {

// Longer than the gap between two calls from Python; waking a sleeper takes 20 to 50 us.
constexpr std::chrono::microseconds kSpinTime{200};

constexpr std::chrono::microseconds kNap{10};

// Steering a wake takes three system calls, so it is done only this often after one went wrong.
constexpr int kSteeredWakes = 256;

// An OpenMP team waits for all of its threads, even one that has lost its CPU to a busy neighbour
// such as OpenBLAS. Our workers do not, so after such a stall they serve for many times as long.
constexpr std::chrono::milliseconds kLeastStall{1};
constexpr int kAvoidedStalls = 30;
constexpr std::chrono::nanoseconds kLongestAvoidance = std::chrono::milliseconds{250};

thread_local const HostPool* host_pool = nullptr;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("yield");
#endif
}

// Returns whether `done()` came true within kSpinTime.
template <class Done>
bool spin_until(const Done& done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    relax();
  }
  return true;
}

int this_cpu() {
#ifdef __linux__
  return sched_getcpu();
#else
  return -1;
#endif
}

// Linux wakes a thread on its waker's CPU, where the two can only take turns, whenever the others
// look busy. They do for some milliseconds after any call of OpenBLAS or OpenMP, whose workers
// spin. So this forbids that CPU while wake() runs. The affinity is the user's, and is put back.
template <class Wake>
void wake_on_another_cpu([[maybe_unused]] std::thread& thread, const Wake& wake) {
#ifdef __linux__
  cpu_set_t allowed;
  if (pthread_getaffinity_np(thread.native_handle(), sizeof allowed, &allowed) == 0) {
    cpu_set_t others = allowed;
    CPU_CLR(this_cpu(), &others);
    pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);  // fails if empty
    wake();
    pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
    return;
  }
#endif
  wake();
}

}  // namespace

template <class Step>
void ThreadPool::Job::cancel_if_it_throws(const Step& step) noexcept {
  try {
    step();
  } catch (...) {
    if (!cancelled_.exchange(true)) failure_ = std::current_exception();
  }
}

// A helper that is this late has probably lost its CPU to another process. Only a sleep leaves this
// CPU idle, so that the system moves the helper here.
template <class Done>
void ThreadPool::Job::await(const Done& done) noexcept {
  if (spin_until(done)) return;
  while (!done()) {
    if (!cancelled_) cancel_if_it_throws(check_interrupt);
    std::this_thread::sleep_for(kNap);
  }
}

void ThreadPool::Worker::offer() {
  state = State::offered;
  if (!asleep) return;
  wakers_cpu = this_cpu();
  // The worker holds the mutex from its last look at `state` until it waits.
  mutex.lock();
  mutex.unlock();
  if (wakes_to_steer > 0) {
    --wakes_to_steer;
    wake_on_another_cpu(thread, [this] { wake.notify_one(); });
  } else {
    wake.notify_one();
  }
}

// Spins, then sleeps. One that wakes too late for a job spins again, and so is ready for the next.
void ThreadPool::Worker::await_offer() {
  while (!spin_until([this] { return leave_offered(State::working); })) {
    std::unique_lock lock(mutex);
    asleep = true;
    if (state != State::offered) wake.wait(lock);
    asleep = false;
    if (this_cpu() == wakers_cpu) wakes_to_steer = kSteeredWakes;
  }
}

bool ThreadPool::Worker::leave_offered(State next) {
  State offered = State::offered;
  return state == offered && state.compare_exchange_strong(offered, next);
}

ThreadPool& ThreadPool::instance() {
  // Never deleted: workers outlive static destructors, and a parent's pool is unusable in a child.
  static constinit ThreadPool* pool = nullptr;
  const std::scoped_lock lock(tables_mutex());
  if (pool == nullptr || pool->generation_ != fork_generation()) {
    pool = new ThreadPool;
    pool->generation_ = fork_generation();
  }
  return *pool;
}

void ThreadPool::run(Job& job, int threads) {
  if (threads > 1 && host_pool != nullptr) {
    run_on_host_pool(*host_pool, job, threads);
  } else if (threads > 1 && !taken_.exchange(true)) {
    can_use_openmp_team(threads) ? run_on_openmp_team(job, threads) : run_on_workers(job, threads);
    taken_ = false;
  } else {
    job.work(0);
  }
  if (job.failure_) std::rethrow_exception(job.failure_);
}

void ThreadPool::run_on_workers(Job& job, int threads) {
  const int helpers = start_workers(threads - 1);
  job_ = &job;
  for (int index = 0; index < helpers; ++index) workers_[index].offer();

  const SharedJobScope scope(job.cancelled_, false);
  job.cancel_if_it_throws([&] { job.work(0); });

  // A worker that has not begun is not waited for.
  for (int index = 0; index < helpers; ++index) workers_[index].leave_offered(State::idle);
  for (int index = 0; index < helpers; ++index) {
    job.await([&] { return workers_[index].state == State::idle; });
  }
}

bool ThreadPool::can_use_openmp_team(int threads) const {
  return openmp::has_team_of(threads) && std::chrono::steady_clock::now() >= team_is_avoided_until_;
}

void ThreadPool::run_on_openmp_team(Job& job, int threads) {
  using Clock = std::chrono::steady_clock;
  Clock::duration at_work{};
  std::atomic<int> helping = 0;
  auto share = [&](int thread_index) {
    if (thread_index >= threads) return;
    const bool is_worker = thread_index > 0;
    const DefaultFloatMode not_the_teams;
    const SharedJobScope scope(job.cancelled_, is_worker);
    const Clock::time_point began = Clock::now();
    if (is_worker) ++helping;
    job.cancel_if_it_throws([&] { job.work(thread_index); });
    if (is_worker) {
      --helping;
    } else {
      job.await([&] { return helping == 0; });  // the team's own barrier cannot be interrupted
      at_work = Clock::now() - began;
    }
  };
  const Clock::time_point start = Clock::now();
  openmp::run_on_team(
      [](void* erased, int thread_index) {
        (*static_cast<decltype(share)*>(erased))(thread_index);
      },
      &share);

  const Clock::time_point end = Clock::now();
  const std::chrono::nanoseconds stall = end - start - at_work;
  if (stall > kLeastStall && stall > at_work)
    team_is_avoided_until_ = end + std::min(kAvoidedStalls * stall, kLongestAvoidance);
}

void ThreadPool::run_on_host_pool(const HostPool& pool, Job& job, int threads) {
  // Outlives the job, for the tasks that begin after it.
  struct Gate {
    std::atomic<bool> is_open = true;
    std::atomic<int> helping = 0;
  };
  const auto gate = std::make_shared<Gate>();
  const auto help = [gate, &job](int thread_index) {
    if (SharedJobScope::is_active()) return;  // the pool ran it at once, or inside another loop
    ++gate->helping;
    if (gate->is_open) {
      const DefaultFloatMode not_the_pools;
      const SharedJobScope scope(job.cancelled_, true);
      job.cancel_if_it_throws([&] { job.work(thread_index); });
    }
    --gate->helping;
  };

  const SharedJobScope scope(job.cancelled_, false);
  job.cancel_if_it_throws([&] {
    for (int index = 1; index <= std::min(threads - 1, pool.threads); ++index) {
      pool.submit([help, index] { help(index); });
    }
    job.work(0);
  });
  gate->is_open = false;
  job.await([&] { return gate->helping == 0; });
}

// Returns how many of them there are: if the system refuses a thread, fewer do the job.
int ThreadPool::start_workers(int count) {
  for (int started = static_cast<int>(workers_.size()); started < count; ++started) {
    try {
      Worker& worker = workers_.emplace_back();
      worker.thread = std::thread(&ThreadPool::serve, this, std::ref(worker), started + 1);
      wake_on_another_cpu(worker.thread, [] {});
    } catch (const std::exception&) {
      if (std::ssize(workers_) > started) workers_.pop_back();
      return started;
    }
  }
  return count;
}

void ThreadPool::serve(Worker& worker, int thread_index) {
  const DefaultFloatMode not_its_creators;
  while (true) {
    worker.await_offer();
    {
      const SharedJobScope scope(job_->cancelled_, true);
      job_->cancel_if_it_throws([&] { job_->work(thread_index); });
    }
    worker.state = State::idle;
  }
}

HostPoolScope::HostPoolScope(HostPool pool) : pool_(std::move(pool)), outer_(host_pool) {
  if (!pool_.submit) fail<ValueError>("HostPoolScope", "the pool has no submit function");
  host_pool = &pool_;
}

HostPoolScope::~HostPoolScope() { host_pool = outer_; }

}  // namespace planish
