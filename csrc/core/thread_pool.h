#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>

namespace planish {

// Workers that help one caller at a time. They start when first wanted, spin briefly after a job
// in case another follows, and then sleep. A forked child gets a new pool.
class ThreadPool {
 public:
  struct Job {
    // Runs on the caller (index 0) and on each worker that arrives in time. The caller's share
    // must finish the job even if none does.
    virtual void work(int thread_index) noexcept = 0;

   protected:
    ~Job() = default;
  };

  static ThreadPool& instance();

  // Offers `job` to up to `threads - 1` workers, or to none if they are taken, and works on it.
  void run(Job& job, int threads);

  // Whether this thread is working on a job that has the workers.
  static bool inside_job();

 private:
  enum class State : uint8_t { idle, offered, working };

  // Each worker watches a cache line of its own, so a job disturbs only those that it wants.
  struct alignas(128) Worker {
    std::atomic<State> state = State::idle;
    std::atomic<bool> asleep = false;
    std::mutex mutex;
    std::condition_variable wake;
    std::thread thread;
    int avoided_cpu = -1;  // which we took from the CPUs that it may run on

    void keep_off_this_cpu();
    void offer();
    void await_offer();
    void withdraw();
    bool leave_offered(State next);
  };

  ThreadPool() = default;

  int start_workers(int count);
  [[noreturn]] void serve(Worker& worker, int thread_index);

  int generation_ = 0;
  std::atomic<bool> taken_ = false;
  // These belong to the caller that has taken the pool.
  std::deque<Worker> workers_;
  Job* job_ = nullptr;
};

}  // namespace planish
