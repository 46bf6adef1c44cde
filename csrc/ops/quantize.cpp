#include "core/blocks.h"
#include "cpu/elements/elements.h"
#include "gpu/elements/elements.h"
#include "ops/call.h"
#include "ops/convert.h"
#include "ops/transfer.h"
#include "planish/conversion.h"
#include "planish/math.h"

namespace planish {
namespace {

void check_code_dtype(std::string_view function, std::string_view argument, DType dtype) {
  if (dtype != DType::float8_e4m3fn && dtype != DType::float8_e5m2 &&
      dtype != DType::float4_e2m1fn) {
    fail<TypeError>(function, argument,
                    " must be float8_e4m3fn, float8_e5m2 or float4_e2m1fn, got ", dtype);
  }
}

void check_scale_dtype(std::string_view function, std::string_view argument, DType dtype) {
  if (dtype != DType::float32 && dtype != DType::float8_e8m0fnu) {
    fail<TypeError>(function, argument, " must be float32 or float8_e8m0fnu, got ", dtype);
  }
}

Dims shape_of_scales(std::string_view function, const Dims& shape, const Dims& block) {
  if (block.empty() || block.size() > shape.size() || std::ranges::min(block) < 1) {
    fail<ValueError>(
        function, "block must have a length of at least 1 for each of some last axes of the shape ",
        shape, ", got ", block);
  }
  Dims scales = shape;
  for (int index = 0; index < block.size(); ++index) {
    int64_t& length = scales[shape.size() - block.size() + index];
    length = length == 0 ? 0 : (length - 1) / block[index] + 1;
  }
  return scales;
}

// For an array that is not empty.
BlockGrid grid_of(const Array& array, const Dims& block) {
  const int64_t columns = array.shape().back();
  const int64_t block_columns = std::min(block.back(), columns);
  if (block.size() > 1 && block[block.size() - 2] > 1) {
    const int64_t rows = array.shape()[array.rank() - 2];
    return {array.size() / rows / columns, rows, columns, std::min(block[block.size() - 2], rows),
            block_columns};
  }
  // Rows of whole blocks join end to end, so that short ones cost no more than long ones.
  if (columns % block_columns == 0) return {1, 1, array.size(), 1, block_columns};
  return {1, array.size() / columns, columns, 1, block_columns};
}

// The kernels know blocks of rows and columns only. A block that spans earlier axes too becomes
// one, when the part of each such axis that lies inside it is moved in among the rows. Zeros fill
// out ragged blocks there, and change no scale.
class FoldedBlocks {
 public:
  FoldedBlocks(const Dims& shape, const Dims& block)
      : shape_(shape), padded_(shape), folded_(shape) {
    const int row_axis = shape.size() - 2;
    Dims inner;
    for (int axis = 0; axis < row_axis; ++axis) {
      const int index = axis - shape.size() + block.size();
      const int64_t length = index < 0 ? 1 : std::min(block[index], shape[axis]);
      folded_[axis] = ceil_div(shape[axis], length);
      padded_[axis] = folded_[axis] * length;
      order_.push_back(split_.size());
      split_.push_back(folded_[axis]);
      if (length == 1) continue;
      inner.push_back(split_.size());
      split_.push_back(length);
      depth_ *= length;
    }
    order_.push_back(split_.size());
    for (const int64_t axis : inner) order_.push_back(axis);
    order_.push_back(split_.size() + 1);
    split_.push_back(shape[row_axis]);
    split_.push_back(shape.back());
    folded_[row_axis] *= depth_;
    block_ = {std::min(block[block.size() - 2], shape[row_axis]) * depth_, block.back()};
  }

  static bool are_needed(const Dims& block) {
    return block.size() > 2 && *std::max_element(block.begin(), block.end() - 2) > 1;
  }

  const Dims& block() const { return block_; }

  Array fold(const Array& array) const {
    const Array padded = Array::empty(padded_, array.dtype(), array.device());
    constexpr float kZero = 0;
    if (padded_ != shape_) padded.assign(Array::wrap(&kZero, DType::float32, {}));
    convert_into(array, unpadded(padded));
    return dense_copy(padded.reshape(split_).transpose(order_), array.dtype()).reshape(folded_);
  }

  Array empty(DType dtype, Device device) const { return Array::empty(folded_, dtype, device); }

