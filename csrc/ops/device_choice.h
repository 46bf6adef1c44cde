#pragma once

#include <optional>
#include <string_view>

#include "ops/workload.h"
#include "planish/device.h"
#include "planish/error.h"

namespace planish {

namespace gpu {
struct Crossover;
}

// Whether a GPU should clearly beat all of the CPU's `cores` on work in host memory. The thread
// count has no say, since it must not change a result's bits. docs/metal.md states the model.
bool gpu_clearly_wins(const Workload& work, int cores, const gpu::Crossover& gpu);

// Throws DeviceError if a named device cannot do the work: nothing falls back in silence.
Device choose_device(std::string_view operation, Device home, std::optional<Device> named,
                     const Workload& workload);

// Whether work of this size could go to a GPU unasked, and so is worth a closer estimate.
bool may_be_moved(const Workload& workload);

// Whether choose_device() gave `device` of its own accord.
bool was_moved(Device device, Device home, std::optional<Device> named);

// Whether `cpu` may succeed where moved work threw `error`. If more work would fail in the same
// way, it is no longer moved.
bool falls_back(const Error& error, const Workload& workload);

// As given to set_default_device.
std::optional<Device> default_device();

// Where a user's kernel runs on host data: the default device if one is set, else the first GPU.
Device device_for_shaders();

}  // namespace planish
