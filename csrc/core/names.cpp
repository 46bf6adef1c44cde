// The names of dtypes and devices.
#include <algorithm>

#include "planish/device.h"
#include "planish/dtype.h"

namespace planish {
namespace {

using detail::DTypeFacts;
using detail::kDTypes;

static_assert(std::ranges::all_of(kDTypes, [](const DTypeFacts& facts) {
  return &facts == &kDTypes[static_cast<int>(facts.dtype)];
}));

struct NamedDevice {
  Device device;
  std::string_view name;
};

constexpr NamedDevice kDevices[kDeviceCount] = {{Device::cpu, "cpu"},
                                                {Device::metal, "metal"},
                                                {Device::cuda, "cuda"},
                                                {Device::sim, "sim"},
                                                {Device::placeholder, "placeholder"}};

}  // namespace

std::string_view name_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }

std::string_view name_of(Device device) {
  return std::ranges::find(kDevices, device, &NamedDevice::device)->name;
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeFacts::name);
  return found != std::end(kDTypes) ? std::optional(found->dtype) : std::nullopt;
}

std::optional<Device> device_named(std::string_view name) {
  const auto* found = std::ranges::find(kDevices, name, &NamedDevice::name);
  const bool is_real = found != std::end(kDevices) && found->device != Device::placeholder;
  return is_real ? std::optional(found->device) : std::nullopt;
}

}  // namespace planish
