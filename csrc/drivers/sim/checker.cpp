#include "drivers/sim/checker.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "core/fail.h"

namespace planish::sim {
namespace {

using Kind = Fault::Kind;
using Seconds = std::chrono::duration<double>;

constexpr size_t kWidestCell = 16;
constexpr uint64_t kTimesEachWorker = (uint64_t{1} << kTimeBits) / AddressSpace::kMostWorkers;

// A group that has already failed may be looping on the zeros that it read out of bounds.
constexpr Seconds kTimeLimitAfterFault{0.5};

Seconds time_limit() {
  const std::string text = host::environment("PLANISH_SIM_SECONDS").value_or("60");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds > 0))
    fail<ValueError>("PLANISH_SIM_SECONDS", "must be a positive number, got '", text, "'");
  return Seconds(seconds);
}

size_t offset_from(const void* start, const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
}

bool fits(size_t offset, size_t bytes, size_t room) {
  return offset <= room && bytes <= room - offset;
}

bool fits_with_margins(size_t offset, size_t bytes, size_t room, size_t margin) {
  return fits(offset + margin, bytes, room + 2 * margin);
}

int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - int64_t{value % divisor < 0};
}

Kind out_of_bounds(bool writes) {
  return writes ? Kind::write_out_of_bounds : Kind::read_out_of_bounds;
}

}  // namespace

Element Region::element_at(const void* address, size_t access_bytes) const {
  auto offset = static_cast<int64_t>(offset_from(start, address));
  if (offset >= 0 && !fits(offset, access_bytes, bytes)) offset = std::max<int64_t>(offset, bytes);
  const auto size = static_cast<int64_t>(element_bytes);
  return {name, floor_div(offset - origin, size), -origin / size,
          static_cast<int64_t>(bytes) / size, is_threadgroup};
}

Checker::Checker(const Module& module, const AddressSpace& space, std::vector<Region> buffers,
                 size_t worker, FaultLog* log)
    : module_(module),
      space_(space),
      regions_(std::move(buffers)),
      worker_(worker),
      log_(log),
      allows_races_(log != nullptr && log->may_allow(Kind::race)),
      clock_(worker * kTimesEachWorker),
      time_limit_(time_limit()) {}

void Checker::start_group(int64_t group) {
  if (clock_.now() % kTimesEachWorker > kTimesEachWorker / 2) require_one_worker();
  clock_.start_group();
  group_ = group;
  first_poll_.reset();
  suspect_.reset();
  if (log_ != nullptr) group_starts_.push_back(clock_.now());
}

void* Checker::add_variable(std::string_view name, size_t bytes, size_t element_bytes) {
  regions_.push_back(
      {std::string(name), element_bytes, bytes, 0, space_.place(regions_.size(), bytes, worker_),
       std::make_shared<History>(bytes, shader_abi::kFenceThreadgroup, kWidestCell, false), true});
  return regions_.back().start;
}

const void* Checker::copy_of(const shader_abi::Array& table) {
  for (const auto& [original, copy] : tables_) {
    if (original == table.start) return copy;
  }
  // Half of the slots are kept for buffers and variables.
  if (table.bytes > AddressSpace::kMostWorkerBytes || tables_.size() >= AddressSpace::kSlots / 2)
    return table.start;
  Region region = region_of(table);
  region.start = space_.place(regions_.size(), table.bytes, worker_);
  std::memcpy(region.start, table.start, table.bytes);
  regions_.push_back(std::move(region));
  return tables_.emplace_back(table.start, regions_.back().start).second;
}

Region Checker::region_of(const shader_abi::Array& array) const {
  return {std::string(module_.location_of(array.site).token), array.element_bytes, array.bytes, 0,
          static_cast<std::byte*>(const_cast<void*>(array.start))};
}

const shader_abi::Subscript* Checker::subscript_for(const void* address) const {
  const shader_abi::Frame* frame = trail_->frame;
  if (frame == nullptr) return nullptr;
  const unsigned count = frame->subscript_count;
  for (unsigned back = 1; back <= std::min(count, shader_abi::kSubscriptsKept); ++back) {
    const auto& subscript = frame->subscripts[(count - back) % shader_abi::kSubscriptsKept];
    if (offset_from(subscript.element, address) < subscript.bytes) return &subscript;
  }
  return nullptr;
}

void Checker::check(const void* address, size_t bytes, size_t alignment, bool reads, bool writes,
                    bool is_atomic) {
  const size_t slot = space_.slot_of(address);
  if (slot >= regions_.size()) return report_out_of_bounds(address, bytes, writes);
  const Region& region = regions_[slot];
  const size_t offset = offset_from(region.start, address);
  if (!fits(offset, bytes, region.bytes)) return report_out_of_bounds(address, bytes, writes);

  const auto report_kind = [&](Kind kind) {
    report({kind, deed(writes, subscript_for(address)), region.element_at(address, bytes),
            std::nullopt, bytes});
  };
  // The compiler reports any 16 bytes as aligned, a pair of longs in an argument struct included.
  const bool holds_structs = region.element_bytes > 16;
  if ((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) != 0 && !holds_structs)
    report_kind(Kind::misaligned);
  if (!region.history && writes) report_kind(Kind::read_only);
  if (!region.history || bytes == 0) return;

  // The last quarter may be the padding of a three-component vector.
  if (reads && region.is_threadgroup &&
      !region.history->was_written_by_this_group(clock_, offset, bytes - bytes / 4)) {
    report_kind(Kind::uninitialised);
  }
  if (reads && region.first_blank_read && !region.history->was_written(offset)) {
    require_one_worker();
    *region.first_blank_read = std::min(*region.first_blank_read, offset);
  }
  if (writes && suspect_) settle();
  const shader_abi::Subscript* subscript = subscript_for(address);
  const unsigned site = subscript != nullptr       ? subscript->site
                        : trail_->frame != nullptr ? trail_->frame->site
                                                   : 0;
  const Access access{clock_.now(), site >> kSiteBits == 0 ? site : 0, thread_, writes, is_atomic};
  const Access rival = region.history->record(clock_, offset, bytes, access);
  if (rival.time != 0) report_race(region, address, bytes, access, rival);
}

