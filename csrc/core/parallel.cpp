#include "core/parallel.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "core/cpu_quota.h"
#include "core/fail.h"
#include "core/fast_cores.h"
#include "core/float_mode.h"
#include "core/memory.h"
#include "core/openmp.h"
#include "core/thread_pool.h"
#include "planish/runtime.h"

namespace planish {
namespace {

constexpr int kMaxThreads = 1024;

// Several ranges for each thread even out slow cores and late starters, since the loop ends half a
// range after the average thread does. A long loop can afford to start more of them.
constexpr double kFewestRangesPerThread = 4;
constexpr double kMostRangesPerThread = 16;
constexpr double kUsualRangeNanoseconds = 100'000;

// Cancellation waits for a range to end, so a range is short.
constexpr double kLongestRangeNanoseconds = 10e6;

std::atomic<int> thread_limit = 0;   // 0 until it is set
std::atomic<int> default_limit = 0;  // 0 until first asked

int default_thread_count() {
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {
    const long count = std::strtol(text, nullptr, 10);
    if (count > 0) return static_cast<int>(std::min<long>(count, kMaxThreads));
  }
  double cpus = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
  cpus = std::min(cpus, std::ceil(cpu_quota().value_or(cpus)));
#endif
  return std::clamp(static_cast<int>(cpus), 1, kMaxThreads);
}

// Each thread starts on its own contiguous share, so that repeated calls find their data in the
// same core's cache, and then takes ranges from the others' shares.
class SharedLoop final : public ThreadPool::Job {
 public:
  SharedLoop(int64_t count, int64_t range, int threads, detail::RangeFunction function,
             const void* body)
      : range_(range), shares_(threads), function_(function), body_(body) {
    for (int index = 0; index < threads; ++index) {
      Share& share = shares_.add();
      share.next = count / threads * index + std::min<int64_t>(index, count % threads);
      share.end = share.next + count / threads + (index < count % threads);
    }
  }

  void work(int thread_index) override {
    for (size_t step = 0; step < shares_.size(); ++step) {
      drain(shares_[(thread_index + step) % shares_.size()]);
    }
  }

 private:
  struct alignas(kHostAlignment) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void drain(Share& share) {
    // Looking first leaves a finished share's cache line alone.
    while (share.next < share.end) {
      const int64_t begin = share.next.fetch_add(range_);
      if (begin >= share.end) return;
      function_(body_, begin, std::min(begin + range_, share.end));
      check_interrupt();
    }
  }

  int64_t range_;
  ScratchList<Share> shares_;
  detail::RangeFunction function_;
  const void* body_;
};

}  // namespace

void detail::run_parallel(int64_t count, double nanoseconds, RangeFunction function,
                          const void* body) {
  const DefaultFloatMode as_the_workers_have;
  const int limit = static_cast<int>(std::min<int64_t>(available_threads(), count));
  const int threads = share_out(nanoseconds, limit).threads;
  const double short_ranges = std::ceil(nanoseconds / kLongestRangeNanoseconds);
  const double ranges_each = std::clamp(std::floor(nanoseconds / threads / kUsualRangeNanoseconds),
                                        kFewestRangesPerThread, kMostRangesPerThread);
  const double ranges = std::max(short_ranges, threads == 1 ? 1 : threads * ranges_each);
  if (ranges == 1) {
    function(body, 0, count);
    check_interrupt();
    return;
  }
  const auto range = static_cast<int64_t>(std::ceil(static_cast<double>(count) / ranges));
  SharedLoop loop(count, range, threads, function, body);
  ThreadPool::instance().run(loop, threads);
}

int available_threads() { return SharedJobScope::is_active() ? 1 : get_num_threads(); }

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail<ValueError>("set_num_threads", "n must be from 1 to ", kMaxThreads, ", got ", count);
  }
  thread_limit = count;
}

int get_num_threads() {
  if (thread_limit != 0) return thread_limit;
  if (default_limit == 0) default_limit = default_thread_count();
  // This follows torch.set_num_threads(), which a DataLoader calls in each of its workers.
  return std::min<int>(default_limit, openmp::team_size().value_or(kMaxThreads));
}

}  // namespace planish
