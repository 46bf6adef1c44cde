#include "gpu/conv/specs.h"

namespace planish::gpu::conv {
namespace {

using planish::conv::Signal;

constexpr Entries kCutBlocks = {"conv_cut_blocks_float32", "conv_cut_blocks_float16",
                                "conv_cut_blocks_bfloat16"};
constexpr Entries kPack = {"conv_pack_float32", "conv_pack_float16", "conv_pack_bfloat16"};

// A frame stride that is a property of the layer, and at most this, is a function constant.
constexpr int64_t kLargestKnownStride = 1 << 16;

bool reads_in_fours(const Signal& x, const Shape& shape) {
  const int64_t all_steps = x.array->offset() | x.batch_stride | x.frame_stride | shape.inputs;
  return x.channel_stride == 1 && all_steps % 4 == 0;
}

uint32_t flags_of(const Job& job, const Pass& pass) {
  const planish::conv::Filter& filter = job.filter;
  return (filter.bias ? kHasBias : 0) | (job.residual ? kHasResidual : 0) |
         (filter.pre.channel_alphas ? kHasPreAlphas : 0) |
         (filter.post.channel_alphas ? kHasPostAlphas : 0) |
         (filter.shape.inputs % 4 == 0 ? kInputsFillFours : 0) |
         (job.x.has_channels_fastest() ? kInputChannelsFastest : 0) |
         (job.y.has_channels_fastest() ? kOutputChannelsFastest : 0) |
         (reads_in_fours(job.x, filter.shape) ? kInputInFours : 0) |
         (is_long_sum(job, pass) ? kIsLongSum : 0);
}

std::string_view entry_for(const Job& job, const Entries& entries) {
  const DType dtype = job.y.array->dtype();
  return entries[dtype == DType::float32 ? 0 : dtype == DType::float16 ? 1 : 2];
}

// The constants of a shader that needs only the numbering of columns, so that few pipelines serve
// all layers.
std::vector<uint32_t> numbering(const Pass& pass, uint32_t flags) {
  const auto phases = static_cast<uint32_t>(pass.phases);
  return {phases > 1 ? flags & kOutputChannelsFastest : 0, 0, 0, 0, 1, phases, 1, 0, 0};
}

}  // namespace

KernelSpec make_spec(const Job& job, const Pass& pass, std::string_view shader,
                     const Entries& entries, int64_t threads, uint32_t registers,
                     std::initializer_list<int64_t> own) {
  KernelSpec spec{shader, entry_for(job, entries), {}, static_cast<uint32_t>(threads)};
  const auto known_stride = [](const Signal& signal) {
    const bool is_dense = signal.frame_stride == 1 || signal.frame_stride == signal.channels;
    return is_dense && signal.frame_stride <= kLargestKnownStride ? signal.frame_stride : 0;
  };
  const planish::conv::Filter& filter = job.filter;
  const std::initializer_list<int64_t> shared = {
      flags_of(job, pass), static_cast<int64_t>(filter.padding_mode),
      filter.pre.code,     filter.post.code,
      pass.stride,         pass.phases,
      pass.output_step,    known_stride(job.x),
      known_stride(job.y)};
  spec.registers = registers;
  spec.constants.reserve(shared.size() + own.size());
  spec.constants.insert(spec.constants.end(), shared.begin(), shared.end());
  spec.constants.insert(spec.constants.end(), own.begin(), own.end());
  return spec;
}

KernelSpec cutting_spec(const Job& job, const Pass& pass) {
  return make_spec(job, pass, "conv/large_blocks", kCutBlocks, kBlockThreads, 64,
                   {pass.dilation > 1});
}

KernelSpec step_spec(const Job& job, const Pass& pass, std::string_view entry) {
  return {"conv/large_blocks", entry, numbering(pass, flags_of(job, pass)), kBlockThreads};
}

KernelSpec packing_spec(const Job& job, const Pass& pass, ConvForm form, uint32_t max_threads) {
  KernelSpec spec{"conv/pack", entry_for(job, kPack), numbering(pass, flags_of(job, pass)),
                  std::min(max_threads, 256U)};
  spec.constants.resize(10, form);
  return spec;
}

}  // namespace planish::gpu::conv
