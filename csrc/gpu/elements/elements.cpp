#include "gpu/elements/elements.h"

#include <bit>

#include "core/trace.h"
#include "core/views.h"
#include "gpu/context.h"
#include "gpu/elements/plan.h"

namespace planish::gpu {
namespace {

// Calls launch(loop, operands) on pieces that each fit one dispatch. It splits the axis that
// reaches furthest at a power of two, which keeps the pieces aligned.
template <class Launch>
void for_each_piece(const WalkLoop& loop, const WalkOperands& operands, const Launch& launch) {
  int widest = 0;
  int64_t furthest = 0;
  int64_t span = 1;
  for (int axis = 0; axis < loop.shape.size(); ++axis) {
    int64_t reach = 0;
    for (const Dims& strides : loop.strides)
      reach = std::max(reach, std::abs(strides[axis]) * (loop.shape[axis] - 1));
    if (reach > furthest) widest = axis;
    furthest = std::max(furthest, reach);
    span += reach;
  }
  if (loop.shape.size() <= int{kWalkAxes} && span <= kMaxWalkElements)
    return launch(loop, operands);

  const auto cut =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(loop.shape[widest] - 1)));
  for (const int64_t start : {int64_t{0}, cut}) {
    Dims shape = loop.shape;
    shape[widest] = start == 0 ? cut : shape[widest] - cut;
    WalkOperands moved = operands;
    for (size_t operand = 0; operand < kWalkOperands; ++operand)
      moved[operand].offset += start * loop.strides[operand][widest];
    const auto& [output, first, second] = loop.strides;
    for_each_piece(coalesce<kWalkOperands>(shape, {&output, &first, &second}), moved, launch);
  }
}

// Copies of one width share their pipelines.
DType plain_bits_of(DType dtype) {
  for (const DType plain :
       {DType::uint64, DType::uint32, DType::uint16, DType::uint8, DType::uint4}) {
    if (bits_of(plain) == bits_of(dtype)) return plain;
  }
  return dtype;
}

Placed placed(const Array& array) { return {array.dtype(), array.offset()}; }

// An input of planish.math, seen with the output's shape.
class MathOperand {
 public:
  MathOperand(MathInput input, const Array& output)
      : array_(input.array != nullptr ? input.array : &output),
        number_(input.array != nullptr ? std::nullopt : std::optional(input.number)),
        strides_(broadcast_strides(number_ ? Layout{} : array_->layout(), output.rank())) {
    // Runs would read a transposed input one cache line to an element, so tiles turn it first.
    if (tile_axis(coalesce<kWalkOperands>(output.shape(),
                                          {&output.strides(), &strides_, &strides_})) >= 0)
      turn(output);
  }

  const Array& array() const { return turned_ ? *turned_ : *array_; }
  const Dims& strides() const { return strides_; }
  Placed place() const { return number_ ? Placed{DType::float32, 0, number_} : placed(array()); }

 private:
  void turn(const Array& output) {
    Layout distinct{output.shape(), strides_, array_->offset()};
    for (int axis = 0; axis < output.rank(); ++axis) {
      if (strides_[axis] == 0) distinct.shape[axis] = 1;
    }
    const Layout layout = dense_in_order(distinct.shape, axis_order(output.layout()));
    turned_ = Context::of(output.device()).empty(layout.shape, array_->dtype()).with_layout(layout);
    convert(array_->with_layout(distinct), *turned_, false);
    strides_ = broadcast_strides(layout, output.rank());
  }

  const Array* array_;  // for a number, any array, since every buffer must be bound
  std::optional<float> number_;
  Dims strides_;
  std::optional<Array> turned_;
};

void run_blocks(std::string_view entry, const BlockGrid& grid, const Array& values,
                const Array& codes, const Array& scales) {
  constexpr int64_t kMaxBlocks = 1 << 23;  // keeps a dispatch within 2^32 threads
  Context& context = Context::of(values.device());
  auto [plan, kernel] = plan_to_fit(context, [&](uint32_t max_threads) {
    return plan_blocks(entry, grid, placed(values), placed(codes), placed(scales), max_threads);
  });
  for (int64_t first = 0; first < scales.size(); first += kMaxBlocks) {
    plan.arguments.first_block = first;
    plan.arguments.block_count = std::min(kMaxBlocks, scales.size() - first);
    plan.geometry.groups.x = ceil_div(plan.arguments.block_count, plan.blocks_per_group);
    context.dispatch(
        *kernel, plan.geometry,
        {buffer_of(values), buffer_of(codes), buffer_of(scales), bytes_of(plan.arguments)});
  }
}

}  // namespace

void convert(const Array& source, const Array& destination, bool saturate) {
  if (source.size() == 0) return;
  Context& context = Context::of(source.device());
  saturate = saturate && (destination.dtype() == DType::float8_e5m2 ||
                          destination.dtype() == DType::float8_e4m3fn);
  WalkOperands whole = {placed(destination), placed(source), placed(source)};
  if (source.dtype() == destination.dtype() && !saturate) {
    for (Placed& operand : whole) operand.dtype = plain_bits_of(operand.dtype);
  }
  const WalkLoop nest = coalesce<kWalkOperands>(
      source.shape(), {&destination.strides(), &source.strides(), &source.strides()});
  const bool uses_table = kind_of(whole[1].dtype) == DTypeKind::floating &&
                          bits_of(source.dtype()) <= 8 && bits_of(destination.dtype()) <= 32;
  trace_algorithm(tile_axis(nest) >= 0 ? "transposed" : uses_table ? "table" : "runs");

  for_each_piece(nest, whole, [&](const WalkLoop& loop, const WalkOperands& operands) {
    const auto [plan, kernel] = plan_to_fit(context, [&](uint32_t max_threads) {
      if (tile_axis(loop) >= 0) return plan_tiles(loop, operands, saturate, max_threads);
      return plan_runs({"elements/convert", uses_table ? "convert_by_table" : "convert_runs"}, loop,
                       operands, saturate, max_threads);
    });
    context.dispatch(*kernel, plan.geometry,
                     {buffer_of(destination), buffer_of(source), bytes_of(plan.arguments)});
  });
}

void evaluate(MathOperation operation, MathInput first, MathInput second, const Array& output) {
  if (output.size() == 0) return;
  Context& context = Context::of(output.device());
  const MathOperand a(first, output);
  const bool is_same = first.array != nullptr && first.array == second.array;
  const MathOperand b = is_same ? a : MathOperand(second, output);
  const WalkLoop nest =
      coalesce<kWalkOperands>(output.shape(), {&output.strides(), &a.strides(), &b.strides()});
  trace_algorithm("runs");

  const WalkOperands whole = {placed(output), a.place(), b.place()};
  for_each_piece(nest, whole, [&](const WalkLoop& loop, const WalkOperands& operands) {
    const auto [plan, kernel] = plan_to_fit(context, [&](uint32_t max_threads) {
      return plan_runs({"elements/math", "math_runs"}, loop, operands,
                       static_cast<uint32_t>(operation), max_threads);
    });
    context.dispatch(
        *kernel, plan.geometry,
        {buffer_of(output), buffer_of(a.array()), buffer_of(b.array()), bytes_of(plan.arguments)});
  });
}

void quantize(const BlockGrid& grid, const Array& values, const Array& codes, const Array& scales) {
  run_blocks("quantize_blocks", grid, values, codes, scales);
}

void dequantize(const BlockGrid& grid, const Array& codes, const Array& scales,
                const Array& values) {
  run_blocks("dequantize_blocks", grid, values, codes, scales);
}

}  // namespace planish::gpu
