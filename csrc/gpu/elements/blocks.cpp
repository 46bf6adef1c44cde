#include "gpu/elements/elements.h"
#include "gpu/elements/launch.h"

namespace planish::gpu {
namespace {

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

void quantize(const BlockGrid& grid, const Array& values, const Array& codes, const Array& scales) {
  run_blocks("quantize_blocks", grid, values, codes, scales);
}

void dequantize(const BlockGrid& grid, const Array& codes, const Array& scales,
                const Array& values) {
  run_blocks("dequantize_blocks", grid, values, codes, scales);
}

}  // namespace planish::gpu
