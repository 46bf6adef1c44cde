#include "ops/gpu_tuning.h"

#include "gpu/context.h"
#include "gpu/conv/plan.h"
#include "ops/operation.h"

namespace planish {

using gpu::Context;

NamedValues gpu_profile(Device device) { return gpu::figures_of(Context::of(device).profile()); }

NamedValues untuned_gpu_profile(Device device) {
  return gpu::figures_of(Context::of(device).untuned_profile());
}

void set_gpu_profile(Device device, const NamedValues& figures) {
  Context::of(device).set_figures(figures);
}

std::string store_gpu_profile(Device device) { return Context::of(device).store_figures(); }

std::pair<std::string, double> gpu_conv_plan(Device device, const NamedValues& figures,
                                             const ConvSizes& sizes, bool is_half) {
  const auto signal = [&](int64_t channels, int64_t frames) {
    channels *= sizes.groups;
    return outline({sizes.channels_last ? Dims{sizes.batch, frames, channels}
                                        : Dims{sizes.batch, channels, frames},
                    is_half ? DType::float16 : DType::float32});
  };
  const Array x = signal(sizes.inputs, sizes.input_frames);
  const Array y = signal(sizes.outputs, sizes.output_frames);
  const conv::Shape shape{sizes.transposed, sizes.groups, sizes.inputs,  sizes.outputs,
                          sizes.taps,       sizes.stride, sizes.dilation};
  const conv::Filter filter{
      .shape = shape, .parts = parts_of(shape), .is_reused = sizes.prepared, .weight = x};
  const ConvLayout layout = sizes.channels_last ? ConvLayout::nlc : ConvLayout::ncl;
  const conv::Job job{filter, {x, layout}, std::nullopt, {y, layout}, 0};
  const gpu::conv::Plan plan =
      gpu::conv::choose_plan(gpu::with_figures(Context::of(device).profile(), figures), job,
                             job.pass(0), gpu::kMaxThreadsPerGroup);
  return {std::string(plan.spec.shader), 1000 * plan.microseconds};
}

}  // namespace planish
