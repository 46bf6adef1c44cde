// A cast is a short chain of loops through float32 or int32, so that the code grows with
// the number of dtypes and not with its square.
#pragma once

#include <array>
#include <cstdint>

#include "planish/dtype.h"

namespace planish::cpu {

// Every Step takes a multiple of this many elements.
inline constexpr int kStepGranule = 32;

// Converts dense elements, in place if need be. Packed types lie one to a byte here: what is above
// them is ignored when they are read, and cleared when they are written.
using Step = void (*)(const void* source, void* destination, int64_t count);

template <class T>
struct ByDType {
  std::array<T, kDTypeCount> entries{};

  constexpr T& operator[](DType dtype) { return entries[static_cast<size_t>(dtype)]; }
  constexpr const T& operator[](DType dtype) const { return entries[static_cast<size_t>(dtype)]; }
};

// An entry is null where no route needs it.
struct CastKernels {
  ByDType<ByDType<Step>> direct;  // by source and then by destination; these saturate
  ByDType<Step> to_odd_float32;   // from what float32 cannot hold, on the way to a narrower float
  ByDType<Step> from_float32_unsaturated;
  ByDType<Step> swap_bytes;
};

// The chain between two dtypes. It is empty if the bits need no change.
class Route {
 public:
  // The most elements that a chain of several steps takes at once: few enough that the hardware
  // overlaps one step's reads from memory with the next one's writes.
  static constexpr int64_t kChunk = 512;
  static constexpr int64_t kChunkBytes = kChunk * 16;

  constexpr Route() = default;
  static const Route& between(DType source, DType destination, bool saturate = false,
                              bool swaps_bytes = false);

  int steps() const { return count_; }

  // `count` is a multiple of kStepGranule, and at most kChunk if there are several steps.
  void run(const void* source, void* destination, int64_t count) const {
    alignas(64) char between[2][kChunkBytes];
    for (int index = 0; index < count_; ++index) {
      void* target = index + 1 == count_ ? destination : between[index % 2];
      steps_[index](source, target, count);
      source = target;
    }
  }

 private:
  Route(DType source, DType destination, bool saturate, bool swaps_bytes);

  void add(Step step) {
    if (step != nullptr) steps_[count_++] = step;
  }
  void add_cast(const CastKernels& table, DType source, DType destination, bool saturate);

  Step steps_[5]{};
  int count_ = 0;
};

inline constexpr Route kNoRoute;

}  // namespace planish::cpu
