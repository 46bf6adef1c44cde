#include "gpu/elements/plan.h"

#include <bit>

#include "core/arithmetic.h"

namespace planish::gpu {
namespace {

constexpr uint32_t kThreads = 256;
constexpr int64_t kLongestRun = 16;
constexpr int64_t kLongestTileRun = 8;

// With fewer threads than fill a large GPU, each takes only one run.
constexpr int64_t kThreadsToFillGpu = 1 << 18;

// Shorter sides leave most of a tile's threads idle.
constexpr int64_t kShortestTileSide = 16;

uint32_t threads_within(uint32_t max_threads, uint32_t wanted = kThreads) {
  return std::bit_floor(std::min(wanted, max_threads));
}

// The largest power of two that divides the start of every line of an operand along `axis`.
int64_t line_alignment(const WalkLoop& loop, size_t operand, int axis, int64_t offset) {
  int64_t starts = offset | kLongestRun;
  for (int other = 0; other < loop.shape.size(); ++other) {
    if (other != axis) starts |= loop.strides[operand][other];
  }
  return starts & -starts;
}

Access access_of(const WalkLoop& loop, size_t operand, int axis, Placed placed, int64_t run) {
  const int64_t stride = loop.strides[operand][axis];
  if (placed.number) return Access::number;
  if (stride == 0) return Access::repeated;
  const bool is_aligned = line_alignment(loop, operand, axis, placed.offset) >= run;
  const bool fills_bytes = run * bits_of(placed.dtype) >= 8;
  return (stride == 1 || run == 1) && is_aligned && fills_bytes ? Access::whole : Access::strided;
}

// The longest run, up to `limit`, that keeps a dense operand's accesses whole. A run that is
// accessed one by one spreads a SIMD-group's every access over many cache lines.
int64_t limit_run(int64_t limit, const WalkLoop& loop, size_t operand, int axis, Placed placed) {
  if (placed.number) return limit;
  limit = std::min<int64_t>(limit, kRunBits / bits_of(placed.dtype));
  const int64_t stride = loop.strides[operand][axis];
  if (stride == 1) return std::min(limit, line_alignment(loop, operand, axis, placed.offset));
  return stride == 0 ? limit : std::min<int64_t>(limit, operand == 0 ? 1 : 4);
}

// `input_axis` is the one along which inputs are read.
int64_t run_length(const WalkLoop& loop, const WalkOperands& operands, int input_axis) {
  const int last = loop.shape.size() - 1;
  int64_t run = input_axis == last ? kLongestRun : kLongestTileRun;
  for (size_t operand = 0; operand < kWalkOperands; ++operand)
    run = limit_run(run, loop, operand, operand == 0 ? last : input_axis, operands[operand]);
  return run;
}

class WalkBuilder {
 public:
  WalkBuilder(const WalkLoop& loop, const WalkOperands& operands) : loop_(loop) {
    walk_.count = 1;
    walk_.columns = loop.shape.back();
    for (size_t operand = 0; operand < kWalkOperands; ++operand) {
      walk_.offsets[operand] = operands[operand].offset;
      walk_.numbers[operand] = std::bit_cast<uint32_t>(operands[operand].number.value_or(0));
      walk_.column_strides[operand] = loop.strides[operand].back();
    }
  }

  // Innermost first. One step of the walk covers `step` elements of the axis.
  void add(int axis, int64_t step) {
    WalkAxis& added = walk_.axes[rank_++];
    added.length = ceil_div(loop_.shape[axis], step);
    added.shift = std::bit_width(added.length - 1);
    added.multiplier = (((uint64_t{1} << added.shift) - added.length) << 32) / added.length + 1;
    for (size_t operand = 0; operand < kWalkOperands; ++operand) {
      added.strides[operand] = static_cast<uint32_t>(loop_.strides[operand][axis] * step);
    }
    walk_.count *= added.length;
  }

  Walk& walk() { return walk_; }
  uint32_t rank() const { return rank_; }

