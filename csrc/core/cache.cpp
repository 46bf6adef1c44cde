#include "core/cache.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace planish {
namespace {

// The list node, index node and key of an entry, roughly. Counting them bounds the entries too.
constexpr size_t kEntryOverhead = 256;

// Of the 256 MB that we promise, this leaves an eighth for the rounding up of blocks, and a tenth
// for the gaps that the small tables of dropped plans leave in malloc's heap.
constexpr size_t kAllHostCachesBytes = 208'000'000;

// Guarded by tables_mutex().
std::vector<Cache*>& all_caches() {
  static auto* caches = new std::vector<Cache*>;
  return *caches;
}

}  // namespace

Cache::Cache(std::string name, size_t capacity, Memory memory)
    : name_(std::move(name)), capacity_(capacity), memory_(memory) {
  const std::scoped_lock lock(tables_mutex());
  all_caches().push_back(this);
}

std::shared_ptr<void> Cache::find(std::string_view key) {
  const std::scoped_lock lock(tables_mutex());
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->value;
}

std::shared_ptr<void> Cache::take(std::string_view key) {
  Entries removed;
  const std::scoped_lock lock(tables_mutex());
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  remove(found->second, removed);
  return std::move(removed.front().value);
}

void Cache::insert(std::string_view key, std::shared_ptr<void> value, size_t bytes) {
  bytes += kEntryOverhead;
  if (bytes > capacity_) return;
  Entries removed;
  Entries added;
  added.push_back({std::string(key), std::move(value), bytes});

  const std::scoped_lock lock(tables_mutex());
  while (bytes_ + bytes > capacity_) remove(std::prev(entries_.end()), removed);
  index_.emplace(added.front().key, added.begin());
  entries_.splice(entries_.begin(), added);
  bytes_ += bytes;
  trim_host_caches(removed);
}

void Cache::trim_host_caches(Entries& removed) {
  while (true) {
    size_t total = 0;
    Cache* fullest = nullptr;
    for (Cache* cache : all_caches()) {
      if (cache->memory_ != Memory::host) continue;
      total += cache->bytes_;
      if (fullest == nullptr || cache->bytes_ > fullest->bytes_) fullest = cache;
    }
    if (total <= kAllHostCachesBytes) return;
    fullest->remove(std::prev(fullest->entries_.end()), removed);
  }
}

void Cache::clear() {
  Entries removed;
  const std::scoped_lock lock(tables_mutex());
  index_.clear();
  removed.swap(entries_);
  bytes_ = 0;
}

void Cache::remove(Entries::iterator entry, Entries& removed) {
  auto indexed = index_.equal_range(entry->key).first;
  while (indexed->second != entry) ++indexed;
  index_.erase(indexed);
  bytes_ -= entry->bytes;
  removed.splice(removed.end(), entries_, entry);
}

std::vector<CacheInfo> cache_info() {
  std::vector<CacheInfo> rows;
  const std::scoped_lock lock(tables_mutex());
  for (const Cache* cache : all_caches()) {
    rows.push_back({cache->name_, cache->entries_.size(), cache->bytes_, cache->capacity_});
  }
  return rows;
}

void clear_cache() {
  std::vector<Cache*> caches;
  {
    const std::scoped_lock lock(tables_mutex());
    caches = all_caches();
  }
  // Twice, because a dropped plan returns its buffers to a pool.
  for (int pass = 0; pass < 2; ++pass) {
    for (Cache* cache : caches) cache->clear();
  }
#ifdef __GLIBC__
  malloc_trim(0);  // or it would keep most of what plans have freed
#endif
}

}  // namespace planish
