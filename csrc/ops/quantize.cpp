#include "ops/blocks.h"
#include "ops/convert.h"
#include "ops/dtypes.h"
#include "ops/operation.h"
#include "planish/conversion.h"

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

// Whether no block spans more than one place along `axis`.
bool is_between_blocks(const Array& array, const Dims& block, int axis) {
  const int in_block = axis - (array.rank() - block.size());
  return in_block < 0 || block[in_block] == 1;
}

struct Quantize final : Copyable<Quantize> {
  Quantize(DType dtype, const Dims& block, DType scale_dtype)
      : Copyable("quantize"), dtype(dtype), block(block), scale_dtype(scale_dtype) {}

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    const Array& x = *inputs[0];
    check_code_dtype(name, "dtype", dtype);
    check_scale_dtype(name, "scale_dtype", scale_dtype);
    check_quantizable(name, x.dtype());
    const bool is_double =
        float_holding(x.dtype()) == DType::float64 || scale_dtype == DType::float64;
    return {.result = {x.shape(), dtype},
            .workload = {.double_precision = is_double},
            .other_results = {{shape_of_scales(name, x.shape(), block), scale_dtype}}};
  }

  void run(Call& call, Operands inputs) const override {
    const Array& values = call.input(*inputs[0], Strides::dense, float_holding(inputs[0]->dtype()));
    const Array& codes = call.output(Strides::dense);
    const Array& scales = call.other_outputs()[0];
    run_on_blocks(
        values, codes, block, [&](const BlockGrid& grid, const Array& from, const Array& to) {
          quantize_blocks(grid, format_of(dtype, scale_dtype), from, {to, scales, scales});
        });
  }

  std::vector<Keyword> keywords() const override {
    return {{"x", Keyword::Operand{0}},
            {"dtype", dtype},
            {"block", block},
            {"scale_dtype", scale_dtype}};
  }

  std::optional<int> source_axis(Operands inputs, int /*input*/, int axis) const override {
    return is_between_blocks(*inputs[0], block, axis) ? std::optional(axis) : std::nullopt;
  }

  DType dtype;
  Dims block;
  DType scale_dtype;
};

// Checkpoints leave out the scales' axes of length 1. A scale with no axes is for every block.
struct Dequantize final : Copyable<Dequantize> {
  Dequantize(const Dims& block, DType dtype) : Copyable("dequantize"), block(block), dtype(dtype) {}

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    const Array& codes = *inputs[0];
    const Array& scales = *inputs[1];
    check_code_dtype(name, "the dtype of codes", codes.dtype());
    check_scale_dtype(name, "the dtype of scales", scales.dtype());
    check_dequantized(name, dtype);
    const Dims needed = shape_of_scales(name, codes.shape(), block);
    const bool fits =
        scales.rank() <= needed.size() && squeezed(scales.shape()) == squeezed(needed);
    if (!fits && scales.rank() > 0) {
      fail<ValueError>(name, "scales has shape ", scales.shape(), ", but codes of shape ",
                       codes.shape(), " in blocks of ", block, " need ", needed);
    }
    return {{codes.shape(), dtype}, {.double_precision = dtype == DType::float64}};
  }

  void run(Call& call, Operands inputs) const override {
    const Dims needed = shape_of_scales(name, inputs[0]->shape(), block);
    Array shaped =
        inputs[1]->rank() == 0 ? inputs[1]->broadcast_to(needed) : inputs[1]->reshape(needed);
    // The product is in float32, which a GPU can be given.
    if (shaped.dtype() == DType::float64 && dtype != DType::float64)
      shaped = dense_copy(shaped, DType::float32);

    const Array& codes = call.input(*inputs[0], Strides::dense);
    const Array& scales = call.input(shaped, Strides::dense);
    const BlockFormat format = format_of(codes.dtype(), scales.dtype());
    run_on_blocks(codes, call.output(Strides::dense), block,
                  [&](const BlockGrid& grid, const Array& from, const Array& to) {
                    dequantize_blocks(grid, format, {from, scales, scales}, to);
                  });
  }

  std::vector<Keyword> keywords() const override {
    return {{"codes", Keyword::Operand{0}},
            {"scales", Keyword::Operand{1}},
            {"block", block},
            {"dtype", dtype}};
  }

  std::optional<int> source_axis(Operands inputs, int input, int axis) const override {
    if (!is_between_blocks(*inputs[0], block, axis)) return std::nullopt;
    if (inputs[input]->rank() == 0) return kNoAxis;
    return inputs[input]->rank() == inputs[0]->rank() ? std::optional(axis) : std::nullopt;
  }

  Dims block;
  DType dtype;
};

}  // namespace

Quantized quantize(const Array& x, DType dtype, const Dims& block, DType scale_dtype,
                   const Placement& placement, const Array* scales_out) {
  std::vector<Array> results = execute_all(Quantize(dtype, block, scale_dtype), std::array{&x},
                                           placement, std::array{scales_out});
  return {std::move(results[0]), std::move(results[1])};
}

Array dequantize(const Array& codes, const Array& scales, const Dims& block, DType dtype,
                 const Placement& placement) {
  return execute(Dequantize(block, dtype), std::array{&codes, &scales}, placement);
}

}  // namespace planish
