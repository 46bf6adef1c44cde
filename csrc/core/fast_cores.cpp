#include "core/fast_cores.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "core/fork.h"
#include "core/parallel.h"

namespace planish {
namespace {

// A slow core takes three or four times as long, and the loop waits for its last item. So it joins
// only loops that give each thread this much work, in enough items that it can take fewer.
constexpr double kLeastUnevenShareNanoseconds = 100'000;
constexpr int kItemsInUnevenShare = 4;

}  // namespace

std::optional<int> fast_cpus(const std::filesystem::path& root) {
  int count = 0;
#ifdef __APPLE__
  size_t size = sizeof count;
  if (root == "/" && sysctlbyname("hw.perflevel1.logicalcpu", &count, &size, nullptr, 0) == 0 &&
      sysctlbyname("hw.perflevel0.logicalcpu", &count, &size, nullptr, 0) == 0) {
    return count;
  }
  count = 0;
#endif

  // Intel lists them as ranges, such as "0-11,16".
  std::ifstream ranges(root / "sys/devices/cpu_core/cpus");
  for (int first = 0; ranges >> first; ranges.ignore()) {
    int last = first;
    if (ranges.peek() == '-') ranges.ignore() >> last;
    count += last - first + 1;
  }
  if (count > 0) return count;

  // Arm rates each CPU. Middle cores count as fast.
  std::vector<int> ratings;
  for (int rating = 0;; ratings.push_back(rating)) {
    const std::string cpu = "sys/devices/system/cpu/cpu" + std::to_string(ratings.size());
    if (!(std::ifstream(root / cpu / "cpu_capacity") >> rating)) break;
  }
  const int best = ratings.empty() ? 0 : std::ranges::max(ratings);
  for (const int rating : ratings) count += 3 * rating >= 2 * best;
  return count < std::ssize(ratings) ? std::optional(count) : std::nullopt;
}

Sharing share_out(double nanoseconds, int limit, int fast) {
  const double worth = 2 * nanoseconds / kParallelNanoseconds;
  const int threads = worth < 2 ? 1 : static_cast<int>(std::min<double>(limit, worth));
  if (threads <= fast) return {threads, threads};
  if (nanoseconds < threads * kLeastUnevenShareNanoseconds) return {fast, fast};
  return {threads, kItemsInUnevenShare * threads};
}

Sharing share_out(double nanoseconds, int limit) {
  const int fast = made_once([] { return new int(fast_cpus().value_or(INT32_MAX)); });
  return share_out(nanoseconds, limit, fast);
}

}  // namespace planish
