// Shapes the threadgroups of metal/conv/per_tap.metal. It takes the largest tile that still fills
// the GPU, splits the input channels if even the smallest does not, and then stages as much as
// fits:
//
//   stage_chunks * phases * (frames + (stage_taps - 1) * dilation / stride) * 16 values <= 32 KiB
//
// A profile may allow less, to keep more groups in a core. Only the size of a tile, and whether a
// group has several items, are compiled in.
#include <bit>

#include "core/arithmetic.h"
#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

constexpr Entries kSmallTiles = {"conv_per_tap_32_float32", "conv_per_tap_32_float16",
                                 "conv_per_tap_32_bfloat16"};
constexpr Entries kLargeTiles = {"conv_per_tap_64_float32", "conv_per_tap_64_float16",
                                 "conv_per_tap_64_bfloat16"};

// Rows of overlap are rounded up to this.
constexpr int64_t kOverlapMultiple = 4;

// A SIMD-group's steps of 16 terms in each piece of a long sum: float32; half types.
constexpr int64_t kStepsInPiece[] = {8, 64};

// The SIMD-groups of a threadgroup, along each axis.
struct Simdgroups {
  int64_t tile_frames;
  int64_t frames;
  int64_t columns;
  int64_t depth;

  int64_t count() const { return frames * columns * depth; }
};

// `most`, or one fewer if that leaves fewer SIMD-groups idle.
int64_t simdgroups_across(int64_t tiles, int64_t most) {
  if (tiles <= most) return tiles;
  return most > 2 && round_up(tiles, most - 1) < round_up(tiles, most) ? most - 1 : most;
}

// The fewest items whose frames together fill three quarters of their tiles.
int64_t items_together(int64_t batch, int64_t frames) {
  int64_t items = 1;
  while (items < std::min<int64_t>(batch, kSimdWidth) &&
         3 * round_up(frames * items, 64) > 4 * frames * items)
    items *= 2;
  return items;
}

// How often large tiles must fill the GPU, or 0 if they are not to be used. Float32 gains so little
// from them that a last round which is part empty would undo it. With several items in a tile, they
// would be one more pipeline for every layer.
int64_t rounds_for_large_tiles(const GpuProfile& profile, const Job& job, const Pass& pass,
                               int64_t items) {
  if (!profile.conv.has_large_tiles || items > 1 || is_long_sum(job, pass)) return 0;
  return job.y.array->dtype() == DType::float32 ? 4 : 1;
}

// For `lines` of `rows` by `tiles`, and at most `most` SIMD-groups.
Simdgroups choose_simdgroups(const GpuProfile& profile, int64_t lines, int64_t rows, int64_t tiles,
                             int64_t chunks, int64_t usual, int64_t most, int64_t large_rounds) {
  const int64_t filling = int64_t{profile.cores} * profile.simdgroups_to_fill_core;
  const bool is_large =
      large_rounds > 0 && lines * tiles * ceil_div(rows, 64) >= large_rounds * filling && rows > 32;
  Simdgroups simdgroups{is_large ? 64 : 32, 1, 1, 1};
  const int64_t frame_tiles = ceil_div(rows, simdgroups.tile_frames);
  while (lines * tiles * frame_tiles * simdgroups.depth < filling / 2 &&
         2 * simdgroups.depth <= std::min(chunks, most)) {
    simdgroups.depth *= 2;
  }
  const int64_t spare = std::max<int64_t>(std::min(usual, most) / simdgroups.depth, 1);
  simdgroups.columns = simdgroups_across(tiles, spare);
  while (simdgroups.count() < usual - (is_large ? 1 : 0) && 2 * simdgroups.count() <= most &&
         2 * simdgroups.frames <= frame_tiles) {
    simdgroups.frames *= 2;
  }
  return simdgroups;
}

// The fewest that cause no spills.
uint32_t registers_for(const Job& job, const Pass& pass, const Simdgroups& simdgroups) {
  if (job.y.array->dtype() == DType::float32 || is_long_sum(job, pass)) return 168;
  return simdgroups.tile_frames == 64 ? 128 : 96;
}

// What is staged at a time.
struct Stage {
  int64_t taps;
  int64_t phases;
  int64_t rows;
};

Stage stage_of(const Pass& pass, int64_t items, int64_t rows, int64_t taps) {
  const int64_t span = (taps - 1) * pass.dilation;
  return {taps, std::min(pass.stride, span + 1),
          rows + round_up(span / pass.stride * items, kOverlapMultiple)};
}

// The matrix products of a layer, whatever its length.
struct Products {
  Products(const Job& job, const Pass& pass) {
    const int64_t inputs = job.filter.shape.inputs;
    const int64_t folded_depth = round_up(pass.taps * inputs, kTileDepth);
    is_folded = 2 * folded_depth <= pass.taps * round_up(inputs, kTileDepth) &&
                folded_depth < (int64_t{1} << 31);
    taps = is_folded ? 1 : pass.taps;
    chunks = ceil_div(is_folded ? folded_depth : inputs, kTileDepth);
    tiles = ceil_div(columns_of(job, pass), kTileColumns);
  }

