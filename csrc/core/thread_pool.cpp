#include "core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <chrono>

#include "core/fork.h"
#include "core/interrupt.h"

namespace planish {
namespace {

// Longer than the gap between two calls from Python; waking a sleeper takes 20 to 50 us.
constexpr std::chrono::microseconds kSpinTime{200};

thread_local bool working = false;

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

}  // namespace

// Linux wakes a thread on its waker's CPU, where the two can only take turns, whenever the others
// look busy. They do for some milliseconds after any call of OpenBLAS or OpenMP, whose workers
// spin.
void ThreadPool::Worker::keep_off_this_cpu() {
#ifdef __linux__
  const int cpu = sched_getcpu();
  cpu_set_t cpus;
  if (cpu == avoided_cpu || pthread_getaffinity_np(thread.native_handle(), sizeof cpus, &cpus) != 0)
    return;
  if (avoided_cpu >= 0) CPU_SET(avoided_cpu, &cpus);
  avoided_cpu = CPU_ISSET(cpu, &cpus) ? cpu : -1;
  CPU_CLR(cpu, &cpus);
  pthread_setaffinity_np(thread.native_handle(), sizeof cpus, &cpus);
#endif
}

void ThreadPool::Worker::offer() {
  state = State::offered;
  if (!asleep) return;
  keep_off_this_cpu();
  // The worker holds the mutex from its last look at `state` until it waits.
  mutex.lock();
  mutex.unlock();
  wake.notify_one();
}

// Spins, then sleeps. One that wakes too late for a job spins again, and so is ready for the next.
void ThreadPool::Worker::await_offer() {
  while (!spin_until([this] { return leave_offered(State::working); })) {
    std::unique_lock lock(mutex);
    asleep = true;
    if (state != State::offered) wake.wait(lock);
    asleep = false;
  }
}

// A worker that has not begun is not waited for.
void ThreadPool::Worker::withdraw() {
  if (leave_offered(State::idle)) return;
  while (!spin_until([this] { return state == State::idle; })) std::this_thread::yield();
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

bool ThreadPool::inside_job() { return working; }

void ThreadPool::run(Job& job, int threads) {
  if (threads == 1 || taken_.exchange(true)) {
    job.work(0);
    return;
  }
  const int helpers = start_workers(threads - 1);
  job_ = &job;
  for (int index = 0; index < helpers; ++index) workers_[index].offer();

  working = true;
  job.work(0);
  working = false;

  for (int index = 0; index < helpers; ++index) workers_[index].withdraw();
  taken_ = false;
}

// Returns how many of them there are: if the system refuses a thread, fewer do the job.
int ThreadPool::start_workers(int count) {
  for (int started = static_cast<int>(workers_.size()); started < count; ++started) {
    try {
      Worker& worker = workers_.emplace_back();
      worker.thread = std::thread(&ThreadPool::serve, this, std::ref(worker), started + 1);
      worker.keep_off_this_cpu();
    } catch (const std::exception&) {
      if (std::ssize(workers_) > started) workers_.pop_back();
      return started;
    }
  }
  return count;
}

void ThreadPool::serve(Worker& worker, int thread_index) {
  const Uninterruptible only_callers_check;
  working = true;
  while (true) {
    worker.await_offer();
    job_->work(thread_index);
    worker.state = State::idle;
  }
}

}  // namespace planish
