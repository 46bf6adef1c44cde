#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

using planish::conv::Combine;
using planish::conv::Signal;

constexpr Entries kCutBlocks = {"conv_cut_blocks_float32", "conv_cut_blocks_float16",
                                "conv_cut_blocks_bfloat16"};
constexpr Entries kPack = {"conv_pack_float32", "conv_pack_float16", "conv_pack_bfloat16"};

bool reads_in_fours(const Signal& x, const Shape& shape) {
  const int64_t all_steps = x.array->offset() | x.batch_stride | x.frame_stride | shape.inputs;
  return x.channel_stride == 1 && all_steps % 4 == 0;
}

uint32_t flags_of(const Job& job, const Pass& pass) {
  const planish::conv::Filter& filter = job.filter;
  const Combine after = job.after.empty() ? Combine::none : job.after[0].combine;
  return (job.before.empty() ? 0 : kHasFactors) | (after == Combine::add ? kAddsOperand : 0) |
         (after == Combine::multiply ? kMultipliesByOperand : 0) | (filter.bias ? kHasBias : 0) |
         (job.residual ? kHasResidual : 0) | (filter.pre.channel_alphas ? kHasPreAlphas : 0) |
         (filter.post.channel_alphas ? kHasPostAlphas : 0) |
         (filter.shape.inputs % 4 == 0 ? kInputsFillFours : 0) |
         (is_channels_last(job, job.x) ? kInputChannelsFastest : 0) |
         (is_channels_last(job, job.y) ? kOutputChannelsFastest : 0) |
         (reads_in_fours(job.x, filter.shape) ? kInputInFours : 0) |
         (is_long_sum(job, pass) ? kIsLongSum : 0);
}

std::string_view entry_for(const Job& job, const Entries& entries) {
  const DType dtype = job.y.array->dtype();
  return entries[dtype == DType::float32 ? 0 : dtype == DType::float16 ? 1 : 2];
}

// For a shader that needs only the numbering of columns, so that few pipelines serve all layers.
KernelSpec numbered_spec(const Job& job, const Pass& pass, std::string_view shader,
                         std::string_view entry, uint32_t threads) {
  KernelSpec spec{shader, entry, {}, threads};
  spec.set({{"kFlags", pass.phases > 1 ? flags_of(job, pass) & kOutputChannelsFastest : 0},
            {"kPhases", pass.phases},
            {"kStride", 1}});
  return spec;
}

int64_t known_stride(const Signal& signal, int64_t largest) {
  const bool is_dense = signal.frame_stride == 1 || signal.frame_stride == signal.channels;
  if (!is_dense || signal.frame_stride >= kShortStride) return kAnyStride;
  return signal.frame_stride <= largest ? signal.frame_stride : int64_t{kShortStride};
}

}  // namespace

KernelSpec make_spec(const Job& job, const Pass& pass, std::string_view shader,
                     const Entries& entries, int64_t threads, uint32_t registers,
                     std::initializer_list<NamedConstant> own, int64_t largest_stride) {
  KernelSpec spec{shader, entry_for(job, entries), {}, static_cast<uint32_t>(threads)};
  spec.registers = registers;
  spec.set({{"kFlags", flags_of(job, pass)},
            {"kPaddingMode", static_cast<int64_t>(job.filter.padding_mode)},
            {"kPre", job.filter.pre.code},
            {"kPost", job.filter.post.code},
            {"kStride", pass.stride},
            {"kPhases", pass.phases},
            {"kOutputStep", pass.output_step},
            {"kInputFrameStride", known_stride(job.x, largest_stride)},
            {"kOutputFrameStride", known_stride(job.y, largest_stride)}});
  spec.set(own);
  return spec;
}

std::array<KernelSpec, 3> block_specs(const Job& job, const Pass& pass) {
  KernelSpec summing =
      numbered_spec(job, pass, "conv/large_blocks", "conv_sum_spectra", kBlockThreads);
  summing.set({{"kHasManyColumns", columns_of(job, pass) > 1}});
  return {make_spec(job, pass, "conv/large_blocks", kCutBlocks, kBlockThreads, 64,
                    {{"kIsDilated", pass.dilation > 1}}),
          KernelSpec{"conv/large_blocks", "conv_take_outliers", {}, kBlockThreads},
          std::move(summing)};
}

int64_t values_in_tiles(const Job& job, const Pass& pass, int64_t steps) {
  return job.filter.shape.groups * round_up(columns_of(job, pass), kTileColumns) * steps *
         kTileDepth;
}

KernelSpec packing_spec(const Job& job, const Pass& pass, uint32_t max_threads) {
  return numbered_spec(job, pass, "conv/pack", entry_for(job, kPack), std::min(max_threads, 256U));
}

}  // namespace planish::gpu::conv
