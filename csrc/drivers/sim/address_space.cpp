#include "drivers/sim/address_space.h"

#include <sys/mman.h>

#include <algorithm>

#include "core/fail.h"
#include "drivers/sim/pages.h"

namespace planish::sim {
namespace {

// Half a slot is twice what a 32-bit index of 16-byte vectors can reach.
constexpr int kWidestShift = 38;

// A multiple of every page size. Each buffer lies this much further into its slot than the last, so
// that no power of two is the distance between two of them.
constexpr size_t kStagger = 3 << 16;
constexpr size_t kMostStagger = (AddressSpace::kSlots + 1) * kStagger;

constexpr size_t kWorkerStride = AddressSpace::kMostWorkerBytes + 2 * AddressSpace::kMarginBytes;

}  // namespace

// Narrower slots serve where addresses are limited, as by `ulimit -v`.
AddressSpace::AddressSpace(size_t longest_buffer, size_t workers) : shift_(kWidestShift) {
  const size_t needed = std::max(longest_buffer, workers * kWorkerStride) + kMostStagger;
  for (; size_t{1} << (shift_ - 1) >= needed; --shift_) {
    void* base =
        mmap(nullptr, kSlots << shift_, PROT_READ, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    base_ = static_cast<std::byte*>(base);
    if (base != MAP_FAILED) return;
  }
  fail<MemoryError>("planish", "cannot reserve the addresses that the checker needs");
}

AddressSpace::~AddressSpace() { munmap(base_, kSlots << shift_); }

std::byte* AddressSpace::place(size_t slot, size_t bytes, size_t worker) const {
  std::byte* start = base_ + (slot << shift_) + (size_t{1} << (shift_ - 1)) +
                     (slot + 1) * kStagger + worker * kWorkerStride;
  if (slot >= kSlots ||
      mprotect(start - kMarginBytes, bytes + 2 * kMarginBytes, PROT_READ | PROT_WRITE) != 0) {
    fail<MemoryError>("planish", "the checker has no room for a buffer of ", bytes, " bytes");
  }
  prefer_huge_pages({start, bytes});
  return start;
}

}  // namespace planish::sim
