// A view of a placeholder, as an operation. Its inputs are the array, and then its parameters as
// integers with no axes, so that a parameter may be a length that is only known at the call.
#pragma once

#include "core/choice.h"
#include "ops/operation.h"

namespace planish {

struct View final : Copyable<View> {
  // The parameters are those of Array's method, with an axis counted from the start. `expand` puts
  // in an axis of one. That of `view` is an empty array of the new dtype.
  enum class Kind : uint8_t {
    reshape,
    transpose,
    broadcast_to,
    slice,
    select,
    expand,
    window,
    view
  };

  static constexpr Choice<Kind> kKinds[] = {{"reshape", Kind::reshape},
                                            {"transpose", Kind::transpose},
                                            {"broadcast_to", Kind::broadcast_to},
                                            {"slice", Kind::slice},
                                            {"select", Kind::select},
                                            {"expand", Kind::expand},
                                            {"window", Kind::window},
                                            {"view", Kind::view}};

  explicit View(Kind kind) : Copyable(name_in(kKinds, kind)), kind(kind) {}

  // The view itself. `shape` is that of the result, or of the piece of it that the input gives.
  Array of(Operands inputs, const Dims& shape, const Stretch& stretch) const;

  Signature infer(Operands inputs, const Stretch& stretch) const override;
  void run(Call& call, Operands inputs) const override;
  std::vector<Keyword> keywords() const override { return {}; }
  std::optional<int> source_axis(Operands inputs, int input, int axis) const override;
  std::optional<Sliding> sliding(Operands inputs) const override;
  int64_t frames_ready(int64_t seen) const override;
  int64_t first_needed(int64_t seen, int64_t made) const override;

  // The frames that a slice drops from each end.
  struct Trim {
    bool operator==(const Trim&) const = default;

    int64_t start;
    int64_t end;
  };

  // Empty but for a slice of consecutive frames.
  std::optional<Trim> trim_of(Operands inputs) const;

  Kind kind;
  std::optional<Trim> trim;  // given once the lengths are known, so that it can slide
};

// Whether views of this array are to be recorded.
inline bool is_traced(const Array& array) {
  return array.device() == Device::placeholder && array.storage().owner != nullptr;
}

// With no axes, on `cpu`.
Array integer_array(int64_t value);

Array record_view(View::Kind kind, const Array& array, std::span<const Array> parameters);
Array record_view(View::Kind kind, const Array& array, const Dims& parameters);

}  // namespace planish
