// Finds function constants by name in a shader's source, so that no host list depends on order.
#include <algorithm>

#include "core/fail.h"
#include "drivers/msl/signature.h"
#include "drivers/msl/sources.h"

namespace planish::gpu {

KernelSpec with_constants_by_index(KernelSpec spec) {
  if (spec.constant_names.empty()) return spec;
  const auto declared = msl::read_signature(msl::shader_source(spec)).constants;
  std::vector<uint32_t> by_index;
  for (size_t given = 0; given < spec.constant_names.size(); ++given) {
    const std::string_view name = spec.constant_names[given];
    const auto found = std::ranges::find(declared, name, &msl::FunctionConstant::name);
    if (found == declared.end()) fail<KernelError>(spec.entry, "has no function constant ", name);
    by_index.resize(std::max<size_t>(by_index.size(), found->index + 1));
    by_index[found->index] = spec.constants[given];
  }
  spec.constants = std::move(by_index);
  spec.constant_names.clear();
  return spec;
}

}  // namespace planish::gpu
