#include "drivers/sim/checker.h"

#include <cstring>

#include "drivers/msl/sim_abi.h"

namespace planish::sim {

const Region& Checker::add(Region region) {
  // A view keeps the alignment that it has in its buffer.
  const size_t skew = reinterpret_cast<uintptr_t>(region.source) % 16;
  region.start = space_.place(regions_.size(), region.bytes, displaced_) + skew;
  if (!region.is_threadgroup()) std::memcpy(region.start, region.source, region.bytes);
  if (region.is_writable) {
    region.history.emplace(region.bytes, region.is_threadgroup() ? shader_abi::kFenceThreadgroup
                                                                 : shader_abi::kFenceDevice);
  }
  return regions_.emplace_back(std::move(region));
}

void Checker::copy_out() const {
  for (const Region& region : regions_) {
    if (region.is_writable && !region.is_threadgroup())
      std::memcpy(region.source, region.start, region.bytes);
  }
}

void Checker::check(uintptr_t address, size_t bytes, size_t alignment, bool reads,
                    const Access& access) {
  const auto fault = [&](Fault::Kind kind) { return Fault{kind, address, bytes, access}; };
  const size_t slot = space_.slot_of(address);
  if (slot >= regions_.size()) throw fault(Fault::Kind::out_of_bounds);
  Region& region = regions_[slot];
  const size_t offset = address - reinterpret_cast<uintptr_t>(region.start);
  if (offset > region.bytes || bytes > region.bytes - offset)
    throw fault(Fault::Kind::out_of_bounds);

  // The compiler reports any 16 bytes as aligned, a pair of longs in an argument struct included.
  const bool holds_structs = region.element_bytes > 16;
  if (address % alignment != 0 && !holds_structs) throw fault(Fault::Kind::misaligned);
  if (!region.is_writable && access.writes) throw fault(Fault::Kind::read_only);
  if (!region.is_writable || bytes == 0) return;

  // The last quarter may be the padding of a three-component vector.
  if (reads && region.is_threadgroup() &&
      !region.history->was_written_by_this_group(clock_, offset, bytes - bytes / 4)) {
    throw fault(Fault::Kind::unwritten);
  }
  if (access.writes) settle();
  const Access rival = region.history->record(clock_, offset, bytes, access);
  if (rival.time == 0) return;

  Fault race = fault(Fault::Kind::race);
  race.rival = rival;
  const bool is_one_store = access.writes && rival.writes && rival.code == access.code &&
                            clock_.distance(rival, access) == 0;
  if (!is_one_store) throw Fault(race);
  suspect_ = race;
  value_before_.assign(region.start + offset, region.start + offset + bytes);
}

void Checker::settle() {
  if (!suspect_) return;
  if (std::memcmp(reinterpret_cast<void*>(suspect_->address), value_before_.data(),
                  value_before_.size()) != 0) {
    throw Fault(*suspect_);
  }
  suspect_.reset();
}

}  // namespace planish::sim