  bool is_folded;
  int64_t taps;
  int64_t chunks;
  int64_t tiles;
};

}  // namespace

Plan plan_per_tap(const GpuProfile& profile, const Job& job, const Pass& pass,
                  uint32_t max_threads) {
  const Shape& shape = job.filter.shape;
  const auto [is_folded, taps, chunks, tiles] = Products(job, pass);
  const int64_t items = items_together(job.y.batch, pass.frames);
  // Small groups let a core stage for one while it multiplies for another. Half types multiply so
  // quickly that more columns should share what is staged, where there are more.
  const int64_t usual = profile.conv.tile_simdgroups;
  const int64_t most =
      std::min<int64_t>(max_threads / kSimdWidth, profile.conv.most_tile_simdgroups);
  const bool is_wide = job.y.array->dtype() != DType::float32 && tiles >= 2 * usual;
  const Simdgroups simdgroups = choose_simdgroups(
      profile, ceil_div(job.y.batch, items) * shape.groups, pass.frames * items, tiles, chunks,
      is_wide ? 2 * usual : usual, most, rounds_for_large_tiles(profile, job, pass, items));

  // As many taps as leave room for a chunk for each SIMD-group along the depth, and as stage no
  // more than they would one by one.
  const int64_t frames = simdgroups.frames * simdgroups.tile_frames;
  const int64_t row_bytes = kTileDepth * bits_of(job.y.array->dtype()) / 8;
  const int64_t most_bytes = std::min<int64_t>(
      simdgroups.count() * profile.conv.staged_bytes_in_simdgroup, kMaxThreadgroupBytes);
  const int64_t most_rows = most_bytes / row_bytes;
  const int64_t most_steps = is_long_sum(job, pass)
                                 ? kStepsInPiece[job.y.array->dtype() != DType::float32]
                                 : taps * chunks;
  Stage stage = stage_of(pass, items, frames, std::min(taps, most_steps));
  for (int64_t pieces = 2; stage.taps > 1; pieces += (pieces + 3) / 4) {
    if (stage.phases * stage.rows <= std::min(most_rows / simdgroups.depth, stage.taps * frames))
      break;
    stage = stage_of(pass, items, frames, ceil_div(std::min(taps, most_steps), pieces));
  }
  const int64_t window = stage.phases * stage.rows;
  const int64_t most_chunks =
      std::clamp<int64_t>(most_rows / window / simdgroups.depth, 1, most_steps / stage.taps) *
      simdgroups.depth;
  const int64_t stage_chunks =
      std::min(round_up(ceil_div(chunks, ceil_div(chunks, most_chunks)), simdgroups.depth),
               most_rows / window);

  // Layers of any width share the pipeline: beside their products, a stride costs next to nothing.
  KernelSpec spec =
      make_spec(job, pass, "conv/per_tap", simdgroups.tile_frames == 64 ? kLargeTiles : kSmallTiles,
                most * kSimdWidth,
                std::min(registers_for(job, pass, simdgroups), profile.registers_in_thread),
                {{"kFoldedInputs", is_folded ? shape.inputs : 0}, {"kHasItems", items > 1}}, 1);
  spec.has_smaller_groups = true;
  return {
      .algorithm = "per_tap",
      .spec = std::move(spec),
      .threads = static_cast<uint32_t>(simdgroups.count() * kSimdWidth),
      .group = {.frame_workers = divisor(simdgroups.frames),
                .column_workers = divisor(simdgroups.columns),
                .item_bits = static_cast<uint32_t>(std::countr_zero<uint64_t>(items)),
                .depth_workers = divisor(simdgroups.depth),
                .stage_chunks = static_cast<uint32_t>(stage_chunks),
                .stage_taps = static_cast<uint32_t>(stage.taps),
                .staged_rows = static_cast<uint32_t>(stage.rows),
                .staged_phases = divisor(stage.phases),
                .window = divisor(window),
                .item_window = divisor(window / items)},
      .threadgroup_bytes = static_cast<uint32_t>(std::max<int64_t>(
          stage_chunks * window * row_bytes, simdgroups.count() * kStripValues * sizeof(float))),
      .frame_blocks = ceil_div(pass.frames * items, frames),
      .column_blocks = shape.groups * ceil_div(tiles, simdgroups.columns),
      .item_blocks = ceil_div(job.y.batch, items),
      .form = is_folded ? kFoldedTileForm : kTileForm,
      .packed_values = values_in_tiles(job, pass, chunks * taps)};
}

}  // namespace planish::gpu::conv