 private:
  const WalkLoop& loop_;
  Walk walk_{};
  uint32_t rank_ = 0;
};

// In the order of metal/elements/walk_constants.h.
std::vector<uint32_t> walk_constants(uint32_t threads, uint32_t rank, uint32_t run,
                                     const WalkOperands& operands,
                                     const std::array<Access, kWalkOperands>& access,
                                     uint32_t operation, uint32_t runs_per_thread) {
  return {threads,
          rank,
          run,
          element_type_of(operands[0].dtype),
          static_cast<uint32_t>(access[0]),
          element_type_of(operands[1].dtype),
          static_cast<uint32_t>(access[1]),
          element_type_of(operands[2].dtype),
          static_cast<uint32_t>(access[2]),
          operation,
          runs_per_thread};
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

ElementPlan<Walk> plan_runs(KernelSpec spec, const WalkLoop& loop, const WalkOperands& operands,
                            uint32_t operation, uint32_t max_threads) {
  const int last = loop.shape.size() - 1;
  const int64_t run = run_length(loop, operands, last);
  std::array<Access, kWalkOperands> access{};
  for (size_t operand = 0; operand < kWalkOperands; ++operand) {
    access[operand] = access_of(loop, operand, last, operands[operand], run);
  }

  WalkBuilder builder(loop, operands);
  for (int axis = last; axis >= 0; --axis) builder.add(axis, axis == last ? run : 1);
  const uint32_t count = builder.walk().count;
  // On an H100, two loads in flight a thread saturate memory if they are whole, else four.
  const bool is_whole = run > 1 && std::ranges::find(access, Access::strided) == access.end();
  uint32_t runs_per_thread = is_whole ? 2 : uint32_t{kMostRunsPerThread};
  if (count < kThreadsToFillGpu * runs_per_thread) runs_per_thread = 1;
  spec.threads = threads_within(max_threads);
  spec.constants = walk_constants(spec.threads, builder.rank(), run, operands, access, operation,
                                  runs_per_thread);
  const Geometry geometry{{static_cast<uint32_t>(ceil_div(count, spec.threads * runs_per_thread))},
                          {spec.threads}};
  return {std::move(spec), geometry, builder.walk()};
}

int tile_axis(const WalkLoop& loop) {
  const int axis = loop.transposed_axis();
  return axis >= 0 && std::min(loop.shape[axis], loop.shape.back()) >= kShortestTileSide ? axis
                                                                                         : -1;
}

bool is_read_across(const WalkLoop& loop) {
  return loop.transposed_axis() >= 0 &&
         std::min(loop.shape.back(), std::abs(loop.strides[1].back())) >= kShortestTileSide;
}

bool writes_parts_of_bytes(const WalkLoop& loop, const WalkOperands& operands) {
  const int last = loop.shape.size() - 1;
  const int row_axis = tile_axis(loop);
  const int64_t run = run_length(loop, operands, row_axis < 0 ? last : row_axis);
  return is_packed(operands[0].dtype) &&
         access_of(loop, 0, last, operands[0], run) != Access::whole;
}

ElementPlan<Walk> plan_tiles(const WalkLoop& loop, const WalkOperands& operands, uint32_t operation,
                             uint32_t max_threads) {
  const int last = loop.shape.size() - 1;
  const int row_axis = tile_axis(loop);
  const int64_t run = run_length(loop, operands, row_axis);
  const Access input_access = access_of(loop, 1, row_axis, operands[1], run);
  const std::array access = {access_of(loop, 0, last, operands[0], run), input_access,
                             input_access};
  const uint32_t side = bits_of(operands[0].dtype) == 64 ? kTileSide / 2 : uint32_t{kTileSide};

  WalkBuilder builder(loop, operands);
  builder.add(last, side);
  builder.add(row_axis, side);
  for (int axis = last - 1; axis >= 0; --axis) {
    if (axis != row_axis) builder.add(axis, 1);
  }
  Walk& walk = builder.walk();
  walk.rows = loop.shape[row_axis];
  for (size_t operand = 0; operand < kWalkOperands; ++operand)
    walk.row_strides[operand] = loop.strides[operand][row_axis];

  // A group has at least a line's threads, and at most a tile's. Single elements need more of them.
  const uint32_t runs_in_tile = side * side / run;
  const uint32_t wanted = threads_within(max_threads, run == 1 ? 2 * kThreads : kThreads);
  const uint32_t threads = std::clamp<uint32_t>(wanted, side / run, runs_in_tile);
  const uint32_t runs_per_thread = std::min<uint32_t>(runs_in_tile / threads, kMostRunsPerThread);
  return {
      {"elements/convert", "convert_transposed",
       walk_constants(threads, builder.rank(), run, operands, access, operation, runs_per_thread),
       threads},
      {{walk.count}, {threads}},
      walk};
}

}  // namespace planish::gpu
