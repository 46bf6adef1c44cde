#include "elements/block_arguments.h"
#include "gpu/elements/elements.h"
#include "gpu/elements/launch.h"

namespace planish::gpu {
namespace {

// Each such length is compiled apart. Longer blocks spread the cost of their geometry over more
// packets.
constexpr int64_t kLongestRowBlock = 128;

enum class Direction : uint8_t { quantize, dequantize };

// The caller sets the first block and the count of each dispatch, and from them the groups.
struct BlockPlan : ElementPlan<BlockArguments> {
  uint32_t blocks_per_group;
};

uint32_t alignment(int64_t starts) { return static_cast<uint32_t>(starts & -starts); }

BlockPlan plan_blocks(Direction direction, const BlockGrid& grid, const BlockFormat& format,
                      const Array& values, const BlockParts& parts, uint32_t max_threads) {
  const bool quantizes = direction == Direction::quantize;
  if (grid.block_rows * grid.block_columns > kMaxNestElements) {
    fail<DeviceError>(quantizes ? "quantize" : "dequantize", "on a GPU a block may have at most ",
                      kMaxNestElements, " elements, got ",
                      Dims{grid.block_rows, grid.block_columns});
  }
  const bool has_records = format.record != Record::none;
  const uint32_t packet = alignment(
      values.offset() | (has_records ? 0 : parts.codes.offset()) | grid.block_columns |
      (grid.matrices * grid.rows > 1 ? grid.columns : 0) | kPacketBits / bits_of(values.dtype()));
  const auto packets = static_cast<uint32_t>(grid.block_rows * grid.block_columns / packet);
  const uint32_t threads = std::bit_floor(std::min<uint32_t>(kMostBlockThreads, max_threads));
  // Two packets a thread halve the work on scales, but one thread alone would write half of each
  // 32-byte sector at a time. Only a whole group can share more than a SIMD-group does.
  const uint32_t sharing = packets == 2 && !quantizes ? 2 : std::bit_ceil((packets + 1) / 2);
  const uint32_t team = packets >= 2 * threads ? threads : std::min(sharing, kSimdWidth);

  // Records are written by groups, and read by packets.
  const uint32_t record_bytes = layout_of(format.record).bytes;
  const int64_t pieces = quantizes ? threads / team * record_bytes | 4 : record_bytes | 2;
  const uint32_t piece_bits = has_records ? 8 * alignment(parts.codes.offset() | pieces) : 0;

  const bool is_short_row_block = grid.matrices * grid.rows == 1 &&
                                  grid.columns % grid.block_columns == 0 &&
                                  grid.block_columns <= kLongestRowBlock &&
                                  std::has_single_bit(static_cast<uint64_t>(grid.block_columns));

  KernelSpec spec{.shader = quantizes ? "elements/quantize" : "elements/dequantize",
                  .entry = quantizes ? "quantize_blocks" : "dequantize_blocks",
                  .threads = threads};
  const bool has_exponent_scales = format.scales == DType::float8_e8m0fnu;
  spec.set({{"kThreads", threads},
            {"kTeam", team},
            {"kPacketLength", packet},
            {"kValueType", element_type_of(values.dtype())},
            {"kCodeType", element_type_of(format.codes)},
            {"kScaleType", has_exponent_scales ? 0 : element_type_of(format.scales)},
            {"kRule", static_cast<uint32_t>(format.rule)},
            {"kRecord", static_cast<uint32_t>(format.record)},
            {"kPieceBits", piece_bits},
            {"kRowBlock", is_short_row_block ? grid.block_columns : 0},
            {"kPass", static_cast<uint32_t>(format.pass)}});
  const BlockArguments arguments = {
      .values_offset = values.offset(),
      .codes_offset = parts.codes.offset(),
      .scales_offset = parts.scales.offset(),
      .biases_offset = parts.biases.offset(),
      .rows = grid.rows,
      .columns = grid.columns,
      .blocks_down = grid.blocks_down(),
      .blocks_across = grid.blocks_across(),
      .block_rows = static_cast<uint32_t>(grid.block_rows),
      .block_columns = static_cast<uint32_t>(grid.block_columns),
      .limits = limits_of(format),
  };
  return {{spec, {{}, {threads}}, arguments}, threads / team};
}

void run_blocks(Direction direction, const BlockGrid& grid, const BlockFormat& format,
                const Array& values, const BlockParts& parts) {
  constexpr int64_t kMaxBlocks = 1 << 23;  // keeps a dispatch within 2^32 threads
  Context& context = Context::of(values.device());
  auto [plan, kernel] = plan_to_fit(context, [&](uint32_t max_threads) {
    return plan_blocks(direction, grid, format, values, parts, max_threads);
  });
  const int64_t in_time =
      ceil_div(context.profile().elements.values_in_dispatch, grid.block_rows * grid.block_columns);
  const int64_t most = std::min(kMaxBlocks, round_up(in_time, plan.blocks_per_group));
  for (int64_t first = 0; first < grid.blocks(); first += most) {
    plan.arguments.first_block = first;
    plan.arguments.block_count = std::min(most, grid.blocks() - first);
    plan.geometry.groups.x = ceil_div(plan.arguments.block_count, plan.blocks_per_group);
    context.dispatch(*kernel, plan.geometry,
                     {buffer_of(values), buffer_of(parts.codes), buffer_of(parts.scales),
                      buffer_of(parts.biases), bytes_of(plan.arguments)});
  }
}

}  // namespace

void quantize(const BlockGrid& grid, const BlockFormat& format, const Array& values,
              const BlockParts& parts) {
  run_blocks(Direction::quantize, grid, format, values, parts);
}

void dequantize(const BlockGrid& grid, const BlockFormat& format, const BlockParts& parts,
                const Array& values) {
  run_blocks(Direction::dequantize, grid, format, values, parts);
}

}  // namespace planish::gpu
