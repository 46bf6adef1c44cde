#include "drivers/sim/pages.h"

#include <sys/mman.h>

#include "core/fail.h"

namespace planish::sim {
namespace {

// More than any one frame of a shader, and a multiple of every page size.
constexpr size_t kGuardBytes = 128 << 10;

}  // namespace

Pages::Pages(size_t bytes)
    : mapped_bytes_(kGuardBytes + bytes),
      mapped_(static_cast<std::byte*>(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0))) {
  if (mapped_ == MAP_FAILED) fail<MemoryError>("planish", "sim cannot allocate ", bytes, " bytes");
  mprotect(mapped_, kGuardBytes, PROT_NONE);
}

Pages::~Pages() { munmap(mapped_, mapped_bytes_); }

std::byte* Pages::data() const { return mapped_ + kGuardBytes; }

void prefer_huge_pages([[maybe_unused]] std::span<std::byte> pages) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePageBytes = 2 << 20;
  if (pages.size() >= kHugePageBytes) madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
#endif
}

}  // namespace planish::sim
