#include "planish/formats.h"

#include "ops/blocks.h"
#include "ops/call.h"
#include "ops/transfer.h"

namespace planish::formats {
namespace {

struct Description {
  std::string_view name;
  int64_t block;
  BlockFormat blocks;  // with a bias, the scales have the type of the values

  bool has_records() const { return blocks.record != Record::none; }
  size_t parts() const { return has_records() ? 1 : has_bias(blocks.rule) ? 3 : 2; }

  // The fewest values that a row can have.
  int64_t values() const { return has_records() ? layout_of(blocks.record).values : block; }
  // The length that they take in the first part.
  int64_t stored() const {
    return has_records() ? layout_of(blocks.record).bytes : block * bits_of(blocks.codes) / 32;
  }
  DType stored_dtype() const { return has_records() ? DType::uint8 : DType::uint32; }
};

using enum DType;
using enum ScaleRule;

constexpr Description kFormats[] = {
    {"gguf_q8_0", 32, {gguf_q8, int8, float16, Record::q8_0}},
    {"gguf_q4_0", 32, {gguf_q4, uint4, float16, Record::q4_0}},
    {"gguf_mxfp4", 32, {gguf_mx, float4_e2m1fn, float8_e8m0fnu, Record::mxfp4}},
    {"gguf_q4_k", 32, {affine, uint8, float16, Record::q4_k}},
    {"gguf_q5_k", 32, {affine, uint8, float16, Record::q5_k}},
    {"gguf_q6_k", 16, {fit, uint8, float16, Record::q6_k}},
    {"mlx_affine4", 64, {affine, uint4, float32}},
    {"mlx_affine8", 64, {affine, uint8, float32}},
    {"mlx_mxfp4", 32, {mx_fit, float4_e2m1fn, float8_e8m0fnu}},
    {"mlx_mxfp8", 32, {mx_fit, float8_e4m3fn, float8_e8m0fnu}},
    {"mlx_nvfp4", 16, {fit_nearest, float4_e2m1fn, float8_e4m3fn}},
};

const Description& described(std::string_view function, std::string_view format) {
  const auto* found = std::ranges::find(kFormats, format, &Description::name);
  if (found != std::end(kFormats)) return *found;
  std::string listed;
  for (const std::string_view name : names()) listed += concatenate("'", name, "', ");
  fail<ValueError>(function, "format must be one of ", listed, "got '", format, "'");
}

bool is_wide_float(DType dtype) {
  return dtype == float32 || dtype == float16 || dtype == bfloat16;
}

// `shape`, with `to` on the last axis for every `from` that it has there.
Dims rescaled(Dims shape, int64_t from, int64_t to) {
  shape.back() = shape.back() / from * to;
  return shape;
}

// Rows of whole blocks join end to end.
BlockGrid grid_of(const Description& format, const Array& values) {
  return {1, 1, values.size(), 1, format.block};
}

BlockFormat with_scales_of(const Description& format, DType affine_scales) {
  BlockFormat blocks = format.blocks;
  if (format.parts() == 3) blocks.scales = affine_scales;
  return blocks;
}

// Calls kernel(parts), with each part seen as the type of its numbers.
template <class Kernel>
void with_typed(const std::vector<Array>& parts, const BlockFormat& format, const Kernel& kernel) {
  if (format.record != Record::none) return kernel({parts[0], parts[0], parts[0]});
  kernel({parts[0].view(format.codes), parts[1].view(format.scales),
          parts.back().view(format.scales)});
}

struct PartSpec {
  Dims shape;
  DType dtype;
};

// Checks `x`, which is encoded from `real`.
std::vector<PartSpec> encoded_parts(const Array& x, DType real, const Description& format) {
  if (layout_of(format.blocks.record).multiples != Multiples::none)
    fail<ValueError>("encode", format.name, " can only be decoded");
  check_quantizable("encode", x.dtype());
  if (x.rank() == 0 || x.shape().back() % format.block != 0) {
    fail<ValueError>("encode", format.name, " needs a last axis that is a multiple of ",
                     format.block, ", but x has shape ", x.shape());
  }
  std::vector<PartSpec> parts(
      format.parts(), {rescaled(x.shape(), format.block, 1), format.parts() == 3 ? real : uint8});
  parts[0] = {rescaled(x.shape(), format.values(), format.stored()), format.stored_dtype()};
  return parts;
}

// Checks the parts.
Dims decoded_shape(std::span<const Array> parts, const Description& format) {
  if (parts.size() != format.parts()) {
    fail<ValueError>("decode", format.name, " has ", format.parts(),
                     format.parts() == 1 ? " part" : " parts", ", got ", parts.size());
  }
  const Array& codes = parts[0];
  if (codes.dtype() != format.stored_dtype()) {
    fail<TypeError>("decode", "the first part of ", format.name, " must be ", format.stored_dtype(),
                    ", got ", codes.dtype());
  }
  if (codes.rank() == 0 || codes.shape().back() % format.stored() != 0) {
    fail<ValueError>("decode", format.name, " needs a last axis that is a multiple of ",
                     format.stored(), ", but its first part has shape ", codes.shape());
  }
  const Dims scales_shape = rescaled(codes.shape(), format.stored(), 1);
  for (size_t index = 1; index < parts.size(); ++index) {
    const std::string_view part = index == 1 ? "scales" : "biases";
    const DType dtype = parts[index].dtype();
    const bool is_affine = format.parts() == 3;
    if (is_affine ? !is_wide_float(dtype) : dtype != uint8 && dtype != format.blocks.scales) {
      fail<TypeError>("decode", "the ", part, " of ", format.name, " must be ",
                      is_affine ? "float32, float16 or bfloat16" : "uint8", ", got ", dtype);
    }
    if (parts[index].shape() != scales_shape) {
      fail<ValueError>("decode", "the ", part, " have shape ", parts[index].shape(), ", but ",
                       format.name, " codes of shape ", codes.shape(), ", in groups of ",
                       format.block, " values, need ", scales_shape);
    }
  }
  return rescaled(codes.shape(), format.stored(), format.values());
}

}  // namespace

std::vector<std::string_view> names() {
  std::vector<std::string_view> all;
  for (const Description& format : kFormats) all.push_back(format.name);
  return all;
}

std::vector<Array> encode(const Array& x, std::string_view format, const Placement& placement,
                          std::span<const Array* const> other_outs) {
  const Description& description = described("encode", format);
  const DType real = is_wide_float(x.dtype()) ? x.dtype() : float32;
  const std::vector<PartSpec> specs = encoded_parts(x, real, description);
  std::vector<const Array*> outs{placement.out};
  outs.insert(outs.end(), other_outs.begin(), other_outs.end());
  if (outs.size() > specs.size())
    fail<ValueError>("encode", "out has ", outs.size(), " parts, but ", format, " has ",
                     specs.size());
  outs.resize(specs.size());
  for (size_t index = 1; index < outs.size(); ++index) {
    if (outs[index] != nullptr)
      check_out("encode", *outs[index], specs[index].shape, specs[index].dtype);
  }
  check_apart("encode", outs);

  Call call("encode", x, placement, {.double_precision = x.dtype() == float64});
  const Array& values = call.input(x, Strides::dense, real);
  std::vector<Array> parts{call.output(specs[0].shape, specs[0].dtype, Strides::dense)};
  for (size_t index = 1; index < specs.size(); ++index)
    parts.push_back(Array::empty(specs[index].shape, specs[index].dtype, call.device()));
  const BlockFormat blocks = with_scales_of(description, real);
  if (values.size() > 0) {
    with_typed(parts, blocks, [&](const BlockParts& typed) {
      quantize_blocks(grid_of(description, values), blocks, values, typed);
    });
  }

  parts[0] = call.finish();
  for (size_t index = 1; index < parts.size(); ++index) {
    if (outs[index] != nullptr) transfer_into(parts[index], *outs[index]);
    parts[index] = outs[index] != nullptr ? *outs[index] : call.deliver(parts[index]);
  }
  return parts;
}

Array decode(std::span<const Array> parts, std::string_view format, DType dtype,
             const Placement& placement) {
  const Description& description = described("decode", format);
  const Dims shape = decoded_shape(parts, description);
  check_dequantized("decode", dtype);

  Call call("decode", parts[0], placement, {.double_precision = dtype == float64});
  const bool is_mixed = parts.size() == 3 && parts[1].dtype() != parts[2].dtype();
  std::vector<Array> dense{call.input(parts[0], Strides::dense)};
  for (const Array& part : parts.subspan(1))
    dense.push_back(call.input(part, Strides::dense, is_mixed ? float32 : part.dtype()));
  const Array& values = call.output(shape, dtype, Strides::dense);
  const BlockFormat blocks = with_scales_of(description, dense.back().dtype());
  if (values.size() > 0) {
    with_typed(dense, blocks, [&](const BlockParts& typed) {
      dequantize_blocks(grid_of(description, values), blocks, typed, values);
    });
  }
  return call.finish();
}

}  // namespace planish::formats
