// Who last read and wrote each piece of memory, and whether a barrier has come between.
//
// Time goes up by one at each barrier. A worker runs groups one after another, on times that no
// other worker has, so an access from outside this group's times was another group's.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "drivers/driver.h"
#include "drivers/sim/pages.h"

namespace planish::sim {

inline constexpr int kTimeBits = 36;
inline constexpr int kSiteBits = 16;

struct alignas(8) Access {
  uint64_t time : kTimeBits;  // 0 if there has been none
  uint64_t site : kSiteBits;
  uint64_t thread : 10;
  uint64_t writes : 1;
  uint64_t is_atomic : 1;
};

class Clock {
 public:
  explicit Clock(uint64_t start) : now_(start) {}

  uint64_t now() const { return now_; }
  void start_group() { group_start_ = ++now_; }
  void pass_group_barrier(int fences) { pass(group_, fences); }
  void pass_lane_barrier(size_t simdgroup, int fences) { pass(simdgroups_[simdgroup], fences); }

  bool is_from_this_group(Access access) const {
    return uint64_t{access.time} - group_start_ <= now_ - group_start_;
  }

  // Any barrier keeps a read before a later write. To publish a write, it needs `fence`.
  bool is_ordered(Access earlier, Access later, int fence) const;

  // 0 for the same SIMD-group, 1 for the same group, and 2 for another.
  int distance(Access earlier, Access later) const;

 private:
  // The times of the last barrier, the last with mem_device, and the last with mem_threadgroup.
  using Barriers = std::array<uint64_t, 3>;
  void pass(Barriers& barriers, int fences);

  uint64_t now_;
  uint64_t group_start_ = 0;
  Barriers group_{};
  std::array<Barriers, gpu::kMaxThreadsPerGroup / gpu::kSimdWidth> simdgroups_{};
};

// Ends a run whose groups are shared among workers. It is then run again, by one.
struct NeedsOneWorker : std::exception {};

class History {
 public:
  // `fence` is the mem_flags bit for this kind of memory. A history that workers share has cells
  // of `cell_bytes` for good, and lets only one group touch each.
  History(size_t bytes, int fence, size_t cell_bytes, bool is_shared);

  // Records an access. Returns an earlier one that races with it, or one whose time is 0.
  // Throws NeedsOneWorker.
  Access record(const Clock& clock, size_t offset, size_t bytes, Access access);

  bool was_written_by_this_group(const Clock& clock, size_t offset, size_t bytes) const;
  bool was_written(size_t offset) const { return row(kFirst)[offset >> shift_].writes != 0; }

 private:
  // Each cell has an access in each row. Most cells are one thread's and need only the first, so
  // the other rows take up no memory. kFirst has the latest write, or a read if there is no write.
  // Of the other reads and atomics, kLatest has the last, and kFarthest the most distant from it
  // that no barrier has followed.
  enum Row : uint8_t { kFirst, kLatest, kFarthest, kRows };

  size_t cell_count() const;
  Access* row(Row row) const { return rows_[row]; }
  void allocate();
  void narrow_cells_to(int shift);
  bool claim(const Clock& clock, size_t cell, Access access);
  Access record_in_cell(const Clock& clock, size_t cell, Access access);
  void add_to_others(const Clock& clock, size_t cell, Access access);

  size_t bytes_;
  int fence_;
  int shift_;  // a cell covers 2^shift_ bytes, and no access so far was narrower
  bool is_shared_;
  std::atomic<bool> has_others_ = false;
  std::unique_ptr<Pages> pages_;
  std::array<Access*, kRows> rows_{};
};

}  // namespace planish::sim
