#include "drivers/cuda/transfers.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/parallel.h"

namespace planish::cuda {
namespace {

// Four threads fill the bus to an H100, and sixteen are slower. One thread alone beats CUDA's own
// copy only while the data fits in its cache.
constexpr int kMostCopiers = 4;
constexpr size_t kMostBytesForOneCopier = size_t{2} << 20;
constexpr double kNanosecondsPerByte = 0.1;

// Pinned for the life of the process, beside the caches and within the 256 MB that we promise.
constexpr size_t kBuffers = 4;
constexpr size_t kBufferBytes = size_t{4} << 20;

// Nothing overlaps the first piece and the last, so a transfer is cut into several, but not into
// pieces so short that their calls into CUDA show.
constexpr size_t kShortestPiece = size_t{512} << 10;

size_t piece_bytes(size_t bytes) {
  return std::clamp<size_t>(round_up(bytes / kBuffers, kShortestPiece), kShortestPiece,
                            kBufferBytes);
}

void copy_on_threads(std::byte* destination, const std::byte* source, size_t bytes) {
  const size_t part = round_up(ceil_div(bytes, kMostCopiers), kHostAlignment);
  parallel_for(ceil_div(bytes, part), part * kNanosecondsPerByte, [&](int64_t begin, int64_t end) {
    const size_t first = begin * part;
    std::memcpy(destination + first, source + first, std::min(end * part, bytes) - first);
  });
}

}  // namespace

// The staging buffers, unless another thread has them or memory cannot be pinned. Without, CUDA
// does the copy.
class Transfers::Claim {
 public:
  explicit Claim(Transfers& owner) : owner_(owner), is_ours_(!owner.claimed_.exchange(true)) {}
  ~Claim() {
    if (is_ours_) owner_.claimed_ = false;
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  bool has_buffers_for(size_t bytes) const {
    const bool pays = available_threads() > 1 || bytes <= kMostBytesForOneCopier;
    return is_ours_ && pays && (!owner_.buffers_.empty() || owner_.make_buffers());
  }

 private:
  Transfers& owner_;
  bool is_ours_;
};

bool Transfers::make_buffers() {
  void* pinned = nullptr;
  if (gpu_.api.allocate_pinned(&pinned, kBuffers * kBufferBytes) != kSuccess) return false;
  for (size_t index = 0; index < kBuffers; ++index) {
    buffers_.emplace_back(gpu_, static_cast<std::byte*>(pinned) + index * kBufferBytes);
  }
  return true;
}

void Transfers::upload(Address destination, std::span<const std::byte> source) {
  const Gpu::Current current(gpu_);
  const Claim claim(*this);
  if (!claim.has_buffers_for(source.size())) {
    Event(gpu_, gpu::Stream::ours).wait();
    return gpu_.check(gpu_.api.copy_to_device(destination, source.data(), source.size()),
                      "uploading");
  }
  const size_t piece = piece_bytes(source.size());
  for (size_t first = 0; first < source.size(); first += piece) {
    const size_t bytes = std::min(piece, source.size() - first);
    auto& [memory, last_use] = buffer(uploads_++);
    last_use.wait();
    copy_on_threads(memory, &source[first], bytes);
    gpu_.check(gpu_.api.queue_copy_to_device(destination + first, memory, bytes, nullptr),
               "uploading");
    last_use.record(gpu::Stream::ours);
  }
}

void Transfers::download(Address source, std::span<std::byte> destination) {
  const Gpu::Current current(gpu_);
  const Claim claim(*this);
  if (!claim.has_buffers_for(destination.size())) {
    Event(gpu_, gpu::Stream::ours).wait();
    return gpu_.check(gpu_.api.copy_to_host(destination.data(), source, destination.size()),
                      "reading a result");
  }
  const size_t piece = piece_bytes(destination.size());
  const size_t pieces = ceil_div(destination.size(), piece);
  const auto bytes_in = [&](size_t index) {
    return std::min(piece, destination.size() - index * piece);
  };
  size_t requested = 0;
  for (size_t index = 0; index < pieces; ++index) {
    for (; requested < std::min(index + buffers_.size(), pieces); ++requested) {
      auto& [memory, last_use] = buffer(requested);
      gpu_.check(gpu_.api.queue_copy_to_host(memory, source + requested * piece,
                                             bytes_in(requested), nullptr),
                 "reading a result");
      last_use.record(gpu::Stream::ours);
    }
    buffer(index).last_use.wait();
    copy_on_threads(&destination[index * piece], buffer(index).memory, bytes_in(index));
  }
}

}  // namespace planish::cuda