  void unfold(const Array& folded, const Array& destination) const {
    const Array padded = Array::empty(padded_, folded.dtype(), folded.device());
    const Array moved = padded.reshape(split_).transpose(order_);
    convert_into(folded.reshape(moved.shape()), moved);
    convert_into(unpadded(padded), destination);
  }

 private:
  Array unpadded(const Array& padded) const {
    return padded.with_layout({shape_, padded.strides()});
  }

  Dims shape_;
  Dims padded_;
  Dims split_;  // each earlier axis as blocks, and then the places in one
  Dims order_;
  Dims folded_;
  Dims block_;
  int64_t depth_ = 1;
};

void quantize_dense(const Array& values, const Dims& block, const Array& codes,
                    const Array& scales) {
  if (!FoldedBlocks::are_needed(block)) {
    const auto run = values.device() == Device::cpu ? cpu::quantize : gpu::quantize;
    return run(grid_of(values, block), values, codes, scales);
  }
  const FoldedBlocks blocks(values.shape(), block);
  const Array folded = blocks.empty(codes.dtype(), codes.device());
  quantize_dense(blocks.fold(values), blocks.block(), folded, scales);
  blocks.unfold(folded, codes);
}

void dequantize_dense(const Array& codes, const Array& scales, const Dims& block,
                      const Array& values) {
  if (!FoldedBlocks::are_needed(block)) {
    const auto run = values.device() == Device::cpu ? cpu::dequantize : gpu::dequantize;
    return run(grid_of(codes, block), codes, scales, values);
  }
  const FoldedBlocks blocks(codes.shape(), block);
  const Array folded = blocks.empty(values.dtype(), values.device());
  dequantize_dense(blocks.fold(codes), scales, blocks.block(), folded);
  blocks.unfold(folded, values);
}

}  // namespace

Quantized quantize(const Array& x, DType dtype, const Dims& block, DType scale_dtype,
                   const Placement& placement, const Array* scales_out) {
  check_code_dtype("quantize", "dtype", dtype);
  check_scale_dtype("quantize", "scale_dtype", scale_dtype);
  if (kind_of(x.dtype()) == DTypeKind::complex || x.dtype() == DType::float8_e8m0fnu) {
    fail<TypeError>("quantize", "x has dtype ", x.dtype(), ", but must be a real number type");
  }
  const Dims scales_shape = shape_of_scales("quantize", x.shape(), block);
  if (scales_out != nullptr) {
    check_out("quantize", *scales_out, scales_shape, scale_dtype);
    if (placement.out != nullptr && overlap_of(*placement.out, *scales_out) != Overlap::none) {
      fail<ValueError>("quantize", "the codes and the scales of out lie in the same memory");
    }
  }

  const DType real = math::result_dtype(x.dtype(), x.dtype());
  Call call("quantize", x, placement, {.double_precision = real == DType::float64});
  const Array& values = call.input(x, Strides::dense, real);
  const Array& codes = call.output(x.shape(), dtype, Strides::dense);
  const Array scales = Array::empty(scales_shape, scale_dtype, call.device());
  if (x.size() > 0) quantize_dense(values, block, codes, scales);
  if (scales_out == nullptr) return {call.finish(), call.deliver(scales)};
  transfer_into(scales, *scales_out);
  return {call.finish(), *scales_out};
}

Array dequantize(const Array& codes, const Array& scales, const Dims& block, DType dtype,
                 const Placement& placement) {
  check_code_dtype("dequantize", "the dtype of codes", codes.dtype());
  check_scale_dtype("dequantize", "the dtype of scales", scales.dtype());
  if (kind_of(dtype) != DTypeKind::floating || bits_of(dtype) < 16) {
    fail<TypeError>("dequantize", "dtype must be float64, float32, float16 or bfloat16, got ",
                    dtype);
  }
  const Dims scales_shape = shape_of_scales("dequantize", codes.shape(), block);
  if (scales.shape() != scales_shape) {
    fail<ValueError>("dequantize", "scales has shape ", scales.shape(), ", but codes of shape ",
                     codes.shape(), " in blocks of ", block, " need ", scales_shape);
  }

  Call call("dequantize", codes, placement, {.double_precision = dtype == DType::float64});
  const Array& dense_codes = call.input(codes, Strides::dense);
  const Array& dense_scales = call.input(scales, Strides::dense);
  const Array& values = call.output(codes.shape(), dtype, Strides::dense);
  if (codes.size() > 0) dequantize_dense(dense_codes, dense_scales, block, values);
  return call.finish();
}

}  // namespace planish
