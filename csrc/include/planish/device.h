#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planish/export.h"

namespace planish {

// A placeholder stands for an array while compile() traces a function. It has no values.
enum class Device : uint8_t { cpu, metal, cuda, sim, placeholder };

inline constexpr int kDeviceCount = static_cast<int>(Device::placeholder) + 1;

PLANISH_API std::string_view name_of(Device device);
PLANISH_API std::optional<Device> device_named(std::string_view name);

// The devices that work in this process, `cpu` first. Finding out starts each GPU's driver.
PLANISH_API std::vector<Device> devices();

// Where host data runs when a call names no device. std::nullopt restores the automatic choice.
PLANISH_API void set_default_device(std::optional<Device> device);

// Is told of a result that is probably not what was meant, and, once, if `metal` fails the
// self-test that guards the automatic choice of it. Null, the default, prints to stderr. What the
// handler throws passes through the call.
PLANISH_API void set_warning_handler(void (*handler)(const std::string& message));

// Python's package folders, where `cuda` looks for NVRTC first. Call it before using a device.
PLANISH_API void set_package_folders(std::vector<std::string> folders);

// Waits for all queued GPU work, and throws if any of it failed.
PLANISH_API void synchronize();

}  // namespace planish
