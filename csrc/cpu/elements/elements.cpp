// Turns a cast or a function into the stages of an inner loop.
#include "cpu/elements/elements.h"

#include "core/views.h"
#include "cpu/elements/map.h"
#include "cpu/elements/math.h"

namespace planish::cpu {
namespace {

const CastChain& cast_from(const Array& source, DType destination, bool saturate = false) {
  return CastChain::between(source.dtype(), destination, saturate, source.storage().swaps_bytes);
}

// Cheap operations on a half type have kernels of their own, since passes through float32 would
// take longer than they do.
DType working_type(MathOperation operation, DType first, DType second, DType output) {
  const bool is_one_type = first == output && second == output;
  if (is_one_type && math_kernels(output).of(operation).run != nullptr) return output;
  return output == DType::float64 ? output : DType::float32;
}

}  // namespace

void convert(const Array& source, const Array& destination, bool saturate) {
  const MapInput input{source, source.strides()};
  map({cast_from(source, destination.dtype(), saturate)}, destination, input, input);
}

void evaluate(MathOperation operation, const Array& first, const Array& second,
              const Array& output) {
  const DType real = working_type(operation, first.dtype(), second.dtype(), output.dtype());
  const bool is_binary = takes_two_inputs(operation);
  const ElementStages stages{cast_from(first, real), is_binary ? cast_from(second, real) : kNoCast,
                             math_kernels(real).of(operation),
                             CastChain::between(real, output.dtype())};
  const Dims first_strides = broadcast_strides(first.layout(), output.rank());
  const Dims second_strides = broadcast_strides(second.layout(), output.rank());
  map(stages, output, {first, first_strides}, {second, is_binary ? second_strides : first_strides});
}

}  // namespace planish::cpu
