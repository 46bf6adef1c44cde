// What `planish tune` needs of a GPU. The figures are those of gpu::figures_of().
#pragma once

#include "planish/dtype.h"
#include "planish/tuning.h"

namespace planish {

NamedValues gpu_profile(Device device);
NamedValues untuned_gpu_profile(Device device);
void set_gpu_profile(Device device, const NamedValues& figures);

// Keeps the profile in use for later processes on this kind of GPU. Returns the file's path.
std::string store_gpu_profile(Device device);

// The kernel that a layer would get with these figures, and its estimate in nanoseconds.
std::pair<std::string, double> gpu_conv_plan(Device device, const NamedValues& figures,
                                             const ConvSizes& sizes, bool is_half);

}  // namespace planish
