// A user's own Metal kernel, in the form that MLX's metal_kernel takes: a body, around which the
// signature is generated. It runs on any device. On `sim` each memory access is checked.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "planish/array.h"

namespace planish {

// What Apple's compiler may assume about floats. The other devices are always safe.
enum class MathMode : uint8_t { safe, relaxed, fast };

struct KernelDefinition {
  std::string name;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::string source;
  std::string header = {};
  bool ensure_row_contiguous = true;
  bool atomic_outputs = false;
  MathMode math_mode = MathMode::safe;
};

using TemplateValue = std::variant<bool, int, DType>;

// One distinct fault that `sim` found in a launch.
struct KernelFault {
  std::string kind;        // as PLANISH_ALLOW names it, such as "race"
  std::string buffer;      // the name of the memory, if it has one
  std::string place = {};  // such as "source:3", for each side
  std::string report;
  bool is_allowed;
};

struct KernelLaunch {
  std::vector<Dims> output_shapes;
  std::vector<DType> output_dtypes;
  std::array<int64_t, 3> grid;  // in threads; groups at its edges are smaller
  std::array<int64_t, 3> threadgroup;
  std::vector<std::pair<std::string, TemplateValue>> templates = {};
  std::optional<double> init_value = std::nullopt;
  // Is given the generated source before it is compiled.
  std::function<void(const std::string&)> show_source = nullptr;
  // Is given what the kernel printed on `sim` or `cpu`, in place of stdout.
  std::function<void(const std::string&)> show_printed = nullptr;
  // Is given each fault, allowed or not, before any is thrown.
  std::function<void(const KernelFault&)> show_fault = nullptr;
};

// Any number of threads may call one at once.
class PLANISH_API MetalKernel {
 public:
  // Throws ValueError for bad names. Nothing is compiled until a call.
  explicit MetalKernel(KernelDefinition definition);

  // Throws KernelError if the kernel does not compile, or on `sim` for a fault. With no device
  // named it runs where an input lives, or else on a GPU if there is one, or else on `sim`.
  // The placement takes no `out`.
  std::vector<Array> operator()(const std::vector<Array>& inputs, const KernelLaunch& launch,
                                const Placement& placement = {}) const;

  struct State;

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace planish
