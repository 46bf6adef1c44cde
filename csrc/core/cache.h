// Caches capped in bytes, which cache_info() lists and clear_cache() empties.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "core/float_mode.h"
#include "core/fork.h"
#include "planish/runtime.h"

namespace planish {

// Whose memory a cache fills. Of the devices, only cuda has memory of its own.
enum class Memory : uint8_t { host, cuda };

// Keeps shared values under byte-string keys, and drops the least recently used. Thread-safe.
// Make one with `new`, in made_once(), and never delete it: other threads may use it while the
// process exits. Caches of host memory also share one limit, and the fullest gives way.
class Cache {
 public:
  Cache(std::string name, size_t capacity, Memory memory = Memory::host);
  ~Cache() = delete;

  // The value under `key`, made by `make()` if there is none. A Value has `size_t bytes() const`.
  // `make` runs unlocked, so it may use caches, and two threads may both run it.
  template <class Value, class Make>
  std::shared_ptr<const Value> get(std::string_view key, const Make& make) {
    if (auto found = find(key)) return std::static_pointer_cast<const Value>(std::move(found));
    const DefaultFloatMode for_every_later_caller;
    auto value = std::make_shared<Value>(make());
    insert(key, value, value->bytes());
    return value;
  }

  std::shared_ptr<void> find(std::string_view key);

  // Removes and returns one value under `key`, or null.
  std::shared_ptr<void> take(std::string_view key);

  // A key may hold several values. One larger than the whole cache is not kept.
  void insert(std::string_view key, std::shared_ptr<void> value, size_t bytes);

  void clear();

 private:
  friend std::vector<CacheInfo> cache_info();

  struct Entry {
    std::string key;
    std::shared_ptr<void> value;
    size_t bytes;
  };
  using Entries = std::list<Entry>;

  // Entries leave through `removed`, so that their values die after the lock is released.
  void remove(Entries::iterator entry, Entries& removed);

  static void trim_host_caches(Entries& removed);

  std::string name_;
  size_t capacity_;
  Memory memory_;
  size_t bytes_ = 0;
  Entries entries_;  // most recently used first
  std::unordered_multimap<std::string_view, Entries::iterator> index_;
};

// A value's bytes as a key. The value must outlive the key.
template <class Plain>
  requires std::has_unique_object_representations_v<Plain>
std::string_view key_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace planish
