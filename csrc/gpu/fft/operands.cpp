#include "gpu/fft/operands.h"

#include <cstdlib>

namespace planish::gpu::fft {

using namespace fft_pass;
using fourier::Kind;
using fourier::Problem;

namespace {

Part part_of(DType dtype) {
  if (dtype == DType::float16) return kFloat16;
  return dtype == DType::bfloat16 ? kBFloat16 : kFloat32;
}

}  // namespace

PassOperand operand_of(const Problem& problem, bool is_input, const Loop<2>& batch) {
  const fourier::Operand& operand = is_input ? problem.input : problem.output;
  const Array& array = *operand.array;
  const bool is_real_side = problem.kind == (is_input ? Kind::from_real : Kind::to_real);
  PassOperand side{&array, operand.imaginary != nullptr ? operand.imaginary : &array, kReal,
                   part_of(operand.part_type())};
  if (operand.has_imaginary()) side.form = operand.is_interleaved() ? kComplex : kPlanes;
  if (is_real_side && problem.is_halved()) side.form = kPairs;

  const Dims& strides = batch.strides[is_input ? 1 : 0];
  side.operand = {array.offset(), side.imaginary->offset(), array.strides()[problem.axis]};
  side.operand.length = is_input ? problem.points_in() : problem.points_out();
  for (int axis = 0; axis < std::min<int>(kBatchAxes, strides.size()); ++axis) {
    side.operand.strides[axis] = batch.size() == 1 ? 0 : strides[strides.size() - 1 - axis];
  }
  const auto is_even = [](int64_t value) { return value % 2 == 0; };
  side.may_halve = side.form == kPairs && side.part == kFloat32 && side.operand.step == 1 &&
                   is_even(array.offset()) && is_even(side.operand.length) &&
                   (batch.size() == 1 || std::ranges::all_of(strides, is_even));
  return side;
}

PassOperand bound(PassOperand side, int64_t offset) {
  side.operand.offset += offset;
  side.operand.imaginary_offset += offset;
  if (side.may_halve) {
    side.form = kComplex;
    side.operand.offset /= 2;
    side.operand.length /= 2;
    for (int64_t& stride : side.operand.strides) stride /= 2;
  }
  return side;
}

bool is_across(const PassOperand& side, const Loop<2>& batch) {
  return batch.shape.back() > 1 && side.operand.length > 1 &&
         std::abs(side.operand.strides[0]) < std::abs(side.operand.step);
}

PassOperand scratch_operand(const Array& scratch, const Chunk& chunk, int64_t points,
                            bool batch_first) {
  const int64_t plane = points * chunk.shape[0];
  return {&scratch,
          &scratch,
          kComplex,
          kFloat32,
          {.step = batch_first ? chunk.shape[0] : 1,
           .strides = {batch_first ? 1 : points, plane, plane * chunk.shape[1]},
           .length = static_cast<uint32_t>(points)}};
}

}  // namespace planish::gpu::fft
