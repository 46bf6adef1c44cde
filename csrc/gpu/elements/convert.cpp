// Launches destination = source.astype(dtype): by packets, through a table for sources of a byte or
// less, or by tiles if the two are dense along different axes. It takes two passes where one would
// write parts of bytes, or read a cache line for each element.
#include "core/trace.h"
#include "gpu/elements/elements.h"
#include "gpu/elements/launch.h"

namespace planish::gpu {
namespace {

// Copies of one width share their pipelines.
DType plain_bits_of(DType dtype) {
  for (const DType plain :
       {DType::uint64, DType::uint32, DType::uint16, DType::uint8, DType::uint4}) {
    if (bits_of(plain) == bits_of(dtype)) return plain;
  }
  return dtype;
}

MapLoop loop_of(const Array& source, const Array& destination) {
  return coalesce<kMapOperands>(source.shape(),
                                {&destination.strides(), &source.strides(), &source.strides()});
}

// A type of whole bytes through which a cast to `packed` gives the same result.
DType unpacked_for(DType source, DType packed) {
  if (packed == DType::bit) return DType::bool_;
  if (source == DType::float4_e2m1fn) return DType::float8_e4m3fn;
  return is_packed(source) ? DType::int8 : source;
}

// The order of `source`, but with the innermost axis of `destination`. The axes that lay inside
// that one then merge into the long side of a tile, however short each is.
Dims order_for_tiles(const Array& source, const Array& destination) {
  Dims theirs = axis_order(destination.layout());
  while (destination.shape()[theirs.back()] == 1) theirs.erase(theirs.size() - 1);
  Dims order = axis_order(source.layout());
  order.erase(static_cast<int>(std::ranges::find(order, theirs.back()) - order.begin()));
  order.push_back(theirs.back());
  return order;
}

void convert_at_once(const MapLoop& whole_loop, const Array& source, const Array& destination,
                     bool saturate) {
  Context& context = Context::of(source.device());
  saturate = saturate && (destination.dtype() == DType::float8_e5m2 ||
                          destination.dtype() == DType::float8_e4m3fn);
  MapOperands whole = {operand_of(destination), operand_of(source), operand_of(source)};
  if (source.dtype() == destination.dtype() && !saturate) {
    for (MapOperand& operand : whole) operand.dtype = plain_bits_of(operand.dtype);
  }
  const bool uses_table = kind_of(whole[1].dtype) == DTypeKind::floating &&
                          bits_of(source.dtype()) <= 8 && bits_of(destination.dtype()) <= 32;
  trace_algorithm(tile_axis(whole_loop) >= 0 ? "transposed" : uses_table ? "table" : "packets");

  for_each_piece(
      context.profile(), whole_loop, whole, [&](const MapLoop& loop, const MapOperands& operands) {
        const auto [plan, kernel] = plan_to_fit(context, [&](uint32_t max_threads) {
          if (tile_axis(loop) >= 0)
            return plan_tiles(context.profile(), loop, operands, saturate, max_threads);
          return plan_packets(
              context.profile(),
              {"elements/convert", uses_table ? "convert_by_table" : "convert_packets"}, loop,
              operands, saturate, max_threads);
        });
        context.dispatch(*kernel, plan.geometry,
                         {buffer_of(destination), buffer_of(source), bytes_of(plan.arguments)});
      });
}

}  // namespace

void convert(const Array& source, const Array& destination, bool saturate) {
  if (source.size() == 0) return;
  const MapLoop whole_loop = loop_of(source, destination);
  const bool repays_two_passes =
      source.size() >= Context::of(source.device()).profile().elements.worth_second_pass;
  if (repays_two_passes &&
      writes_parts_of_bytes(whole_loop,
                            {operand_of(destination), operand_of(source), operand_of(source)})) {
    const Array bytes =
        empty_in_order(destination, unpacked_for(source.dtype(), destination.dtype()),
                       axis_order(destination.layout()));
    convert(source, bytes, false);
    return convert_at_once(loop_of(bytes, destination), bytes, destination, saturate);
  }
  if (repays_two_passes && is_read_across(whole_loop) && tile_axis(whole_loop) < 0) {
    const Array transposed =
        empty_in_order(destination, destination.dtype(), order_for_tiles(source, destination));
    convert_at_once(loop_of(source, transposed), source, transposed, saturate);
    return convert_at_once(loop_of(transposed, destination), transposed, destination, false);
  }
  convert_at_once(whole_loop, source, destination, saturate);
}

}  // namespace planish::gpu
