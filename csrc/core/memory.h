// Pooled memory. Reusing a block saves the page faults of a new one, which cost more than a copy.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "core/cache.h"

namespace planish {

// Hands out blocks that return to it when their last owner lets go. Never deleted, like a Cache.
class Pool {
 public:
  // `allocate` returns null when memory has run out.
  using Allocate = std::function<std::shared_ptr<void>(size_t bytes)>;

  Pool(const std::string& name, size_t capacity, Allocate allocate, Memory memory = Memory::host);
  ~Pool() = delete;

  // A block of at least `bytes`, uninitialised. Throws MemoryError.
  std::shared_ptr<void> acquire(size_t bytes);

 private:
  std::string name_;
  Cache& idle_;
  Allocate allocate_;
};

// A cache line, and the widest vector.
inline constexpr size_t kHostAlignment = 64;

// Uninitialised and aligned to kHostAlignment. Throws MemoryError.
std::shared_ptr<void> allocate_host(size_t bytes);

// Aligned, uninitialised working memory for one scope. Each thread keeps a small arena for it,
// so that a short call takes no lock.
class Scratch {
 public:
  explicit Scratch(size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_;
  size_t arena_bytes_ = 0;
  std::shared_ptr<void> block_;  // used when the arena is full
};

// A list in Scratch, for code that must not allocate. It holds at most `capacity` items.
template <class T>
class ScratchList {
 public:
  explicit ScratchList(size_t capacity) : room_(capacity * sizeof(T)) {}
  ~ScratchList() { std::destroy(begin(), end()); }

  template <class... Arguments>
  T& add(Arguments&&... arguments) {
    T* item = std::construct_at(end(), std::forward<Arguments>(arguments)...);
    ++size_;
    return *item;
  }

  size_t size() const { return size_; }
  T* begin() const { return room_.as<T>(); }
  T* end() const { return begin() + size_; }
  T& operator[](size_t index) const { return begin()[index]; }

 private:
  Scratch room_;
  size_t size_ = 0;
};

// An aligned array of plain values, for tables and packed weights. Copies share the values.
template <class T>
class Table {
 public:
  Table() = default;
  explicit Table(size_t count) : block_(allocate_host(count * sizeof(T))), count_(count) {}

  T* data() const { return static_cast<T*>(block_.get()); }
  T& operator[](size_t index) const { return data()[index]; }
  size_t size() const { return count_; }
  size_t bytes() const { return count_ * sizeof(T); }

 private:
  std::shared_ptr<void> block_;
  size_t count_ = 0;
};

}  // namespace planish
