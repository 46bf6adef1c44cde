#include "gpu/host_views.h"

#include <unistd.h>

#include <algorithm>

#include "core/interrupt.h"
#include "gpu/context.h"

namespace planish::gpu {
namespace {

// One of Apple's pages. Less than that is copied in under a microsecond.
constexpr int64_t kFewestBytes = 16 << 10;

// Metal has to pin every page in the range, those between the elements included.
constexpr int64_t kMostBytesForEachUsed = 8;

}  // namespace

bool HostViews::driver_wraps() const { return Context::of(device_).hardware().wraps_host_memory; }

const HostViews::Region* HostViews::region_over(const Array& host) {
  const int64_t element = bits_of(host.dtype()) / 8;
  const Layout::Extent extent = host.layout().extent();
  const auto base = reinterpret_cast<uintptr_t>(host.storage().base);
  const int64_t spanned = (extent.last - extent.first) * element;
  if (spanned < kFewestBytes || spanned / kMostBytesForEachUsed > host.size() * element)
    return nullptr;
  if (base % element != 0) return nullptr;  // offsets count whole elements

  const uintptr_t page = getpagesize();
  auto* first = reinterpret_cast<std::byte*>((base + extent.first * element) / page * page);
  auto* last =
      reinterpret_cast<std::byte*>((base + extent.last * element + page - 1) / page * page);
  for (const Region& region : regions_) {
    if (region.pages.data() <= first && last <= region.pages.data() + region.pages.size())
      return &region;
  }
  const std::span pages(first, last);
  std::shared_ptr<Buffer> buffer = Context::of(device_).driver().wrap(pages);
  if (!buffer) return nullptr;
  regions_.push_back({pages, std::move(buffer), host.storage().owner});
  return &regions_.back();
}

std::optional<Array> HostViews::view_of(const Array& host) {
  if (is_packed(host.dtype()) || host.size() == 0) return std::nullopt;
  const Region* region = region_over(host);
  if (region == nullptr) return std::nullopt;
  Layout layout = host.layout();
  layout.offset = (host.data() - region->pages.data()) / (bits_of(host.dtype()) / 8);
  return Array({device_, region->buffer.get(), region->buffer, host.writable()}, host.dtype(),
               layout);
}

bool HostViews::holds(const Array& array) const {
  return std::ranges::any_of(
      regions_, [&](const Region& region) { return region.buffer.get() == array.storage().base; });
}

void HostViews::wait() const {
  if (regions_.empty()) return;
  const Uninterruptible while_the_gpu_has_the_memory;
  Context::of(device_).driver().wait();
}

void HostViews::wait_ignoring_errors() const noexcept {
  try {
    wait();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call reports it
  }
}

}  // namespace planish::gpu
