// One run of an operation: chooses the device, brings the operands there, checks `out`, and
// delivers the results.
#pragma once

#include <forward_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/float_mode.h"
#include "core/operands.h"
#include "core/trace.h"
#include "gpu/host_views.h"
#include "ops/workload.h"
#include "planish/array.h"

namespace planish {

// What a kernel can address. An operand that falls short goes through a dense copy.
enum class Strides : uint8_t { any, dense };

// Whether a kernel is right when its output is exactly one of its inputs.
enum class InPlace : uint8_t { unsafe, safe };

struct Spec {
  Dims shape;
  DType dtype;

  double size() const {
    double count = 1;
    for (const int64_t length : shape) count *= static_cast<double>(length);
    return count;
  }
};

inline Spec spec_of(const Array& array) { return {array.shape(), array.dtype()}; }

struct Signature {
  Spec result;
  Workload workload = {};
  int data = 0;  // the input that decides the device
  std::vector<Spec> other_results = {};
};

// What an operation in a stream keeps from one piece of its result for the next, in a type of its
// own. That never changes, so a stream that has not yet taken `after` is as it was.
struct Carry {
  explicit Carry(const std::shared_ptr<const void>& kept) : before(kept), after(kept) {}

  std::shared_ptr<const void> before;  // null at the start of a signal
  std::shared_ptr<const void> after;
};

// The part of its result that a sliding operation makes, in frames from the signal's start.
struct Stretch {
  int64_t first_input = 0;  // where the frames that it is given begin
  int64_t first_output = 0;
  std::optional<int64_t> frames = std::nullopt;  // left out, all that the input gives
  Carry* carry = nullptr;                        // only in a stream, whose pieces come in order
};

class Call {
 public:
  // `home` is where the data lives. All arguments must outlive the Call.
  Call(std::string_view operation, Device home, const Signature& signature, const Stretch& stretch,
       const Placement& placement);

  Device device() const { return device_; }
  // To a GPU, unasked. Such a call leaves its inputs whole if it fails, so it can run again.
  bool was_moved() const { return was_moved_; }
  const Spec& result() const { return signature_.result; }
  const Stretch& stretch() const { return stretch_; }
  const Array* out() const { return out_; }

  // `array`, or a copy on the call's device that has `dtype`, if one is given. It may share the
  // caller's memory, so nothing may keep it after the call.
  const Array& input(const Array& array, Strides strides = Strides::any,
                     std::optional<DType> dtype = std::nullopt);

  // Where to write: `out` if the kernel can, else a new array. That has its axes in memory in
  // `order`, outermost first, or is row-major if `order` is empty, as Strides::dense needs it to
  // be. Call this after every input(), and before any write, since it checks `out`.
  const Array& output(Strides strides = Strides::any, InPlace in_place = InPlace::unsafe,
                      const Dims& order = {});

  // Where to write each result after the first: new dense arrays.
  const std::vector<Array>& other_outputs();

  void check_other_outs(std::span<const Array* const> outs) const;
  std::vector<Array> finish_all(std::span<const Array* const> other_outs);

  // The array from output(), moved to where the caller wants it.
  Array finish();

 private:
  Array deliver(const Array& result) const;
  std::optional<Array> shared_view(const Array& array);

  DefaultFloatMode float_mode_;
  std::string_view operation_;
  const Signature& signature_;
  const Stretch& stretch_;
  const Array* out_;
  bool checks_out_;
  Device device_;
  bool was_moved_;
  Device result_device_;
  CallRecord record_;
  gpu::HostViews views_;
  Overlap overlap_ = Overlap::none;
  std::forward_list<Array> staged_inputs_;
  std::optional<Array> new_output_;
  std::vector<Array> other_outputs_;
  std::optional<Array> shared_output_;  // the GPU's view of `out` or of new_output_
};

}  // namespace planish
