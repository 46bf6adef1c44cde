// A stream holds the input frames that later results still need, and runs its operation on a
// stretch of the whole result.
#include "planish/stream.h"

#include "core/fail.h"
#include "ops/operation.h"

namespace planish {
namespace {

// A signal that one call would refuse as too short has no frames beyond those already made.
int64_t frames_in_all(const Operation& operation, const Array& held, int64_t seen, int64_t made) {
  const Sliding sliding = operation.sliding(std::array{&held}).value();
  Spec whole = spec_of(held);
  whole.shape[sliding.input_axis] = seen;
  const Array signal = outline(whole);
  try {
    return operation.infer(std::array{&signal}, {}).result.shape[sliding.result_axis];
  } catch (const ValueError&) {
    return made;
  }
}

}  // namespace

Array Stream::make(const History& input, int64_t until, Carry& carry,
                   const Placement& placement) const {
  const Array held = input.frames(operation_->name);
  return execute(*operation_, std::array{&held}, placement,
                 {input.first(), made_, until - made_, &carry});
}

Array Stream::operator()(const Array& chunk, const Placement& placement) {
  const std::array inputs{&chunk};
  operation_->infer(inputs, {.frames = 0});
  const Sliding sliding = operation_->sliding(inputs).value();
  const History input =
      input_.followed_by(operation_->name, chunk, sliding.input_axis, sliding.dtype, placement);
  const int64_t ready = operation_->frames_ready(input.end());
  Carry carry(carried_);
  Array result = make(input, ready, carry, placement);

  input_ = input.from(operation_->first_needed(input.end(), ready));
  made_ = ready;
  carried_ = std::move(carry.after);
  return result;
}

Array Stream::finish(std::optional<int64_t> length, const Placement& placement) {
  if (length && *length < made_) {
    fail<ValueError>(operation_->name, "length is ", *length,
                     ", but the stream has already returned ", made_, " samples");
  }
  const Array held = input_.frames(operation_->name);
  const int64_t until = length ? *length : frames_in_all(*operation_, held, input_.end(), made_);
  Carry carry(carried_);
  Array result = make(input_, until, carry, placement);
  reset();
  return result;
}

}  // namespace planish
