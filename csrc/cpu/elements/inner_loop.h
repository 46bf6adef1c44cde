// The inner loop of an element-wise operation, as numpy's ufuncs have one. On dense elements:
//
//   out[i] = cast_result(function(cast_first(a[i]), cast_second(b[i])))
//
// Each stage is a SIMD loop of its own, and a chunk passes through them all while it is in L1.
#pragma once

#include <algorithm>
#include <cstddef>

#include "cpu/elements/cast.h"

namespace planish::cpu {

// The output, then two inputs. An operation with one input names it twice.
inline constexpr size_t kOperands = 3;

// Packed types lie one to a byte here.
constexpr int64_t unpacked_bytes(int bits) { return bits < 8 ? 1 : bits / 8; }

// An input that is one value. Its pointer has that value kLargestUnroll times, and never moves.
enum class Broadcast : uint8_t { none, first, second };

// A function of dense elements, which may work in place. With one input it ignores `second`, and
// that input is never broadcast.
struct ElementFunction {
  void (*run)(const void* first, const void* second, void* result, int64_t count,
              Broadcast) = nullptr;
  int unroll = kCastUnroll;  // a power of two that `count` is a multiple of
  float nanoseconds = 0;     // roughly, for each element
};

inline constexpr ElementFunction kNoFunction;
inline constexpr int kLargestUnroll = 64;

// What is done to each element: each input's cast, then, if there is one, the function and the
// result's cast. With nothing in it, it is a copy.
struct ElementStages {
  const CastChain& first;
  const CastChain& second = kNoCast;
  const ElementFunction& function = kNoFunction;
  const CastChain& result = kNoCast;
};

// Use it under a DefaultFloatMode.
class InnerLoop {
 public:
  using Pointers = std::array<std::byte*, kOperands>;

  // `stages` must outlive the InnerLoop.
  InnerLoop(const ElementStages& stages, const std::array<DType, kOperands>& dtypes, size_t inputs)
      : stages_(stages),
        inputs_(inputs),
        stage_count_(stages.first.steps() + stages.second.steps() + stages.result.steps() +
                     (stages.function.run != nullptr ? 1 : 0)),
        widths_{unpacked_bytes(bits_of(dtypes[0])), unpacked_bytes(bits_of(dtypes[1])),
                unpacked_bytes(bits_of(dtypes[2]))} {}

  bool is_copy() const { return stage_count_ == 0; }
  size_t inputs() const { return inputs_; }
  int64_t width(size_t operand) const { return widths_[operand]; }

  double nanoseconds_each() const {
    const int64_t bytes = widths_[0] + widths_[1] + (inputs_ == 2 ? widths_[2] : 0);
    return static_cast<double>(bytes + 4 * stage_count_) * kNanosecondsPerByte +
           stages_.function.nanoseconds;
  }

  Pointers advanced(const Pointers& at, int64_t count,
                    Broadcast broadcast = Broadcast::none) const {
    return {at[0] + count * widths_[0],
            at[1] + (broadcast == Broadcast::first ? 0 : count * widths_[1]),
            at[2] + (broadcast == Broadcast::second ? 0 : count * widths_[2])};
  }

  // Touches exactly `count` elements of each operand that is not broadcast.
  void run(const Pointers& at, int64_t count, Broadcast broadcast = Broadcast::none) const;

 private:
  // About what one core moves through its caches.
  static constexpr double kNanosecondsPerByte = 0.015;

  // From here on, peeling a few elements to align the stores pays.
  static constexpr int64_t kLongLoopBytes = 32 << 10;

  void run_unrolled(const Pointers& at, int64_t count, Broadcast broadcast) const;
  void run_padded(const Pointers& at, int64_t count) const;

  const ElementStages& stages_;
  size_t inputs_;
  int stage_count_;
  std::array<int64_t, kOperands> widths_;
};

}  // namespace planish::cpu
