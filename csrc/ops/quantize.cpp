#include "ops/blocks.h"
#include "ops/call.h"
#include "ops/convert.h"
#include "ops/transfer.h"
#include "planish/conversion.h"
#include "planish/math.h"

namespace planish {
namespace {

void check_code_dtype(std::string_view function, std::string_view argument, DType dtype) {
  using enum DType;
  if (dtype != float8_e4m3fn && dtype != float8_e5m2 && dtype != float4_e2m1fn && dtype != int8 &&
      dtype != int4) {
    fail<TypeError>(function, argument,
                    " must be float8_e4m3fn, float8_e5m2, float4_e2m1fn, int8 or int4, got ",
                    dtype);
  }
}

void check_scale_dtype(std::string_view function, std::string_view argument, DType dtype) {
  if (kind_of(dtype) != DTypeKind::floating || is_packed(dtype))
    fail<TypeError>(function, argument, " must be a float of 8 bits or more, got ", dtype);
}

BlockFormat format_of(DType codes, DType scales) {
  return {scales == DType::float8_e8m0fnu ? ScaleRule::mx : ScaleRule::fit, codes, scales};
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

Dims squeezed(const Dims& shape) {
  Dims lengths;
  for (const int64_t length : shape) {
    if (length != 1) lengths.push_back(length);
  }
  return lengths;
}

// `scales` in the shape that the blocks need. Checkpoints leave out its axes of length 1, and a
// scale with no axes is one for the whole tensor.
Array shaped_scales(const Array& scales, const Dims& shape, const Dims& block) {
  const Dims needed = shape_of_scales("dequantize", shape, block);
  if (scales.rank() == 0) return scales.broadcast_to(needed);
  if (scales.rank() > needed.size() || squeezed(scales.shape()) != squeezed(needed)) {
    fail<ValueError>("dequantize", "scales has shape ", scales.shape(), ", but codes of shape ",
                     shape, " in blocks of ", block, " need ", needed);
  }
  return scales.reshape(needed);
}

}  // namespace

Quantized quantize(const Array& x, DType dtype, const Dims& block, DType scale_dtype,
                   const Placement& placement, const Array* scales_out) {
  check_code_dtype("quantize", "dtype", dtype);
  check_scale_dtype("quantize", "scale_dtype", scale_dtype);
  check_quantizable("quantize", x.dtype());
  const Dims scales_shape = shape_of_scales("quantize", x.shape(), block);
  if (scales_out != nullptr) check_out("quantize", *scales_out, scales_shape, scale_dtype);
  check_apart("quantize", std::array{placement.out, scales_out});

  const DType real = math::result_dtype(x.dtype(), x.dtype());
  Call call("quantize", x, placement,
            {.double_precision = real == DType::float64 || scale_dtype == DType::float64});
  const Array& values = call.input(x, Strides::dense, real);
  const Array& codes = call.output(x.shape(), dtype, Strides::dense);
  const Array scales = Array::empty(scales_shape, scale_dtype, call.device());
  run_on_blocks(values, codes, block,
                [&](const BlockGrid& grid, const Array& from, const Array& to) {
                  quantize_blocks(grid, format_of(dtype, scale_dtype), from, {to, scales, scales});
                });
  if (scales_out == nullptr) return {call.finish(), call.deliver(scales)};
  transfer_into(scales, *scales_out);
  return {call.finish(), *scales_out};
}

Array dequantize(const Array& codes, const Array& scales, const Dims& block, DType dtype,
                 const Placement& placement) {
  check_code_dtype("dequantize", "the dtype of codes", codes.dtype());
  check_scale_dtype("dequantize", "the dtype of scales", scales.dtype());
  check_dequantized("dequantize", dtype);
  Array shaped = shaped_scales(scales, codes.shape(), block);
  // The product is in float32, which a GPU can be given.
  if (scales.dtype() == DType::float64 && dtype != DType::float64)
    shaped = dense_copy(shaped, DType::float32);

  Call call("dequantize", codes, placement, {.double_precision = dtype == DType::float64});
  const Array& dense_codes = call.input(codes, Strides::dense);
  const Array& dense_scales = call.input(shaped, Strides::dense);
  const Array& values = call.output(codes.shape(), dtype, Strides::dense);
  const BlockFormat format = format_of(codes.dtype(), dense_scales.dtype());
  run_on_blocks(dense_codes, values, block,
                [&](const BlockGrid& grid, const Array& from, const Array& to) {
                  dequantize_blocks(grid, format, {from, dense_scales, dense_scales}, to);
                });
  return call.finish();
}

}  // namespace planish
