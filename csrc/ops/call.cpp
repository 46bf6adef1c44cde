#include "ops/call.h"

#include "core/fail.h"
#include "core/parallel.h"
#include "core/views.h"
#include "ops/convert.h"
#include "ops/device_choice.h"
#include "ops/transfer.h"

namespace planish {
namespace {

bool satisfies(const Array& array, Strides strides) {
  return strides == Strides::any || array.layout().is_dense();
}

// A kernel that writes a little to each row of a result this large meets all of its page faults at
// once, and would keep an interrupt waiting for seconds.
constexpr int64_t kMostUntouchedBytes = int64_t{256} << 20;

void touch_pages(std::byte* memory, int64_t bytes) {
  constexpr int64_t kPageBytes = 4096;
  constexpr double kFaultNanoseconds = 1000;
  parallel_for(bytes / kPageBytes, kFaultNanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t page = begin; page < end; ++page) memory[page * kPageBytes] = {};
  });
}

Array new_result(const Dims& shape, DType dtype, Device device, const Dims& order = {}) {
  if (!order.empty())
    return new_result(shape, dtype, device).with_layout(dense_in_order(shape, order));
  Array result = Array::empty(shape, dtype, device);
  const int64_t bytes = result.size() * bits_of(dtype) / 8;
  if (device == Device::cpu && bytes > kMostUntouchedBytes) touch_pages(result.data(), bytes);
  return result;
}

}  // namespace

Call::Call(std::string_view operation, Device home, const Signature& signature,
           const Stretch& stretch, const Placement& placement)
    : operation_(operation),
      signature_(signature),
      stretch_(stretch),
      out_(placement.out),
      checks_out_(out_ != nullptr && !placement.out_is_fresh),
      device_(choose_device(operation, home, placement.device, signature.workload)),
      was_moved_(device_ != Device::cpu && planish::was_moved(device_, home, placement.device)),
      result_device_(placement.result_device.value_or(placement.device.value_or(home))),
      record_(operation, device_),
      views_(device_) {}

// Only a call that is going to wait may let the GPU at memory that the caller can change.
std::optional<Array> Call::shared_view(const Array& array) {
  const bool waits = (out_ != nullptr ? out_->device() : result_device_) == Device::cpu;
  if (!waits || array.device() != Device::cpu || !views_.are_possible()) return std::nullopt;
  return views_.view_of(array);
}

const Array& Call::input(const Array& array, Strides strides, std::optional<DType> dtype) {
  const Array* staged = &array;
  const auto stage = [&](Array copy) { staged = &staged_inputs_.emplace_front(std::move(copy)); };

  const DType wanted = dtype.value_or(array.dtype());
  if (array.device() != device_) {
    // Only the host can read these.
    if (array.storage().swaps_bytes) stage(dense_copy(array, array.dtype()));
    if (is_double_precision(array.dtype())) stage(dense_copy(*staged, wanted));
    std::optional<Array> view = shared_view(*staged);
    if (!view)
      view = strides == Strides::any ? move_as_stored(*staged, device_) : staged->to(device_);
    stage(std::move(*view));
  }
  if (staged->dtype() != wanted || !satisfies(*staged, strides)) stage(dense_copy(*staged, wanted));

  if (checks_out_) {
    const Array& memory_read = was_moved_ || views_.holds(*staged) ? array : *staged;
    overlap_ = std::max(overlap_, overlap_of(memory_read, *out_));
  }
  return *staged;
}

const Array& Call::output(Strides strides, InPlace in_place, const Dims& order) {
  const Dims& shape = result().shape;
  const DType dtype = result().dtype;
  if (out_ != nullptr) {
    if (checks_out_) check_out(operation_, *out_, shape, dtype);
    const Overlap allowed =
        in_place == InPlace::safe && !was_moved_ ? Overlap::exact : Overlap::none;
    if (satisfies(*out_, strides) && overlap_ <= allowed) {
      if (out_->device() == device_) return *out_;
      shared_output_ = shared_view(*out_);
    }
  } else if (result_device_ == Device::cpu && views_.are_possible()) {
    shared_output_ = shared_view(new_output_.emplace(new_result(shape, dtype, Device::cpu, order)));
  }
  if (shared_output_) return *shared_output_;
  return new_output_.emplace(new_result(shape, dtype, device_, order));
}

Array Call::finish() {
  views_.wait();
  if (out_ == nullptr) {
    Array& result = new_output_.value();
    return result.device() == result_device_ ? std::move(result) : deliver(result);
  }
  if (new_output_) transfer_into(*new_output_, *out_);
  return *out_;
}

const std::vector<Array>& Call::other_outputs() {
  for (const Spec& spec : std::span(signature_.other_results).subspan(other_outputs_.size())) {
    other_outputs_.push_back(new_result(spec.shape, spec.dtype, device_));
  }
  return other_outputs_;
}

void Call::check_other_outs(std::span<const Array* const> outs) const {
  for (size_t index = 0; index < outs.size(); ++index) {
    if (outs[index] == nullptr) continue;
    const Spec& spec = signature_.other_results[index];
    check_out(operation_, *outs[index], spec.shape, spec.dtype);
    const auto overlaps = [&](const Array* other) {
      return other != nullptr && overlap_of(*other, *outs[index]) != Overlap::none;
    };
    if (overlaps(out_) || std::ranges::any_of(outs.first(index), overlaps)) {
      fail<ValueError>(operation_, "two arrays of out lie in the same memory");
    }
  }
}

std::vector<Array> Call::finish_all(std::span<const Array* const> other_outs) {
  std::vector<Array> results{finish()};
  for (size_t index = 0; index < other_outputs().size(); ++index) {
    const Array* out = index < other_outs.size() ? other_outs[index] : nullptr;
    if (out != nullptr) transfer_into(other_outputs_[index], *out);
    results.push_back(out != nullptr ? *out : deliver(other_outputs_[index]));
  }
  return results;
}

Array Call::deliver(const Array& result) const {
  return move_as_stored(result, is_double_precision(result.dtype()) ? Device::cpu : result_device_);
}

}  // namespace planish
