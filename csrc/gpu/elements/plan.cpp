#include "gpu/elements/plan.h"

#include <bit>

#include "core/arithmetic.h"

namespace planish::gpu {
namespace {

constexpr int64_t kLongestPacket = 16;
constexpr int64_t kLongestTilePacket = 8;

// Shorter sides leave most of a tile's threads idle.
constexpr int64_t kShortestTileSide = 16;

uint32_t threads_within(uint32_t max_threads, uint32_t wanted) {
  return std::bit_floor(std::min(wanted, max_threads));
}

// The largest power of two that divides the start of every line of an operand along `axis`.
int64_t line_alignment(const MapLoop& loop, size_t operand, int axis, int64_t offset) {
  int64_t starts = offset | kLongestPacket;
  for (int other = 0; other < loop.shape.size(); ++other) {
    if (other != axis) starts |= loop.strides[operand][other];
  }
  return starts & -starts;
}

Access access_of(const MapLoop& loop, size_t operand, int axis, MapOperand data, int64_t packet) {
  const int64_t stride = loop.strides[operand][axis];
  if (data.number) return Access::number;
  if (stride == 0) return Access::repeated;
  const bool is_aligned = line_alignment(loop, operand, axis, data.offset) >= packet;
  const bool fills_bytes = packet * bits_of(data.dtype) >= 8;
  return (stride == 1 || packet == 1) && is_aligned && fills_bytes ? Access::vector
                                                                   : Access::strided;
}

// The longest packet, up to `limit`, that keeps each access of a dense operand one vector. A packet
// that is accessed one by one spreads a SIMD-group's every access over many cache lines.
int64_t limit_packet(int64_t limit, const MapLoop& loop, size_t operand, int axis,
                     MapOperand data) {
  if (data.number) return limit;
  limit = std::min<int64_t>(limit, kPacketBits / bits_of(data.dtype));
  const int64_t stride = loop.strides[operand][axis];
  if (stride == 1) return std::min(limit, line_alignment(loop, operand, axis, data.offset));
  return stride == 0 ? limit : std::min<int64_t>(limit, operand == 0 ? 1 : 4);
}

// `input_axis` is the one along which inputs are read.
int64_t packet_length(const MapLoop& loop, const MapOperands& operands, int input_axis) {
  const int last = loop.shape.size() - 1;
  int64_t packet = input_axis == last ? kLongestPacket : kLongestTilePacket;
  for (size_t operand = 0; operand < kMapOperands; ++operand)
    packet =
        limit_packet(packet, loop, operand, operand == 0 ? last : input_axis, operands[operand]);
  return packet;
}

class NestBuilder {
 public:
  NestBuilder(const MapLoop& loop, const MapOperands& operands) : loop_(loop) {
    nest_.count = 1;
    nest_.columns = loop.shape.back();
    for (size_t operand = 0; operand < kMapOperands; ++operand) {
      nest_.offsets[operand] = operands[operand].offset;
      nest_.numbers[operand] = std::bit_cast<uint32_t>(operands[operand].number.value_or(0));
      nest_.column_strides[operand] = loop.strides[operand].back();
    }
  }

  // Innermost first. One step of the nest covers `step` elements of the axis.
  void add(int axis, int64_t step) {
    NestAxis& added = nest_.axes[rank_++];
    added.length = ceil_div(loop_.shape[axis], step);
    added.shift = std::bit_width(added.length - 1);
    added.multiplier = (((uint64_t{1} << added.shift) - added.length) << 32) / added.length + 1;
    for (size_t operand = 0; operand < kMapOperands; ++operand) {
      added.strides[operand] = static_cast<uint32_t>(loop_.strides[operand][axis] * step);
    }
    nest_.count *= added.length;
  }

  LoopNest& nest() { return nest_; }
  uint32_t rank() const { return rank_; }

