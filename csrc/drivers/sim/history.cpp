#include "drivers/sim/history.h"

#include <algorithm>
#include <bit>

#include "drivers/msl/sim_abi.h"

namespace planish::sim {

void Clock::pass(Barriers& barriers, int fences) {
  barriers[0] = ++now_;
  for (const int fence : {shader_abi::kFenceDevice, shader_abi::kFenceThreadgroup}) {
    if ((fences & fence) != 0) barriers[fence] = now_;
  }
}

int Clock::distance(Access earlier, Access later) const {
  if (!is_from_this_group(earlier)) return 2;
  return earlier.thread / gpu::kSimdWidth == later.thread / gpu::kSimdWidth ? 0 : 1;
}

bool Clock::is_ordered(Access earlier, Access later, int fence) const {
  if (earlier.time == 0) return true;
  // Each group has its own threadgroup memory.
  if (!is_from_this_group(earlier)) return fence == shader_abi::kFenceThreadgroup;
  const int needed = earlier.writes ? fence : 0;
  if (earlier.thread == later.thread || earlier.time < group_[needed]) return true;
  return distance(earlier, later) == 0 &&
         earlier.time < simdgroups_[later.thread / gpu::kSimdWidth][needed];
}

History::History(size_t bytes, int fence, size_t cell_bytes, bool is_shared)
    : bytes_(bytes), fence_(fence), shift_(std::countr_zero(cell_bytes)), is_shared_(is_shared) {
  allocate();
}

size_t History::cell_count() const { return (bytes_ >> shift_) + 1; }

void History::allocate() {
  const size_t row_bytes = cell_count() * sizeof(Access);
  pages_ = std::make_unique<Pages>(kRows * row_bytes);
  prefer_huge_pages({pages_->data(), row_bytes});
  for (size_t i = 0; i < kRows; ++i)
    rows_[i] = reinterpret_cast<Access*>(pages_->data()) + i * cell_count();
}

void History::narrow_cells_to(int shift) {
  if (is_shared_) throw NeedsOneWorker();
  const std::unique_ptr<Pages> old_pages = std::move(pages_);
  const std::array<Access*, kRows> old_rows = rows_;
  const size_t old_count = cell_count();
  const size_t parts = size_t{1} << (shift_ - shift);
  shift_ = shift;
  allocate();
  for (size_t i = 0; i < (has_others_ ? kRows : 1); ++i) {
    for (size_t cell = 0; cell < old_count; ++cell) {
      if (old_rows[i][cell].time == 0) continue;
      std::fill_n(rows_[i] + cell * parts, std::min(parts, cell_count() - cell * parts),
                  old_rows[i][cell]);
    }
  }
}

// Whether nothing had touched the cell, which now has this access.
bool History::claim(const Clock& clock, size_t cell, Access access) {
  Access found{};
  if (__atomic_compare_exchange(row(kFirst) + cell, &found, &access, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED)) {
    return true;
  }
  if (!clock.is_from_this_group(found)) throw NeedsOneWorker();
  return false;
}

void History::add_to_others(const Clock& clock, size_t cell, Access access) {
  if (!has_others_.load(std::memory_order_relaxed)) has_others_ = true;
  Access& latest = row(kLatest)[cell];
  Access& farthest = row(kFarthest)[cell];
  const auto danger = [&](Access other) {
    return clock.is_ordered(other, access, fence_) ? -1 : clock.distance(other, access);
  };
  if (danger(latest) > danger(farthest)) farthest = latest;
  latest = access;
}

Access History::record_in_cell(const Clock& clock, size_t cell, Access access) {
  const auto races = [&](Access earlier) {
    return (earlier.writes || access.writes) && !(earlier.is_atomic && access.is_atomic) &&
           !clock.is_ordered(earlier, access, fence_);
  };
  const Access first = row(kFirst)[cell];
  Access rival = races(first) ? first : Access{};
  if (has_others_.load(std::memory_order_relaxed)) {
    for (const Row other : {kFarthest, kLatest}) {
      if (races(row(other)[cell])) rival = row(other)[cell];
    }
  }

  const bool is_from_this_group = clock.is_from_this_group(first);
  const bool is_vacant =
      first.time == 0 || (!is_from_this_group && fence_ == shader_abi::kFenceThreadgroup);
  const bool is_own = is_from_this_group && first.thread == access.thread && !first.is_atomic;
  if (is_vacant || (access.writes && !access.is_atomic) || (is_own && !first.writes)) {
    __atomic_store(row(kFirst) + cell, &access, __ATOMIC_RELAXED);
  } else if (access.writes && !first.writes) {
    __atomic_store(row(kFirst) + cell, &access, __ATOMIC_RELAXED);
    add_to_others(clock, cell, first);
  } else if (!is_own || first.time != access.time) {
    // Otherwise whatever races with this access races with the thread's own write too.
    add_to_others(clock, cell, access);
  }
  return rival;
}

Access History::record(const Clock& clock, size_t offset, size_t bytes, Access access) {
  if (const int shift = std::countr_zero(offset | bytes); shift < shift_) narrow_cells_to(shift);
  Access rival{};
  for (size_t cell = offset >> shift_; cell < (offset + bytes) >> shift_; ++cell) {
    if (is_shared_ && claim(clock, cell, access)) continue;
    if (const Access found = record_in_cell(clock, cell, access); found.time != 0) rival = found;
  }
  return rival;
}

bool History::was_written_by_this_group(const Clock& clock, size_t offset, size_t bytes) const {
  const Access* cells = row(kFirst);
  return std::all_of(cells + (offset >> shift_), cells + ((offset + bytes - 1) >> shift_) + 1,
                     [&](Access first) { return first.writes && clock.is_from_this_group(first); });
}

}  // namespace planish::sim
