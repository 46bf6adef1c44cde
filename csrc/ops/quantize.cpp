#include "cpu/elements/elements.h"
#include "gpu/elements/elements.h"
#include "ops/blocks.h"
#include "ops/call.h"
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
  const auto run = call.device() == Device::cpu ? cpu::quantize : gpu::quantize;
  run_on_blocks(values, codes, block,
                [&](const BlockGrid& grid, const Array& from, const Array& to) {
                  run(grid, from, to, scales);
                });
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
  const auto run = call.device() == Device::cpu ? cpu::dequantize : gpu::dequantize;
  run_on_blocks(dense_codes, values, block,
                [&](const BlockGrid& grid, const Array& from, const Array& to) {
                  run(grid, from, dense_scales, to);
                });
  return call.finish();
}

}  // namespace planish
