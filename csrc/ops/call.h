// The steps that every operation shares: choose the device, bring the operands there, check `out`,
// and deliver the result.
//
//   Call call("scale", x, placement);
//   const Array& input = call.input(x);
//   const Array& output = call.output(x.shape(), x.dtype());
//   if (output.size() > 0) run_on(call.device(), input, output);
//   return call.finish();
#pragma once

#include <forward_list>
#include <optional>
#include <string_view>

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

class Call {
 public:
  // `data` is the operand that decides the device. All arguments must outlive the Call.
  Call(std::string_view operation, const Array& data, const Placement& placement,
       const Workload& workload = {});

  Device device() const { return device_; }

  // `array`, or a copy on the call's device that has `dtype`, if one is given. It may share the
  // caller's memory, so nothing may keep it after the call.
  const Array& input(const Array& array, Strides strides = Strides::any,
                     std::optional<DType> dtype = std::nullopt);

  // Where to write: `out` if the kernel can, else a new array. That has its axes in memory in
  // `order`, outermost first, or is row-major if `order` is empty, as Strides::dense needs it to
  // be. Call this after every input(), and before any write, since it checks `out`.
  const Array& output(const Dims& shape, DType dtype, Strides strides = Strides::any,
                      InPlace in_place = InPlace::unsafe, const Dims& order = {});

  // The array from output(), moved to where the caller wants it.
  Array finish();

  // For operations with several results, which they allocate on device() themselves.
  Array deliver(const Array& result) const;

 private:
  std::optional<Array> shared_view(const Array& array);

  DefaultFloatMode float_mode_;
  std::string_view operation_;
  const Array* out_;
  bool checks_out_;
  Device device_;
  Device result_device_;
  CallRecord record_;
  gpu::HostViews views_;
  Overlap overlap_ = Overlap::none;
  std::forward_list<Array> staged_inputs_;
  std::optional<Array> new_output_;
  std::optional<Array> shared_output_;  // the GPU's view of `out` or of new_output_
};

}  // namespace planish
