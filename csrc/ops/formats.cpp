#include "planish/formats.h"

#include "ops/blocks.h"
#include "ops/operation.h"

namespace planish::formats {
namespace {

struct Description {
  std::string_view name;
  int64_t block;
  BlockFormat blocks;  // if is_affine(), the scales have the type of the values

  bool has_records() const { return blocks.record != Record::none; }
  bool is_affine() const { return !has_records() && has_bias(blocks.rule); }
  size_t parts() const { return has_records() ? 1 : is_affine() ? 3 : 2; }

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
  if (format.is_affine()) blocks.scales = affine_scales;
  return blocks;
}

// Calls kernel(parts), with each part seen as the type of its numbers.
template <class Kernel>
void with_typed(const std::vector<Array>& parts, const BlockFormat& format, const Kernel& kernel) {
  if (format.record != Record::none) return kernel({parts[0], parts[0], parts[0]});
  kernel({parts[0].view(format.codes), parts[1].view(format.scales),
          parts.back().view(format.scales)});
}

// Blocks lie along the last axis alone.
std::optional<int> unless_last(const Array& array, int axis) {
  return axis + 1 < array.rank() ? std::optional(axis) : std::nullopt;
}

struct Encode final : Copyable<Encode> {
  explicit Encode(const Description& format) : Copyable("encode"), format(format) {}

  static DType read_as(const Array& x) { return is_wide_float(x.dtype()) ? x.dtype() : float32; }

  Signature infer(Operands inputs, const Stretch& /*stretch*/) const override {
    const Array& x = *inputs[0];
    if (layout_of(format.blocks.record).multiples != Multiples::none)
      fail<ValueError>(name, format.name, " can only be decoded");
    check_quantizable(name, x.dtype());
    if (x.rank() == 0 || x.shape().back() % format.block != 0) {
      fail<ValueError>(name, format.name, " needs a last axis that is a multiple of ", format.block,
                       ", but x has shape ", x.shape());
    }
    const Spec scales{rescaled(x.shape(), format.block, 1),
                      format.is_affine() ? read_as(x) : uint8};
    return {
        .result = {rescaled(x.shape(), format.values(), format.stored()), format.stored_dtype()},
        .workload = {.double_precision = x.dtype() == float64},
        .other_results = std::vector(format.parts() - 1, scales)};
  }

  void run(Call& call, Operands inputs) const override {
    const Array& values = call.input(*inputs[0], Strides::dense, read_as(*inputs[0]));
    std::vector<Array> parts{call.output(Strides::dense)};
    for (const Array& part : call.other_outputs()) parts.push_back(part);
    if (values.size() == 0) return;
    const BlockFormat blocks = with_scales_of(format, values.dtype());
    with_typed(parts, blocks, [&](const BlockParts& typed) {
      quantize_blocks(grid_of(format, values), blocks, values, typed);
    });
  }

  std::vector<Keyword> keywords() const override {
    return {{"x", Keyword::Operand{0}}, {"format", format.name}};
  }

  std::optional<int> source_axis(Operands inputs, int /*input*/, int axis) const override {
    return unless_last(*inputs[0], axis);
  }

  Description format;
};

struct Decode final : Copyable<Decode> {
  Decode(const Description& format, DType dtype)
      : Copyable("decode"), format(format), dtype(dtype) {}

  Signature infer(Operands parts, const Stretch& /*stretch*/) const override {
    if (parts.size() != format.parts()) {
      fail<ValueError>(name, format.name, " has ", format.parts(),
                       format.parts() == 1 ? " part" : " parts", ", got ", parts.size());
    }
    const Array& codes = *parts[0];
    if (codes.dtype() != format.stored_dtype()) {
      fail<TypeError>(name, "the first part of ", format.name, " must be ", format.stored_dtype(),
                      ", got ", codes.dtype());
    }
    if (codes.rank() == 0 || codes.shape().back() % format.stored() != 0) {
      fail<ValueError>(name, format.name, " needs a last axis that is a multiple of ",
                       format.stored(), ", but its first part has shape ", codes.shape());
    }
    if (parts.size() > 1) check_scales("scales", *parts[1], codes);
    if (parts.size() > 2) check_scales("biases", *parts[2], codes);
    check_dequantized(name, dtype);
    return {{rescaled(codes.shape(), format.stored(), format.values()), dtype},
            {.double_precision = dtype == float64}};
  }

  void check_scales(std::string_view part, const Array& scales, const Array& codes) const {
    const DType given = scales.dtype();
    if (format.is_affine() ? !is_wide_float(given)
                           : given != uint8 && given != format.blocks.scales) {
      fail<TypeError>(name, "the ", part, " of ", format.name, " must be ",
                      format.is_affine() ? "float32, float16 or bfloat16" : "uint8", ", got ",
                      given);
    }
    const Dims needed = rescaled(codes.shape(), format.stored(), 1);
    if (scales.shape() != needed) {
      fail<ValueError>(name, "the ", part, " have shape ", scales.shape(), ", but ", format.name,
                       " codes of shape ", codes.shape(), ", in groups of ", format.block,
                       " values, need ", needed);
    }
  }

  void run(Call& call, Operands parts) const override {
    const bool is_mixed = format.is_affine() && parts[1]->dtype() != parts[2]->dtype();
    std::vector<Array> dense{call.input(*parts[0], Strides::dense)};
    for (const Array* part : parts.subspan(1))
      dense.push_back(call.input(*part, Strides::dense, is_mixed ? float32 : part->dtype()));
    const Array& values = call.output(Strides::dense);
    if (values.size() == 0) return;
    const BlockFormat blocks = with_scales_of(format, dense.back().dtype());
    with_typed(dense, blocks, [&](const BlockParts& typed) {
      dequantize_blocks(grid_of(format, values), blocks, typed, values);
    });
  }

  std::vector<Keyword> keywords() const override {
    Keyword::Tuple parts;
    for (size_t index = 0; index < format.parts(); ++index)
      parts.emplace_back(Keyword::Operand{static_cast<int>(index)});
    return {{"parts", parts}, {"format", format.name}, {"dtype", dtype}};
  }

  std::optional<int> source_axis(Operands parts, int /*input*/, int axis) const override {
    return unless_last(*parts[0], axis);
  }

  Description format;
  DType dtype;
};

}  // namespace

std::vector<std::string_view> names() {
  std::vector<std::string_view> all;
  for (const Description& format : kFormats) all.push_back(format.name);
  return all;
}

std::vector<Array> encode(const Array& x, std::string_view format, const Placement& placement,
                          std::span<const Array* const> other_outs) {
  const Description& description = described("encode", format);
  if (other_outs.size() >= description.parts()) {
    fail<ValueError>("encode", "out has ", other_outs.size() + 1, " parts, but ", format, " has ",
                     description.parts());
  }
  return execute_all(Encode(description), std::array{&x}, placement, other_outs);
}

Array decode(std::span<const Array> parts, std::string_view format, DType dtype,
             const Placement& placement) {
  std::vector<const Array*> inputs;
  for (const Array& part : parts) inputs.push_back(&part);
  return execute(Decode(described("decode", format), dtype), inputs, placement);
}

}  // namespace planish::formats
