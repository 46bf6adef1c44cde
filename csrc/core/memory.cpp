#include "core/memory.h"

#include <sys/mman.h>

#include <bit>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace planish {
namespace {

// Most of what all host caches may hold together. As the fullest, it gives way to the others.
constexpr size_t kHostPoolCapacity = size_t{200} << 20;

// Under this size malloc keeps freed memory itself, and is quicker than the pool.
constexpr size_t kSmallestPooled = size_t{64} << 10;

constexpr size_t kArenaBytes = size_t{512} << 10;
constexpr size_t kHugePageBytes = size_t{2} << 20;

// Eight sizes to each doubling, so that similar requests share blocks and waste at most an eighth.
size_t size_class(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return std::max<size_t>((bytes + step - 1) / step, 1) * step;
}

// Aligns inside a plain malloc block, which is several times quicker than posix_memalign.
std::shared_ptr<void> allocate_aligned(size_t bytes, size_t alignment) {
  size_t space = bytes + alignment;
  void* block = std::malloc(space);
  if (block == nullptr) return nullptr;
  void* start = block;
  std::align(alignment, bytes, start, space);
  return {start, [block](void*) { std::free(block); }};
}

std::shared_ptr<void> allocate_large(size_t bytes) {
  if (bytes < kHugePageBytes) return allocate_aligned(bytes, kHostAlignment);
  std::shared_ptr<void> block = allocate_aligned(bytes, kHugePageBytes);
#ifdef MADV_HUGEPAGE
  if (block) madvise(block.get(), bytes, MADV_HUGEPAGE);
#endif
  return block;
}

struct Arena {
  std::shared_ptr<void> block;
  size_t used = 0;
};

thread_local Arena arena;

}  // namespace

Pool::Pool(const std::string& name, size_t capacity, Allocate allocate, Memory memory)
    : name_(name), idle_(*new Cache(name, capacity, memory)), allocate_(std::move(allocate)) {}

std::shared_ptr<void> Pool::acquire(size_t bytes) {
  const size_t size = size_class(bytes);
  std::shared_ptr<void> block = idle_.take(key_of(size));
  if (!block) block = allocate_(size);
  if (!block) {
    clear_cache();
    block = allocate_(size);
  }
  if (!block) fail<MemoryError>("planish", "cannot allocate ", bytes, " bytes of ", name_);

  void* address = block.get();
  return {address, [this, size, block = std::move(block)](void*) mutable {
            try {
              idle_.insert(key_of(size), std::move(block), size);
            } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is just freed
            }
          }};
}

std::shared_ptr<void> allocate_host(size_t bytes) {
  if (bytes < kSmallestPooled) {
    if (auto block = allocate_aligned(bytes, kHostAlignment)) return block;
  }
  Pool& pool = made_once([] { return new Pool("host memory", kHostPoolCapacity, allocate_large); });
  return pool.acquire(bytes);
}

Scratch::Scratch(size_t bytes) {
  Arena& mine = arena;
  if (bytes > kArenaBytes - mine.used) {
    block_ = allocate_host(bytes);
    data_ = block_.get();
    return;
  }
  if (!mine.block) mine.block = allocate_host(kArenaBytes);
  data_ = static_cast<std::byte*>(mine.block.get()) + mine.used;
  arena_bytes_ = round_up(static_cast<int64_t>(bytes), kHostAlignment);
  mine.used += arena_bytes_;
}

Scratch::~Scratch() { arena.used -= arena_bytes_; }

}  // namespace planish
