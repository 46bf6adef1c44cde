// Arrays on their way in from Python, and results on their way out.
#pragma once

#include "bindings/arguments.h"
#include "bindings/gil.h"

namespace planish::bindings {

// Whether an operation reads misaligned and byte-swapped numbers itself, or needs a clean copy.
enum class Untidy : uint8_t { copied, read };

// An array argument: a view of the caller's memory where possible, valid while this object lives.
class Input {
 public:
  Input(const Name& name, nb::handle value, Untidy untidy = Untidy::copied);

  const Array& array() const { return array_; }

  // Whether an operation on this data returns an Array, and not a numpy array.
  bool gives_array() const { return gives_array_; }

  // The array, made to keep the caller's object alive, so that it may outlive this Input.
  Array owned() const;

 private:
  Array view(const Name& name, nb::handle value, Untidy untidy);

  bool gives_array_ = false;
  nb::object source_;  // the numpy array under array_, if it is one
  Array array_;
};

// None gives std::nullopt.
std::optional<Input> optional_input(const Name& name, nb::handle value);

// The `out=` and `device=` of a call.
class Destination {
 public:
  Destination(std::string_view function, const Input& data, nb::handle out, nb::handle device);
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination() = default;

  const Placement& placement() const { return placement_; }

  // Whether work on this many elements is over too soon to be worth releasing the GIL for.
  bool is_brief(int64_t elements) const;

  // What the call returns.
  nb::object finish(Array&& result) const;

  bool gives_numpy() const;

  // Calls operation(placement) and converts its result, which has this shape, dtype and axis order
  // and takes a few nanoseconds an element. A brief call keeps the GIL.
  template <class Operation>
  nb::object run_elementwise(const Dims& shape, DType dtype, const Dims& order,
                             const Operation& operation) {
    const bool is_brief = prepare_elementwise(shape, dtype, order);
    return finish(is_brief ? operation(placement_)
                           : without_gil([&] { return operation(placement_); }));
  }

 private:
  bool prepare_elementwise(const Dims& shape, DType dtype, const Dims& order);

  bool gives_array_;
  bool is_on_host_;
  nb::object out_;
  nb::object stand_in_;  // is written in place of an `out` that we cannot address
  std::optional<Array> out_array_;
  Placement placement_;
};

// Shares the memory of a host array, unless it is packed: numpy holds those one to a byte.
nb::object to_numpy(const Array& array);

// An owner for a Storage, which any thread may let go of.
std::shared_ptr<void> keep_alive(nb::handle object);

// Whether the kernels can address a host array.
bool is_aligned(const Array& array);

// Calls operation(placement) without the GIL, and converts its result.
template <class Operation>
nb::object run(std::string_view function, const Input& data, nb::handle out, nb::handle device,
               const Operation& operation) {
  const Destination destination(function, data, out, device);
  return destination.finish(without_gil([&] { return operation(destination.placement()); }));
}

}  // namespace planish::bindings
