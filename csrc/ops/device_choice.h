#pragma once

#include <optional>
#include <string_view>

#include "ops/workload.h"
#include "planish/device.h"

namespace planish {

// Throws DeviceError if a named device cannot do the work: nothing falls back in silence.
Device choose_device(std::string_view operation, Device home, std::optional<Device> named,
                     const Workload& workload);

// As given to set_default_device.
std::optional<Device> default_device();

// Where a user's kernel runs on host data: the default device if one is set, else the first GPU.
Device device_for_shaders();

}  // namespace planish