 private:
  const MapLoop& loop_;
  LoopNest nest_{};
  uint32_t rank_ = 0;
};

void set_constants(KernelSpec& spec, uint32_t rank, int64_t packet, const MapOperands& operands,
                   const std::array<Access, kMapOperands>& access, uint32_t operation,
                   uint32_t packets_per_thread) {
  spec.set({{"kThreads", spec.threads},
            {"kRank", rank},
            {"kPacketLength", packet},
            {"kOutputType", element_type_of(operands[0].dtype)},
            {"kOutputAccess", static_cast<uint32_t>(access[0])},
            {"kFirstType", element_type_of(operands[1].dtype)},
            {"kFirstAccess", static_cast<uint32_t>(access[1])},
            {"kSecondType", element_type_of(operands[2].dtype)},
            {"kSecondAccess", static_cast<uint32_t>(access[2])},
            {"kOperation", operation},
            {"kPacketsPerThread", packets_per_thread}});
}

Family family_of(DType dtype) {
  switch (dtype) {
    case DType::float32: return Family::float32;
    case DType::float16: return Family::float16;
    case DType::bfloat16: return Family::bfloat16;
    case DType::float8_e4m3fn: return Family::e4m3;
    case DType::float8_e5m2: return Family::e5m2;
    case DType::float4_e2m1fn: return Family::e2m1;
    case DType::complex64: return Family::complex;
    case DType::bool_:
    case DType::bit: return Family::boolean;
    default:
      return kind_of(dtype) == DTypeKind::signed_integer ? Family::signed_integer
                                                         : Family::unsigned_integer;
  }
}

}  // namespace

uint32_t element_type_of(DType dtype) { return element_type(family_of(dtype), bits_of(dtype)); }

ElementPlan<LoopNest> plan_packets(const GpuProfile& profile, KernelSpec spec, const MapLoop& loop,
                                   const MapOperands& operands, uint32_t operation,
                                   uint32_t max_threads) {
  const int last = loop.shape.size() - 1;
  const int64_t packet = packet_length(loop, operands, last);
  std::array<Access, kMapOperands> access{};
  for (size_t operand = 0; operand < kMapOperands; ++operand) {
    access[operand] = access_of(loop, operand, last, operands[operand], packet);
  }

  NestBuilder builder(loop, operands);
  for (int axis = last; axis >= 0; --axis) builder.add(axis, axis == last ? packet : 1);
  LoopNest& nest = builder.nest();
  const bool is_vectorised =
      packet > 1 && std::ranges::find(access, Access::strided) == access.end();
  const uint32_t most =
      is_vectorised ? profile.elements.vectors_in_flight : uint32_t{kMostPacketsPerThread};
  // With fewer threads than fill the GPU, each takes only one packet. An idle vector costs next to
  // nothing, so dense operands of any size have one pipeline.
  const bool is_small = nest.count < std::bit_floor(profile.cores * profile.threads_in_core) * most;
  spec.threads = threads_within(max_threads, profile.elements.threads);
  nest.in_group = spec.threads * (is_small ? 1 : most);
  nest.packet_step = is_small ? nest.count : spec.threads;
  set_constants(spec, builder.rank(), packet, operands, access, operation,
                is_small && !is_vectorised ? 1 : most);
  const Geometry geometry{{static_cast<uint32_t>(ceil_div(nest.count, nest.in_group))},
                          {spec.threads}};
  return {std::move(spec), geometry, nest};
}

int tile_axis(const MapLoop& loop) {
  const int axis = loop.transposed_axis();
  return axis >= 0 && std::min(loop.shape[axis], loop.shape.back()) >= kShortestTileSide ? axis
                                                                                         : -1;
}

bool is_read_across(const MapLoop& loop) {
  return loop.transposed_axis() >= 0 &&
         std::min(loop.shape.back(), std::abs(loop.strides[1].back())) >= kShortestTileSide;
}

bool writes_parts_of_bytes(const MapLoop& loop, const MapOperands& operands) {
  const int last = loop.shape.size() - 1;
  const int row_axis = tile_axis(loop);
  const int64_t packet = packet_length(loop, operands, row_axis < 0 ? last : row_axis);
  return is_packed(operands[0].dtype) &&
         access_of(loop, 0, last, operands[0], packet) != Access::vector;
}

ElementPlan<LoopNest> plan_tiles(const GpuProfile& profile, const MapLoop& loop,
                                 const MapOperands& operands, uint32_t operation,
                                 uint32_t max_threads) {
  const int last = loop.shape.size() - 1;
  const int row_axis = tile_axis(loop);
  const int64_t packet = packet_length(loop, operands, row_axis);
  const Access input_access = access_of(loop, 1, row_axis, operands[1], packet);
  const std::array access = {access_of(loop, 0, last, operands[0], packet), input_access,
                             input_access};
  const uint32_t side = bits_of(operands[0].dtype) == 64 ? kTileSide / 2 : uint32_t{kTileSide};

  NestBuilder builder(loop, operands);
  builder.add(last, side);
  builder.add(row_axis, side);
  for (int axis = last - 1; axis >= 0; --axis) {
    if (axis != row_axis) builder.add(axis, 1);
  }
  LoopNest& nest = builder.nest();
  nest.rows = loop.shape[row_axis];
  for (size_t operand = 0; operand < kMapOperands; ++operand)
    nest.row_strides[operand] = loop.strides[operand][row_axis];

  // A group has at least a line's threads, and at most a tile's. Single elements need more of them.
  const uint32_t packets_in_tile = side * side / packet;
  const uint32_t wanted =
      threads_within(max_threads, (packet == 1 ? 2 : 1) * profile.elements.threads);
  const uint32_t threads = std::clamp<uint32_t>(wanted, side / packet, packets_in_tile);
  const uint32_t packets_per_thread =
      std::min<uint32_t>(packets_in_tile / threads, kMostPacketsPerThread);
  KernelSpec spec{.shader = "elements/convert", .entry = "convert_transposed", .threads = threads};
  set_constants(spec, builder.rank(), packet, operands, access, operation, packets_per_thread);
  return {std::move(spec), {{nest.count}, {threads}}, nest};
}

}  // namespace planish::gpu