// The pointer that was subscripted says which region was meant, however far the index went.
void Checker::report_out_of_bounds(const void* address, size_t bytes, bool writes) {
  const shader_abi::Subscript* subscript = subscript_for(address);
  const void* base = subscript != nullptr ? subscript->base : address;
  Fault fault{out_of_bounds(writes), deed(writes, subscript)};
  fault.is_fatal = writes || !covers(address);
  if (const size_t slot = space_.slot_of(base); slot < regions_.size()) {
    const Region& region = regions_[slot];
    fault.element = region.element_at(address, bytes);
    fault.is_fatal &= !fits_with_margins(offset_from(region.start, address), bytes, region.bytes,
                                         AddressSpace::kMarginBytes);
  }
  if (!fault.element) check_guarded(address, bytes, writes);
  report(std::move(fault));
}

void Checker::check_guarded(const void* address, size_t bytes, bool writes) {
  const shader_abi::Subscript* subscript = subscript_for(address);
  for (const auto* guarded = trail_->guarded; guarded != nullptr; guarded = guarded->earlier) {
    const shader_abi::Array& array = guarded->array;
    const size_t offset = offset_from(array.start, address);
    const bool is_near = fits_with_margins(offset, bytes, array.bytes, shader_abi::kMarginBytes);
    const bool is_meant =
        subscript != nullptr && offset_from(array.start, subscript->base) <= array.bytes;
    if (fits(offset, bytes, array.bytes) || (!is_near && !is_meant)) continue;
    return report({out_of_bounds(writes), deed(writes, subscript),
                   region_of(array).element_at(address, bytes), std::nullopt, bytes, !is_near});
  }
}

void Checker::report_stray_index(const shader_abi::Array& array, int64_t offset, bool writes) {
  Fault fault{out_of_bounds(writes), deed(writes), region_of(array).element_at(array.start, 0)};
  fault.element->index = floor_div(offset, static_cast<int64_t>(array.element_bytes));
  fault.deed.sites[0] = array.site;
  report(std::move(fault));
}

void Checker::report_race(const Region& region, const void* address, size_t bytes, Access access,
                          Access rival) {
  const int64_t rivals_group = clock_.is_from_this_group(rival)
                                   ? group_
                                   : std::ranges::upper_bound(group_starts_, uint64_t{rival.time}) -
                                         group_starts_.begin() - 1;
  Fault race{Kind::race, deed(access.writes, subscript_for(address)),
             region.element_at(address, bytes),
             Deed{rivals_group,
                  static_cast<unsigned>(rival.thread),
                  {static_cast<unsigned>(rival.site)},
                  rival.writes != 0}};
  const bool is_one_store = access.writes && rival.writes && rival.site == access.site &&
                            clock_.distance(rival, access) == 0;
  if (!is_one_store) return report(std::move(race));
  const auto* start = static_cast<const std::byte*>(address);
  suspect_ = Suspect{std::move(race), start, {start, start + bytes}};
}

void Checker::settle() {
  std::optional<Suspect> suspect = std::exchange(suspect_, std::nullopt);
  if (suspect &&
      !std::equal(suspect->value_before.begin(), suspect->value_before.end(), suspect->address)) {
    report(std::move(suspect->fault));
  }
}

void Checker::check_progress() {
  const auto now = std::chrono::steady_clock::now();
  const Seconds taken = now - first_poll_.value_or(now);
  if (!first_poll_) first_poll_ = now;
  if (taken > time_limit_) report({.kind = Kind::endless, .deed = deed(), .is_fatal = true});
  if (taken > kTimeLimitAfterFault && log_ != nullptr && log_->fails()) throw LaunchEnded();
}

void Checker::require_one_worker() const {
  if (log_ == nullptr) throw NeedsOneWorker();
}

void Checker::report(Fault fault) {
  require_one_worker();
  const bool ends_group = fault.is_fatal;
  const bool ends_launch = fault.kind == Kind::crash || fault.kind == Kind::endless;
  log_->add(std::move(fault));
  if (ends_launch) throw LaunchEnded();
  if (ends_group) throw GroupEnded();
}

Deed Checker::deed(bool writes, const shader_abi::Subscript* subscript) const {
  Deed found = deed_of(thread_, *trail_, stack_top_);
  found.writes = writes;
  if (subscript != nullptr) found.sites[0] = subscript->site;
  return found;
}

// The kernel may have written over its frames, so none outside its stack is believed.
Deed Checker::deed_of(unsigned thread, const shader_abi::Trail& trail,
                      const std::byte* stack_top) const {
  constexpr size_t kMostCalls = 16;
  Deed found{group_, thread, {}};
  for (const shader_abi::Frame* frame = trail.frame; found.sites.size() < kMostCalls;
       frame = frame->caller) {
    const size_t depth = offset_from(frame, stack_top);
    if (depth < sizeof *frame || depth > kStackBytes / 4 * 3) break;
    found.sites.push_back(frame->site);
  }
  if (found.sites.empty()) found.sites.push_back(0);
  return found;
}

}  // namespace planish::sim
