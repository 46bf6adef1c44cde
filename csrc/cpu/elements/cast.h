// y = x.astype(dtype), rounded once. A cast is a short chain of loops through float32 or int32, so
// that the code grows with the number of dtypes and not with its square. A wide value on its way to
// a narrow float is first rounded to odd, which makes the second rounding exact.
#pragma once

#include <array>
#include <cstdint>

#include "planish/dtype.h"

namespace planish::cpu {

// Every CastLoop takes a multiple of this many elements.
inline constexpr int kCastUnroll = 32;

// Converts dense elements, in place if need be. Packed types lie one to a byte here: what is above
// them is ignored when they are read, and cleared when they are written.
using CastLoop = void (*)(const void* source, void* destination, int64_t count);

template <class T>
struct ByDType {
  std::array<T, kDTypeCount> entries{};

  constexpr T& operator[](DType dtype) { return entries[static_cast<size_t>(dtype)]; }
  constexpr const T& operator[](DType dtype) const { return entries[static_cast<size_t>(dtype)]; }
};

// An entry is null where no cast needs it.
struct CastKernels {
  ByDType<ByDType<CastLoop>> direct;  // by source and then by destination; these saturate
  ByDType<CastLoop>
      to_odd_float32;  // from what float32 cannot hold, on the way to a narrower float
  ByDType<CastLoop> from_float32_unsaturated;
  ByDType<CastLoop> swap_bytes;
};

// The chain between two dtypes. It is empty if the bits need no change.
class CastChain {
 public:
  // The most elements that a chain of several steps takes at once: few enough that the hardware
  // overlaps one step's reads from memory with the next one's writes.
  static constexpr int64_t kChunk = 512;
  static constexpr int64_t kChunkBytes = kChunk * 16;

  constexpr CastChain() = default;
  static const CastChain& between(DType source, DType destination, bool saturate = false,
                                  bool swaps_bytes = false);

  int steps() const { return count_; }

  // `count` is a multiple of kCastUnroll, and at most kChunk if there are several steps.
  void run(const void* source, void* destination, int64_t count) const {
    alignas(64) char between[2][kChunkBytes];
    for (int index = 0; index < count_; ++index) {
      void* target = index + 1 == count_ ? destination : between[index % 2];
      steps_[index](source, target, count);
      source = target;
    }
  }

 private:
  CastChain(DType source, DType destination, bool saturate, bool swaps_bytes);

  void add(CastLoop step) {
    if (step != nullptr) steps_[count_++] = step;
  }
  void add_cast(const CastKernels& table, DType source, DType destination, bool saturate);

  CastLoop steps_[5]{};
  int count_ = 0;
};

inline constexpr CastChain kNoCast;

}  // namespace planish::cpu
