#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "planish/host_pool.h"

namespace planish {

// Workers that help one caller at a time. They start when first wanted, spin briefly after a job
// in case another follows, and then sleep. A forked child gets a new pool. Where the process
// has an OpenMP team that is large enough, or the caller a HostPool, that helps in their place.
class ThreadPool {
 public:
  class Job {
   protected:
    ~Job() = default;

    // Runs on the caller (index 0) and on each worker that arrives in time. The caller's share
    // must finish the job even if none does.
    virtual void work(int thread_index) = 0;

   private:
    friend ThreadPool;

    template <class Step>
    void cancel_if_it_throws(const Step& step) noexcept;
    template <class Done>
    void await(const Done& done) noexcept;

    std::atomic<bool> cancelled_ = false;
    std::exception_ptr failure_;  // the first
  };

  static ThreadPool& instance();

  // Offers `job` to up to `threads - 1` workers, or to none if they are taken, and works on it.
  // If one thread throws, check_interrupt() stops the others, and the exception passes on.
  void run(Job& job, int threads);

 private:
  enum class State : uint8_t { idle, offered, working };

  // Each worker watches a cache line of its own, so a job disturbs only those that it wants.
  struct alignas(128) Worker {
    std::atomic<State> state = State::idle;
    std::atomic<bool> asleep = false;
    std::mutex mutex;
    std::condition_variable wake;
    std::thread thread;
    std::atomic<int> wakers_cpu = -1;
    std::atomic<int> wakes_to_steer = 0;

    void offer();
    void await_offer();
    bool leave_offered(State next);
  };

  ThreadPool() = default;

  void run_on_workers(Job& job, int threads);
  bool can_use_openmp_team(int threads) const;
  void run_on_openmp_team(Job& job, int threads);
  static void run_on_host_pool(const HostPool& pool, Job& job, int threads);
  int start_workers(int count);
  [[noreturn]] void serve(Worker& worker, int thread_index);

  int generation_ = 0;
  std::atomic<bool> taken_ = false;
  // These belong to the caller that has taken the pool.
  std::deque<Worker> workers_;
  Job* job_ = nullptr;
  std::chrono::steady_clock::time_point team_is_avoided_until_;
};

}  // namespace planish
