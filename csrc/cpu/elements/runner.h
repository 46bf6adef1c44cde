// Applies conversions and a function to dense runs of elements.
#pragma once

#include <algorithm>
#include <cstddef>

#include "cpu/elements/cast.h"

namespace planish::cpu {

// The output, then two inputs. An operation with one input names it twice.
inline constexpr size_t kOperands = 3;

// Packed types lie one to a byte in a run.
constexpr int64_t unpacked_bytes(int bits) { return bits < 8 ? 1 : bits / 8; }

// An input that is one value. Its pointer has that value kLargestGranule times, and never moves.
enum class Still : uint8_t { none, first, second };

// A function of dense elements, which may work in place. With one input it ignores `second`, and
// that input is never still.
struct ElementFunction {
  void (*run)(const void* first, const void* second, void* result, int64_t count, Still) = nullptr;
  int granule = kStepGranule;  // a power of two that `count` is a multiple of
  float nanoseconds = 0;       // roughly, for each element
};

inline constexpr ElementFunction kNoFunction;
inline constexpr int kLargestGranule = 64;

// What is done to each element: each input's route, then, if there is one, the function and the
// output's route. With nothing in it, it is a copy.
struct Recipe {
  const Route& first;
  const Route& second = kNoRoute;
  const ElementFunction& function = kNoFunction;
  const Route& result = kNoRoute;
};

// Use it under a DefaultFloatMode.
class Runner {
 public:
  using Pointers = std::array<std::byte*, kOperands>;

  // `recipe` must outlive the Runner.
  Runner(const Recipe& recipe, const std::array<DType, kOperands>& dtypes, size_t inputs)
      : recipe_(recipe),
        inputs_(inputs),
        stages_(recipe.first.steps() + recipe.second.steps() + recipe.result.steps() +
                (recipe.function.run != nullptr ? 1 : 0)),
        widths_{unpacked_bytes(bits_of(dtypes[0])), unpacked_bytes(bits_of(dtypes[1])),
                unpacked_bytes(bits_of(dtypes[2]))} {}

  bool is_copy() const { return stages_ == 0; }
  size_t inputs() const { return inputs_; }
  int64_t width(size_t operand) const { return widths_[operand]; }

  double nanoseconds_each() const {
    const int64_t bytes = widths_[0] + widths_[1] + (inputs_ == 2 ? widths_[2] : 0);
    return static_cast<double>(bytes + 4 * stages_) * kNanosecondsPerByte +
           recipe_.function.nanoseconds;
  }

  Pointers advanced(const Pointers& at, int64_t count, Still still = Still::none) const {
    return {at[0] + count * widths_[0], at[1] + (still == Still::first ? 0 : count * widths_[1]),
            at[2] + (still == Still::second ? 0 : count * widths_[2])};
  }

  // Touches exactly `count` elements of each operand that is not still.
  void run(const Pointers& at, int64_t count, Still still = Still::none) const;

 private:
  // About what one core moves through its caches.
  static constexpr double kNanosecondsPerByte = 0.015;

  // From here on, an extra step to align the stores pays.
  static constexpr int64_t kLongRunBytes = 32 << 10;

  void run_granules(const Pointers& at, int64_t count, Still still) const;
  void run_padded(const Pointers& at, int64_t count) const;

  const Recipe& recipe_;
  size_t inputs_;
  int stages_;
  std::array<int64_t, kOperands> widths_;
};

}  // namespace planish::cpu
