// Zeroed memory straight from the system, of which only the pages that are written take up room.
#pragma once

#include <cstddef>
#include <span>

namespace planish::sim {

class Pages {
 public:
  // Touching the addresses just below them is a crash, which ends a stack that overflows.
  // Throws MemoryError.
  explicit Pages(size_t bytes);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::byte* data() const;

 private:
  size_t mapped_bytes_;
  std::byte* mapped_;
};

// Most of the time of a large, simple launch would otherwise go to page faults.
void prefer_huge_pages(std::span<std::byte> pages);

}  // namespace planish::sim
