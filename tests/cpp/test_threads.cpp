// Threads: how many there are, how they stop, and what they share, for ThreadSanitizer to watch.
#include <doctest.h>
#include <unistd.h>

#include <cfenv>
#include <complex>
#include <fstream>
#include <future>
#include <map>
#include <thread>
#include <vector>

#include "core/cpu_quota.h"
#include "core/parallel.h"
#include "planish/planish.h"

using namespace planish;

namespace {

Array full(const Dims& shape, float value) {
  Array array = Array::empty(shape, DType::float32);
  std::fill_n(array.data<float>(), array.size(), value);
  return array;
}

// Returns how many results were wrong.
int call_everything(const Conv1d& layer, int thread) {
  int wrong = 0;
  for (int64_t round = 0; round < 6; ++round) {
    const int64_t length = 1000 + (round + thread) % 4;
    const Array x = full({16, length}, 1);
    const Quantized packed = quantize(x, DType::float8_e4m3fn, {32});
    const Array restored = dequantize(packed.codes, packed.scales, {32}, DType::float32);
    const Array results[] = {irfft(rfft(x), {.n = length}), layer(x), cast(x, DType::bfloat16),
                             math::pow(x, x), restored};
    for (const Array& result : results)
      wrong += !(std::abs(result.get<float>({-1, -1}) - 1) < 1e-4);
    if (round == thread) clear_cache();
  }
  return wrong;
}

std::optional<double> quota_given(const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("planish-root-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    const fs::path file = root / (name == "cgroup" ? "proc/self" : "sys/fs/cgroup") / name;
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }
  const std::optional<double> quota = cpu_quota(root);
  fs::remove_all(root);
  return quota;
}

struct CtrlC : std::exception {};

}  // namespace

TEST_CASE("the CPU quota is the tightest of a cgroup and those above it") {
  CHECK(quota_given({}) == std::nullopt);
  CHECK(quota_given({{"cgroup", "0::/"}, {"cpu.max", "max 100000"}}) == std::nullopt);
  CHECK(quota_given({{"cgroup", "0::/"}, {"cpu.max", "200000 100000"}}) == 2);
  CHECK(quota_given({{"cgroup", "0::/pods/a:b/c"},
                     {"pods/cpu.max", "400000 100000"},
                     {"pods/a:b/cpu.max", "75000 50000"},
                     {"pods/a:b/c/cpu.max", "max 100000"},
                     {"pods/other/cpu.max", "1000 100000"}}) == 1.5);
}

TEST_CASE("a container under cgroup v1 sees its own group at the top") {
  const auto quota = [](const std::string& mount, const std::string& microseconds) {
    return quota_given({{"cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n0::/docker/1f"},
                        {mount + "/cpu.cfs_quota_us", microseconds},
                        {mount + "/cpu.cfs_period_us", "100000"}});
  };
  CHECK(quota("cpu,cpuacct", "50000") == 0.5);
  CHECK(quota("cpu", "300000") == 3);
  CHECK(quota("cpu", "-1") == std::nullopt);
}

TEST_CASE("every thread of a loop rounds to nearest, and the caller gets its own mode back") {
  const int threads_before = get_num_threads();
  set_num_threads(7);
  std::fesetround(FE_UPWARD);
  std::atomic<int> begun = 0;
  std::atomic<int> rounded_up = 0;
  parallel_for(7, 1e9, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (++begun; begun < 7;) std::this_thread::yield();
    const volatile float tiny = 1e-20F;
    rounded_up += 1 + tiny > 1 || 1 + static_cast<long double>(tiny) * tiny > 1 ? 1 : 0;
  });
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(rounded_up == 0);
  set_num_threads(threads_before);
}

TEST_CASE("an interrupt stops workers inside endless items") {
  static std::atomic<int> begun;
  const int threads_before = get_num_threads();
  const std::thread::id caller = std::this_thread::get_id();
  set_interrupt_check([] {
    if (begun == get_num_threads()) throw CtrlC{};
  });
  for (const int threads : {2, 5}) {
    for (const bool caller_finishes : {false, true}) {
      set_num_threads(threads);
      begun = 0;
      const auto item = [&](int64_t /*begin*/, int64_t /*end*/) {
        const bool finishes = caller_finishes && std::this_thread::get_id() == caller;
        if (!finishes) ++begun;
        while (begun < threads - 1) std::this_thread::yield();
        if (finishes) return;
        while (true) parallel_for(2, 1e6, [](int64_t, int64_t) { std::this_thread::yield(); });
      };
      // Late enough that a caller who finishes meets the interrupt while it waits.
      std::thread later([&] {
        while (begun < threads - static_cast<int>(caller_finishes)) std::this_thread::yield();
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        begun = threads;
      });
      CHECK_THROWS_AS(parallel_for(threads, 1e9, item), CtrlC);
      later.join();
    }
  }
  set_interrupt_check(nullptr);
  set_num_threads(threads_before);
}

TEST_CASE("threads may call everything at once, while caches are cleared") {
  const int threads_before = get_num_threads();
  set_num_threads(3);
  const Conv1d layer(full({16, 16, 4}, 1.0F / 64));
  std::vector<std::future<int>> callers(8);
  for (size_t thread = 0; thread < callers.size(); ++thread) {
    callers[thread] = std::async(std::launch::async, call_everything, layer, thread);
  }
  for (auto& caller : callers) CHECK(caller.get() == 0);
  set_num_threads(threads_before);
}

TEST_CASE("loops run on a host's pool") {
  const int before = get_num_threads();
  set_num_threads(4);
  constexpr int64_t kItems = 64;
  constexpr double kLong = 1e6;
  std::vector<int> visits(kItems);
  const auto visit = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) ++visits[item];
  };
  std::vector<std::future<void>> tasks;
  const HostPool threads{2, [&](const std::function<void()>& task) {
                           tasks.push_back(std::async(std::launch::async, task));
                         }};

  SUBCASE("whose threads help, and pass on what they throw") {
    const HostPoolScope scope(threads);
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<bool> was_helped = false;
    const auto throw_on_a_helper = [&](int64_t /*begin*/, int64_t /*end*/) {
      if (std::this_thread::get_id() != caller) {
        was_helped = true;
        throw CtrlC();
      }
      while (!was_helped) std::this_thread::yield();
    };
    CHECK_THROWS_AS(parallel_for(kItems, kLong, throw_on_a_helper), CtrlC);
    parallel_for(kItems, kLong, visit);
    CHECK(tasks.size() == 4);
  }
  SUBCASE("that is too busy to begin until the loop has ended") {
    std::vector<std::function<void()>> queue;
    const HostPoolScope scope({8, [&](const auto& task) { queue.push_back(task); }});
    {
      const HostPoolScope inner(threads);
    }
    parallel_for(kItems, kLong, visit);
    CHECK(queue.size() == 3);
    for (const auto& task : queue) task();
  }
  SUBCASE("that runs a task at once") {
    const HostPoolScope scope({1, [](const auto& task) { task(); }});
    parallel_for(kItems, kLong, visit);
    CHECK(available_threads() == 4);
  }
  SUBCASE("only while the scope lives") {
    {
      const HostPoolScope scope(threads);
    }
    parallel_for(kItems, kLong, visit);
    CHECK(tasks.empty());
  }
  CHECK(std::ranges::count(visits, 1) == kItems);
  set_num_threads(before);
}
