#include "drivers/sim/history.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/fail.h"
#include "drivers/msl/sim_abi.h"

namespace planish::sim {
namespace {

constexpr size_t kWidestCell = 16;

}  // namespace

void Clock::start_group() { group_start_ = ++now_; }

void Clock::pass(Barriers& barriers, int fences) {
  barriers[0] = ++now_;
  for (const int fence : {shader_abi::kFenceDevice, shader_abi::kFenceThreadgroup}) {
    if ((fences & fence) != 0) barriers[fence] = now_;
  }
}

void Clock::pass_group_barrier(int fences) { pass(group_, fences); }

void Clock::pass_lane_barrier(size_t simdgroup, int fences) {
  pass(simdgroups_[simdgroup], fences);
}

int Clock::distance(const Access& earlier, const Access& later) const {
  if (!is_from_this_group(earlier)) return 2;
  return earlier.thread / gpu::kSimdWidth == later.thread / gpu::kSimdWidth ? 0 : 1;
}

bool Clock::is_ordered(const Access& earlier, const Access& later, int fence) const {
  if (earlier.time == 0) return true;
  // Each group has its own threadgroup memory.
  if (!is_from_this_group(earlier)) return fence == shader_abi::kFenceThreadgroup;
  const int needed = earlier.writes ? fence : 0;
  if (earlier.thread == later.thread || earlier.time < group_[needed]) return true;
  return distance(earlier, later) == 0 &&
         earlier.time < simdgroups_[later.thread / gpu::kSimdWidth][needed];
}

void History::narrow_cells_to(int shift) {
  const size_t count = (bytes_ >> shift) + 1;
  // From calloc, so that pages that the kernel never reaches cost nothing.
  const std::shared_ptr<Cell[]> cells(static_cast<Cell*>(std::calloc(count, sizeof(Cell))),
                                      std::free);
  if (!cells)
    fail<MemoryError>("planish", "cannot allocate the checker's record of ", bytes_, " bytes");
  for (size_t i = 0; cells_ && i < count; ++i) cells[i] = cells_[i >> (shift_ - shift)];
  cells_ = cells;
  shift_ = shift;
}

Access History::record(const Clock& clock, size_t offset, size_t bytes, const Access& access) {
  const int shift = std::countr_zero(offset | bytes | kWidestCell);
  if (!cells_ || shift < shift_) narrow_cells_to(shift);
  const auto races = [&](const Access& earlier) {
    return !(earlier.is_atomic && access.is_atomic) && !clock.is_ordered(earlier, access, fence_);
  };

  Access rival{};
  for (Cell& cell : std::span(&cells_[offset >> shift_], bytes >> shift_)) {
    if (races(cell.write)) rival = cell.write;
    if (access.writes) {
      if (races(cell.last_read)) return cell.last_read;
      if (races(cell.other_read)) return cell.other_read;
      cell.write = access;
      continue;
    }
    const auto danger = [&](const Access& read) {
      return clock.is_ordered(read, access, fence_) ? -1 : clock.distance(read, access);
    };
    if (danger(cell.last_read) > danger(cell.other_read)) cell.other_read = cell.last_read;
    cell.last_read = access;
  }
  return rival;
}

bool History::was_written_by_this_group(const Clock& clock, size_t offset, size_t bytes) const {
  if (!cells_) return false;
  for (size_t i = offset >> shift_; i <= (offset + bytes - 1) >> shift_; ++i) {
    if (!clock.is_from_this_group(cells_[i].write)) return false;
  }
  return true;
}

}  // namespace planish::sim
