// Watches each load and store of the groups that one worker runs. The kernel works on copies of its
// buffers, so a faulty one changes nothing.
#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drivers/sim/address_space.h"
#include "drivers/sim/fault_log.h"
#include "drivers/sim/history.h"
#include "drivers/sim/module.h"

namespace planish::sim {

// A buffer, a threadgroup variable or a table.
struct Region {
  std::string name;
  size_t element_bytes;
  size_t bytes;
  int64_t origin = 0;  // the offset of the element that the kernel knows as 0
  std::byte* start = nullptr;
  std::shared_ptr<History> history = nullptr;  // null if it is read-only
  bool is_threadgroup = false;
  // Of an output that starts with no value: the least offset that was read before it had one.
  std::shared_ptr<size_t> first_blank_read = nullptr;

  // Of an access that runs over the end, this is the first element that is outside.
  Element element_at(const void* address, size_t access_bytes) const;
};

// Thrown after a fault that the group, or the whole launch, cannot go on from.
struct GroupEnded : std::exception {};
struct LaunchEnded : std::exception {};

class Checker {
 public:
  // `buffers` are by slot. With no log, this is one of several workers, and a fault throws
  // NeedsOneWorker: which of them came upon it first would be a matter of chance.
  Checker(const Module& module, const AddressSpace& space, std::vector<Region> buffers,
          size_t worker, FaultLog* log);

  Clock& clock() { return clock_; }
  void start_group(int64_t group);
  void run_thread(unsigned thread, const shader_abi::Trail* trail, const std::byte* stack_top) {
    stack_top_ = stack_top;
    thread_ = thread;
    trail_ = trail;
  }

  // Gives a threadgroup variable, or a copy of a table, a region of its own.
  void* add_variable(std::string_view name, size_t bytes, size_t element_bytes);
  const void* copy_of(const shader_abi::Array& table);

  bool covers(const void* address) const { return space_.slot_of(address) < AddressSpace::kSlots; }

  // A race that is allowed should get by as it does on a GPU, where threads keep nearly in step. So
  // a thread then lets all the others have a turn before it touches memory that they may write.
  bool must_yield_before(const void* address) const {
    const size_t slot = space_.slot_of(address);
    return allows_races_ && slot < regions_.size() && regions_[slot].history;
  }

  // The rest report what is wrong, and may throw GroupEnded or LaunchEnded.

  // An access that is not to the thread's own memory. An atomic update both reads and writes.
  void check(const void* address, size_t bytes, size_t alignment, bool reads, bool writes,
             bool is_atomic);

  // An access to the thread's stack, near or through one of its guarded arrays.
  void check_guarded(const void* address, size_t bytes, bool writes);

  void report_stray_index(const shader_abi::Array& array, int64_t offset, bool writes);

  // Ends a group that has run for too long.
  void check_progress();

  // Judges the last store. Call it when a group ends.
  void settle();

  void report(Fault fault);

  // What the running thread, or another one, is doing.
  Deed deed(bool writes = false, const shader_abi::Subscript* subscript = nullptr) const;
  Deed deed_of(unsigned thread, const shader_abi::Trail& trail, const std::byte* stack_top) const;

  void require_one_worker() const;

 private:
  const shader_abi::Subscript* subscript_for(const void* address) const;
  Region region_of(const shader_abi::Array& array) const;
  void report_out_of_bounds(const void* address, size_t bytes, bool writes);
  void report_race(const Region& region, const void* address, size_t bytes, Access access,
                   Access rival);

  const Module& module_;
  const AddressSpace& space_;
  std::vector<Region> regions_;  // by slot
  std::vector<std::pair<const void*, const void*>> tables_;
  size_t worker_;
  FaultLog* log_;
  bool allows_races_;
  Clock clock_;
  std::vector<uint64_t> group_starts_;  // by group, if there is a log
  int64_t group_ = 0;
  unsigned thread_ = 0;
  const shader_abi::Trail* trail_ = nullptr;
  const std::byte* stack_top_ = nullptr;
  std::chrono::duration<double> time_limit_;
  std::optional<std::chrono::steady_clock::time_point> first_poll_;

  // Lanes of a SIMD-group may all store one value, as after simd_sum. Whether they did is known
  // only once the store is done.
  struct Suspect {
    Fault fault;
    const std::byte* address;
    std::vector<std::byte> value_before;
  };
  std::optional<Suspect> suspect_;
};

}  // namespace planish::sim
