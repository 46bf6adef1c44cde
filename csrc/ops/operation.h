// An operation is a value: its settings, with a rule for its results and a way to make them. Eager
// calls, layers, streams and compiled functions all go through this interface.
//
//   struct Negate : Copyable<Negate> {
//     Negate() : Copyable("negate") {}
//     Signature infer(Operands inputs, const Stretch&) const override { return
//     {spec_of(*inputs[0])}; } void run(Call& call, Operands inputs) const override {
//       const Array& x = call.input(*inputs[0]);
//       negate_on(call.device(), x, call.output());
//     }
//   };
//
//   Array negate(const Array& x, const Placement& placement) {
//     return execute(Negate(), std::array{&x}, placement);
//   }
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "ops/call.h"
#include "ops/keyword.h"

namespace planish {

// An optional input that was left out is null.
using Operands = std::span<const Array* const>;

// An operation that slides along time reads a stretch of input frames for each frame of its result.
struct Sliding {
  int input_axis;
  int result_axis;
  DType dtype;  // that the frames are read as
};

class Operation {
 public:
  explicit Operation(std::string_view name) : name(name) {}
  Operation(const Operation&) = default;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  // Checks the inputs, and says what the results will be. It reads no values.
  virtual Signature infer(Operands inputs, const Stretch& stretch) const = 0;

  // Stages the inputs through `call`, and writes its outputs, of which the first may be empty.
  virtual void run(Call& call, Operands inputs) const = 0;

  // The rest serves compiled functions and streams.

  // A copy that refers to nothing of the caller's.
  virtual std::shared_ptr<const Operation> keep() const = 0;

  // By keyword, for the Python function called `name`.
  virtual std::vector<Keyword> keywords() const = 0;

  // If the results can be made a piece at a time along their `axis`: the axis of one input that the
  // pieces come from, or kNoAxis if each piece takes all of that input.
  static constexpr int kNoAxis = -1;
  virtual std::optional<int> source_axis(Operands inputs, int input, int axis) const {
    const std::optional<Sliding> along = sliding(inputs);
    if (!along || axis != along->result_axis) return std::nullopt;
    return slides_over(input) ? along->input_axis : kNoAxis;
  }

  // Left as it is, a piece of the result comes from the same piece of each input.
  virtual std::optional<Sliding> sliding(Operands /*inputs*/) const { return std::nullopt; }
  virtual bool slides_over(int input) const { return input == 0; }

  // How many frames of the result are certain once `seen` have arrived, however many follow.
  virtual int64_t frames_ready(int64_t seen) const { return seen; }

  // The first of those `seen` that the result reads from frame `made` on, through its padding too.
  virtual int64_t first_needed(int64_t /*seen*/, int64_t made) const { return made; }

  // Whether a piece needs the Carry of the one before, so that only a stream can make it in pieces.
  virtual bool needs_carry() const { return false; }

  std::string_view name;
};

// For an operation that holds all of its settings by value.
template <class Derived>
struct Copyable : Operation {  // NOLINT(bugprone-crtp-constructor-accessibility)
  using Operation::Operation;

  std::shared_ptr<const Operation> keep() const override {
    return std::make_shared<Derived>(static_cast<const Derived&>(*this));
  }
};

// source_axis() for an input that broadcasts to a result of this rank.
inline int broadcast_axis(const Array& input, int rank, int axis) {
  const int own = axis - (rank - input.rank());
  return own >= 0 && input.shape()[own] != 1 ? own : Operation::kNoAxis;
}

// Chooses the device, runs the operation there, and delivers its result. If an input is a
// placeholder, the operation is recorded instead.
Array execute(const Operation& operation, Operands inputs, const Placement& placement,
              const Stretch& stretch = {});

// The same for any number of results. `other_outs` are as placement.out, for those after the first.
std::vector<Array> execute_all(const Operation& operation, Operands inputs,
                               const Placement& placement, Operands other_outs = {},
                               const Stretch& stretch = {});

// Makes what calls with such inputs need on a device, so that the first is as quick as the rest:
// plans, packed weights and pipelines. Those are kept by size class, so this runs it on zeros.
// `result`, and inputs that have no values, are outlines.
void prepare(const Operation& operation, Operands inputs, const Array& result, Device device);

// Stands behind the placeholders of one trace, as the owner of their storage.
class Recorder {
 public:
  virtual ~Recorder() = default;

  // Returns a placeholder for each result.
  virtual std::vector<Array> record(const Operation& operation, Operands inputs,
                                    const Placement& placement) = 0;
};

inline bool is_placeholder(const Array* array) {
  return array != nullptr && array->device() == Device::placeholder;
}

// Has a shape, a dtype and no values, which is all that infer() needs.
inline Array outline(const Spec& spec) {
  return {{.device = Device::placeholder}, spec.dtype, Layout::dense(spec.shape)};
}

}  // namespace planish
